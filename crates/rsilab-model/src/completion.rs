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
const BYTES_PER_TOKEN: usize = 4;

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
    pub usage: Usage,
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
            // The user's limit on a reply's length is a ceiling.
            let is_raised = name.starts_with("max_")
                && all.get(&name).is_some_and(|limit| value.as_f64().is_none() || value.as_f64() > limit.as_f64());
            all.extend((!is_raised).then_some((name, value)));
        }
        Ok(Self { model: model.name.clone(), messages, parameters: all })
    }
}

impl Completion {
    /// Drops any reasoning that came inline. Counts that the server left out are estimated, never taken as 0.
    pub(crate) fn new(
        prompt: &Prompt,
        text: &str,
        tool_calls: Vec<Value>,
        truncated: bool,
        counts: Option<(u64, u64)>,
    ) -> Self {
        let estimate = |bytes: usize| bytes.div_ceil(BYTES_PER_TOKEN).max(1) as u64;
        let sent = || prompt.messages.iter().map(|message| message["content"].to_string().len()).sum();
        let (input_tokens, output_tokens) = counts.unwrap_or_else(|| (estimate(sent()), estimate(text.len())));
        let answer = match text.split_once("</think>") {
            Some((_, answer)) => answer.trim_start(),
            None if text.trim_start().starts_with("<think>") => "",
            None => text,
        };
        let usage = Usage { model: prompt.model.clone(), input_tokens, output_tokens, estimated: counts.is_none() };
        Self { text: answer.to_owned(), tool_calls, truncated, usage }
    }

    /// What `ctx.model` returns.
    pub fn visible(&self) -> Value {
        let Usage { model, input_tokens, output_tokens, estimated } = &self.usage;
        let usage = json!({ "input_tokens": input_tokens, "output_tokens": output_tokens, "estimated": estimated });
        json!({ "model": model, "text": self.text, "tool_calls": self.tool_calls, "truncated": self.truncated, "usage": usage })
    }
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
