//! A reply, in one form for every server.

use rsilab_record::{ContentId, Usage};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::prompt::BYTES_PER_TOKEN;
use crate::{Format, Prompt, reasoning};

/// Far above any model's context, so a larger count is the server's mistake.
const MAX_COUNT: f64 = 1e8;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Completion {
    pub text: String,
    /// Each with an `id`, a `name` and `arguments`, and any reasoning that must come back with it.
    pub tool_calls: Vec<Value>,
    /// The reply hit its limit of tokens.
    pub truncated: bool,
    /// Why the model or a filter declined, if one did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
    pub usage: Usage,
    /// What the server sent, for a request that was passed through.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<Value>,
}

/// A reply as the server gave it.
#[derive(Default)]
pub(crate) struct Reply {
    pub text: String,
    pub tool_calls: Vec<Value>,
    pub truncated: bool,
    pub refusal: Option<String>,
    /// Of reasoning and of further choices, which came beside the text.
    pub other_bytes: usize,
    pub counts: Counts,
}

/// Tokens; 0 where the server gave no count.
#[derive(Default)]
pub(crate) struct Counts {
    pub input: u64,
    pub cached: u64,
    pub output: u64,
    pub total: u64,
}

impl Reply {
    /// Drops reasoning that came inline. Counts that the server left out are estimated, never taken as 0.
    pub fn complete(self, prompt: &Prompt) -> Completion {
        let usage = self.usage(prompt);
        let Self { text, tool_calls, truncated, refusal, .. } = self;
        Completion { text: reasoning::answer_in(&text).to_owned(), tool_calls, truncated, refusal, usage, body: None }
    }

    fn usage(&self, prompt: &Prompt) -> Usage {
        let model = prompt.model.clone();
        if prompt.format == Some(Format::CountTokens) {
            return Usage { model, ..Usage::default() };
        }
        let Counts { input, cached, output, total } = self.counts;
        let input_tokens = match input {
            0 if total > 0 && output > 0 => total.saturating_sub(output),
            0 if total > 0 => prompt.input_tokens().min(total),
            0 => prompt.input_tokens().max(1),
            counted => counted,
        };
        let calls: usize = self.tool_calls.iter().map(|call| call.to_string().len()).sum();
        let received = self.text.len() + self.other_bytes + calls;
        let lacks_output = output == 0 && total == 0 && received > 0;
        let output_tokens = match lacks_output {
            true => received.div_ceil(BYTES_PER_TOKEN) as u64,
            false => output.max(total.saturating_sub(input_tokens)),
        };
        let estimated = input == 0 || lacks_output;
        Usage { model, input_tokens, cached_tokens: cached.min(input_tokens), output_tokens, estimated }
    }
}

impl Completion {
    /// What the caller gets: the server's own body, or what `ctx.model` returns.
    pub fn visible(&self) -> Value {
        if let Some(body) = &self.body {
            return body.clone();
        }
        let Usage { model, input_tokens, output_tokens, estimated, .. } = &self.usage;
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

    /// As a record holds it.
    pub fn without_reasoning(&self) -> Self {
        let mut completion = self.clone();
        completion.body.iter_mut().chain(&mut completion.tool_calls).for_each(reasoning::blank);
        completion
    }

    /// Replaces the server's ids and times, which depend on when a call arrived, by ones that follow from its key.
    pub fn rename(&mut self, key: ContentId) {
        let Some(Value::Object(body)) = &mut self.body else { return };
        let id = &key.hex()[..32];
        body.retain(|name, _| name != "timings" && name != "system_fingerprint");
        for (name, value) in body {
            match (name.as_str(), value) {
                ("id", value) => *value = format!("rsilab_{id}").into(),
                ("created" | "created_at" | "completed_at", value) => *value = 0.into(),
                ("output", Value::Array(items)) => {
                    let named = items.iter_mut().filter(|item| item["type"] != "reasoning");
                    for (own, number) in named.filter_map(|item| item.get_mut("id")).zip(0..) {
                        *own = format!("rsilab_{id}_{number}").into();
                    }
                }
                _ => {}
            }
        }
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
    let is_text = |part: &&Value| part["type"] == "text" || part["type"] == "output_text";
    let parts = content.as_array().into_iter().flatten().filter(is_text);
    content.as_str().into_iter().chain(parts.filter_map(|part| part["text"].as_str())).collect()
}

/// A tool call in OpenAI's form or in that of a reply, as its name and its arguments.
pub(crate) fn name_and_arguments(call: &Value) -> (&Value, Value) {
    let call = call.get("function").unwrap_or(call);
    // OpenAI sends the arguments as JSON in a string.
    let parsed = call["arguments"].as_str().and_then(|text| serde_json::from_str(text).ok());
    (&call["name"], parsed.unwrap_or_else(|| call["arguments"].clone()))
}

/// A tool call as `ctx.model` returns it.
pub(crate) fn tool_call(id: &Value, call: &Value) -> Value {
    let (name, arguments) = name_and_arguments(call);
    json!({ "id": id, "name": name, "arguments": arguments })
}

/// The first call carries the reasoning that led to it, which some servers want back with the tool's result.
pub(crate) fn attach_reasoning<'a>(calls: &mut [Value], blocks: impl Iterator<Item = &'a Value>) {
    let blocks = Vec::from_iter(blocks.cloned());
    if let Some(first) = calls.first_mut().filter(|_| !blocks.is_empty()) {
        first["reasoning"] = blocks.into();
    }
}

pub(crate) fn attached_reasoning(calls: &[Value]) -> impl Iterator<Item = Value> {
    calls.iter().filter_map(|call| call["reasoning"].as_array()).flatten().cloned()
}
