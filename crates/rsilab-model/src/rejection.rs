//! What a server's error is about: this prompt, or everything that the study might send.

use serde_json::Value;

const MAX_QUOTED_CHARS: usize = 400;

/// How content filters and limits on a prompt's length announce themselves.
const ABOUT_THE_PROMPT: [&str; 17] = [
    "content filter",
    "content policy",
    "content management policy",
    "content exists risk",
    "data inspection failed",
    "invalid prompt",
    "prohibited content",
    "moderation",
    "was filtered",
    "was flagged",
    "context length",
    "context window",
    "context size",
    "prompt is too long",
    "input is too long",
    "string too long",
    "request too large",
];

/// An account that is nearly empty may still pay for a test prompt, so these pause the study without one.
const ABOUT_THE_ACCOUNT: [&str; 13] = [
    "credit",
    "balance",
    "billing",
    "quota",
    "payment",
    "funds",
    "afford",
    "spend",
    "exceeded budget",
    "budget has been exceeded",
    "usage limit",
    "rate limit",
    "per min",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cause {
    /// The words name a filter, or the prompt's length.
    Prompt,
    /// The words do not say. Servers give HTTP 400 for a bad prompt and for an empty account alike.
    PromptOrAccount,
    Account,
    /// A wrong address or model, or an API that the server lacks.
    Settings,
    /// Worth another try.
    Outage,
    RateLimit,
}

#[derive(Debug)]
pub(crate) struct RequestError {
    pub cause: Cause,
    /// The status, and the server's own words.
    pub message: String,
}

impl RequestError {
    /// `body` is `text` parsed, or null.
    pub fn read(status: u16, body: &Value, text: &str) -> Self {
        // Gemini wraps its errors in a list.
        let body = body.get(0).unwrap_or(body);
        let error = [&body["error"], &body["choices"][0]["error"]].into_iter().find(|error| !error.is_null());
        let error = error.unwrap_or(body);
        let words = [&error["message"], error, &error["detail"]].into_iter().find_map(Value::as_str);
        let labels = [&error["code"], &error["type"]].into_iter().filter_map(Value::as_str);
        let said = words.into_iter().chain(labels).collect::<Vec<_>>().join(" ").to_lowercase().replace('_', " ");
        let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| said.contains(phrase));

        // A router answers 200 before its provider has, and then puts the provider's status in the body.
        let inner = error["code"].as_u64().and_then(|code| u16::try_from(code).ok());
        let inner = inner.filter(|code| (200..300).contains(&status) && (400..600).contains(code));
        let cause = match inner.unwrap_or(status) {
            400 | 403 | 413 | 422 | 451 if mentions(&ABOUT_THE_ACCOUNT) => Cause::Account,
            200..300 | 400 | 403 | 413 | 422 | 451 if mentions(&ABOUT_THE_PROMPT) => Cause::Prompt,
            // Some versions of llama.cpp call a prompt that is too long an error of their own.
            500 if said.contains("context size") => Cause::Prompt,
            400 | 403 | 413 | 422 | 451 => Cause::PromptOrAccount,
            401 | 402 => Cause::Account,
            429 if said.contains("insufficient quota") => Cause::Account,
            429 => Cause::RateLimit,
            501 => Cause::Settings,
            200..300 | 408 | 409 | 425 | 500.. => Cause::Outage,
            _ => Cause::Settings,
        };
        let quoted: String = words.unwrap_or(text).chars().take(MAX_QUOTED_CHARS).collect();
        Self { cause, message: format!("HTTP {status}: {}", quoted.trim_end().trim_end_matches('.')) }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Cause::*;
    use super::*;

    #[test]
    fn only_words_about_the_prompt_blame_the_prompt() {
        let error = |message: &str| json!({ "error": { "message": message } });
        let choice =
            |code: u16, message: &str| json!({ "choices": [{ "error": { "code": code, "message": message } }] });
        for (status, body, expected) in [
            (400, json!({ "error": { "message": "Not allowed.", "code": "content_filter" } }), Prompt),
            (400, error("prompt is too long: 300000 tokens"), Prompt),
            (403, error("This model requires moderation, and your input was flagged."), Prompt),
            (200, choice(403, "Your input was flagged."), Prompt),
            (400, error("Your credit balance is too low."), Account),
            (413, error("Request too large: the limit is 6000 tokens per minute."), Account),
            (500, error("the request exceeds the available context size"), Prompt),
            (400, json!([error("Bad request.")]), PromptOrAccount),
            (422, json!({ "detail": [{ "input": "a prompt about moderation" }] }), PromptOrAccount),
            (402, error("Pay up."), Account),
            (429, json!({ "error": { "message": "No.", "code": "insufficient_quota" } }), Account),
            (429, error("Slow down."), RateLimit),
            (503, error("The moderation service is down."), Outage),
            (200, choice(502, "The provider is down."), Outage),
            (200, error("Something broke."), Outage),
            (404, error("No such model."), Settings),
        ] {
            assert_eq!(RequestError::read(status, &body, "").cause, expected, "{status} {body}");
        }
    }
}
