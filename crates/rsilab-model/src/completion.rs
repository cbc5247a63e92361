//! A request and a reply, in one form for every server.

use rsilab_record::{Model, Usage};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// What a caller may set. The rest could multiply the cost, or change what the gateway has to parse.
const CALLERS_PARAMETERS: [&str; 11] = [
    "temperature",
    "top_p",
    "top_k",
    "max_tokens",
    "max_completion_tokens",
    "seed",
    "stop",
    "tools",
    "tool_choice",
    "response_format",
    "reasoning_effort",
];
/// Two names for the limit on a reply's length.
const LENGTH_LIMITS: [&str; 2] = ["max_tokens", "max_completion_tokens"];
const BYTES_PER_TOKEN: usize = 4;
/// Far above any model's context, so a larger count is the server's mistake.
const MAX_COUNT: f64 = 1e8;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Prompt {
    pub model: String,
    /// In OpenAI's form.
    pub messages: Vec<Value>,
    pub parameters: Map<String, Value>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Completion {
    pub text: String,
    /// Each with an `id`, a `name` and `arguments`.
    pub tool_calls: Vec<Value>,
    /// The reply hit its limit of tokens.
    pub truncated: bool,
    /// Why the model or a filter declined, if one did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
    pub usage: Usage,
}

/// A reply as the server gave it.
pub(crate) struct Reply {
    pub text: String,
    pub tool_calls: Vec<Value>,
    pub truncated: bool,
    pub refusal: Option<String>,
    /// Of reasoning that came beside the text.
    pub reasoning_bytes: usize,
    pub counts: Counts,
}

/// Tokens; 0 where the server gave no count.
pub(crate) struct Counts {
    pub input: u64,
    pub output: u64,
    pub total: u64,
}

impl Prompt {
    /// The error says what the caller got wrong.
    pub fn new(model: &Model, messages: Value, parameters: Map<String, Value>) -> Result<Self, String> {
        let messages = match messages {
            Value::String(text) => vec![json!({ "role": "user", "content": text })],
            Value::Array(list) if !list.is_empty() && list.iter().all(|message| message["role"].is_string()) => list,
            _ => return Err("`messages` must be a string, or a list of dicts with a role and content".to_owned()),
        };
        if let Some(name) = parameters.keys().find(|name| !CALLERS_PARAMETERS.contains(&name.as_str())) {
            return Err(format!("a call may set {}, but not {name}", CALLERS_PARAMETERS.join(", ")));
        }
        let mut all: Map<String, Value> = model.parameters.clone().into_iter().collect();
        for (name, value) in parameters {
            let ceiling = LENGTH_LIMITS.into_iter().find(|limit| model.parameters.contains_key(*limit));
            match ceiling.filter(|_| LENGTH_LIMITS.contains(&name.as_str())) {
                // A call can only lower the scenario's limit. Some servers read 0 or -1 as no limit at all.
                Some(limit) if value.as_f64() >= Some(1.0) && value.as_f64() <= all[limit].as_f64() => {
                    all.insert(limit.to_owned(), value);
                }
                Some(_) => {}
                None => drop(all.insert(name, value)),
            }
        }
        Ok(Self { model: model.name.clone(), messages, parameters: all })
    }
}

impl Reply {
    /// Drops reasoning that came inline. Counts that the server left out are estimated, never taken as 0.
    pub fn complete(self, prompt: &Prompt) -> Completion {
        let usage = self.usage(prompt);
        // Only a leading block is reasoning: elsewhere the tags are text, as in code that handles them.
        let answer = match self.text.trim_start().strip_prefix("<think>") {
            Some(rest) => rest.split_once("</think>").map_or("", |(_, answer)| answer.trim_start()),
            None => &self.text,
        };
        let Self { tool_calls, truncated, refusal, .. } = self;
        Completion { text: answer.to_owned(), tool_calls, truncated, refusal, usage }
    }

    fn usage(&self, prompt: &Prompt) -> Usage {
        let Counts { input, output, total } = self.counts;
        let estimate = |bytes: usize| bytes.div_ceil(BYTES_PER_TOKEN) as u64;
        let sent = || prompt.messages.iter().map(|message| message["content"].to_string().len()).sum();
        let input_tokens = match input {
            0 if total > 0 && output > 0 => total.saturating_sub(output),
            0 if total > 0 => estimate(sent()).min(total),
            0 => estimate(sent()).max(1),
            counted => counted,
        };
        let calls: usize = self.tool_calls.iter().map(|call| call.to_string().len()).sum();
        let received = self.text.len() + self.reasoning_bytes + calls;
        let lacks_output = output == 0 && total == 0 && received > 0;
        let output_tokens =
            if lacks_output { estimate(received) } else { output.max(total.saturating_sub(input_tokens)) };
        Usage { model: prompt.model.clone(), input_tokens, output_tokens, estimated: input == 0 || lacks_output }
    }
}

impl Completion {
    /// What `ctx.model` returns.
    pub fn visible(&self) -> Value {
        let Usage { model, input_tokens, output_tokens, estimated } = &self.usage;
        let usage = json!({ "input_tokens": input_tokens, "output_tokens": output_tokens, "estimated": estimated });
        let mut reply = json!({
            "model": model,
            "text": self.text,
            "tool_calls": self.tool_calls,
            "truncated": self.truncated,
            "usage": usage,
        });
        if let Some(refusal) = &self.refusal {
            reply["refusal"] = refusal.as_str().into();
        }
        reply
    }
}

/// 0 for a count that is absent, and `None` for one that cannot be true.
pub(crate) fn count(value: &Value) -> Option<u64> {
    if value.is_null() {
        return Some(0);
    }
    value.as_f64().filter(|count| (0.0..=MAX_COUNT).contains(count)).map(|count| count as u64)
}

/// A message's content, as a string or as a list of parts of which some are text.
pub(crate) fn text_of(content: &Value) -> String {
    let parts = content.as_array().into_iter().flatten().filter(|part| part["type"] == "text");
    content.as_str().into_iter().chain(parts.filter_map(|part| part["text"].as_str())).collect()
}

/// OpenAI sends a tool's arguments as JSON in a string.
pub(crate) fn arguments_of(call: &Value) -> Value {
    let arguments = &call["function"]["arguments"];
    arguments.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_else(|| arguments.clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_can_only_lower_the_limit_on_a_replys_length() {
        let model = json!({ "name": "m", "api": "openai", "weight": 1.0, "parameters": { "max_tokens": 50 } });
        let model: Model = serde_json::from_value(model).unwrap();
        for name in LENGTH_LIMITS {
            for (asked, sent) in [(json!(20), 20), (json!(51), 50), (json!(-1), 50), (json!(0), 50), (json!(null), 50)]
            {
                let prompt = Prompt::new(&model, json!("Hello"), Map::from_iter([(name.to_owned(), asked)])).unwrap();
                assert_eq!(Value::Object(prompt.parameters), json!({ "max_tokens": sent }));
            }
        }
    }
}
