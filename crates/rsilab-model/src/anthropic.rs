//! Anthropic's messages API, from and to OpenAI's form.

use serde_json::{Value, json};

use crate::Prompt;
use crate::completion::{Counts, Reply, attach_reasoning, attached_reasoning, count, name_and_arguments, text_of};

pub const VERSION: &str = "2023-06-01";
/// Parameters of chat completions that have no counterpart here.
pub const LACKS: [&str; 3] = ["seed", "response_format", "reasoning_effort"];
/// The one parameter that is sent unasked, because the API refuses a request without it. Thinking counts against it.
const MAX_TOKENS: u64 = 16_384;

pub fn request(prompt: &Prompt) -> Value {
    let mut body = json!({ "max_tokens": MAX_TOKENS });
    for (name, value) in &prompt.parameters {
        let (name, value) = match (name.as_str(), value) {
            ("stop", Value::String(_)) => ("stop_sequences", json!([value])),
            ("stop", _) => ("stop_sequences", value.clone()),
            ("tools", Value::Array(tools)) => ("tools", tools.iter().map(tool).collect()),
            ("tool_choice", Value::String(how)) => {
                ("tool_choice", json!({ "type": if how == "required" { "any" } else { how } }))
            }
            ("tool_choice", _) if value["function"].is_object() => {
                ("tool_choice", json!({ "type": "tool", "name": value["function"]["name"] }))
            }
            ("max_completion_tokens", _) => ("max_tokens", value.clone()),
            (name, _) => (name, value.clone()),
        };
        body[name] = value;
    }
    let (system, turns): (Vec<&Value>, Vec<&Value>) =
        prompt.messages.iter().partition(|message| message["role"] == "system" || message["role"] == "developer");
    if !system.is_empty() {
        body["system"] =
            system.iter().map(|message| text_of(&message["content"])).collect::<Vec<_>>().join("\n\n").into();
    }
    body["model"] = json!(prompt.model);
    body["messages"] = turns.into_iter().map(turn).collect();
    body
}

fn tool(tool: &Value) -> Value {
    tool.get("function").map_or(tool.clone(), |function| {
        let description = function["description"].as_str().unwrap_or_default();
        let schema = function.get("parameters").cloned().unwrap_or_else(|| json!({ "type": "object" }));
        json!({ "name": function["name"], "description": description, "input_schema": schema })
    })
}

fn part(part: &Value) -> Value {
    let inline = part["image_url"]["url"].as_str().and_then(|url| url.strip_prefix("data:")?.split_once(";base64,"));
    inline.map_or(part.clone(), |(media_type, data)| {
        json!({ "type": "image", "source": { "type": "base64", "media_type": media_type, "data": data } })
    })
}

fn turn(message: &Value) -> Value {
    if message["role"] == "tool" {
        let result =
            json!({ "type": "tool_result", "tool_use_id": message["tool_call_id"], "content": message["content"] });
        return json!({ "role": "user", "content": [result] });
    }
    let Some(calls) = message["tool_calls"].as_array().filter(|calls| !calls.is_empty()) else {
        let parts = message["content"].as_array().map(|parts| parts.iter().map(part).collect());
        return json!({ "role": message["role"], "content": parts.unwrap_or_else(|| message["content"].clone()) });
    };
    let text = Some(text_of(&message["content"]))
        .filter(|text| !text.is_empty())
        .map(|text| json!({ "type": "text", "text": text }));
    let uses = calls.iter().map(|call| {
        let (name, input) = name_and_arguments(call);
        json!({ "type": "tool_use", "id": call["id"], "name": name, "input": input })
    });
    json!({ "role": message["role"], "content": attached_reasoning(calls).chain(text).chain(uses).collect::<Value>() })
}

/// `None` if the body is no whole reply of a model.
pub fn reply(body: &Value) -> Option<Reply> {
    let blocks = body["content"].as_array().filter(|_| body["error"].is_null())?;
    let call = |block: &Value| json!({ "id": block["id"], "name": block["name"], "arguments": block["input"] });
    let mut tool_calls = Vec::from_iter(blocks.iter().filter(|block| block["type"] == "tool_use").map(call));
    let is_thinking = |block: &&Value| block["type"] == "thinking" || block["type"] == "redacted_thinking";
    attach_reasoning(&mut tool_calls, blocks.iter().filter(is_thinking));
    let tokens = |name: &str| count(&body["usage"][name]);
    let cached = tokens("cache_read_input_tokens")?;
    let input = tokens("input_tokens")? + tokens("cache_creation_input_tokens")? + cached;
    let stop = body["stop_reason"].as_str();
    Some(Reply {
        text: text_of(&body["content"]),
        tool_calls,
        truncated: matches!(stop, Some("max_tokens" | "model_context_window_exceeded")),
        refusal: stop.filter(|reason| *reason == "refusal").map(str::to_owned),
        other_bytes: blocks.iter().filter_map(|block| block["thinking"].as_str()).map(str::len).sum(),
        counts: Counts { input, cached, output: tokens("output_tokens")?, total: 0 },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn system_text_tools_and_thinking_are_translated() {
        let call = json!({"id": "1", "function": {"name": "f", "arguments": "{}"}});
        let messages = json!([
            {"role": "system", "content": "Be brief."},
            {"role": "assistant", "content": null, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": "7"},
        ]);
        let prompt: Prompt =
            serde_json::from_value(json!({"model": "m", "messages": messages, "parameters": {"stop": "."}})).unwrap();
        let expected = json!({
            "model": "m", "max_tokens": 16384, "stop_sequences": ["."], "system": "Be brief.",
            "messages": [
                {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "f", "input": {}}]},
                {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "7"}]},
            ],
        });
        assert_eq!(request(&prompt), expected);
        let content = json!([{"type": "thinking", "thinking": "secret"}, {"type": "text", "text": "yes"}]);
        let usage = json!({"input_tokens": 3, "cache_read_input_tokens": 4, "output_tokens": 2});
        let completion = reply(&json!({"content": content, "usage": usage})).unwrap().complete(&prompt);
        assert_eq!(
            (completion.text.as_str(), completion.usage.tokens(), completion.usage.cached_tokens),
            ("yes", 9, 4)
        );
    }

    #[test]
    fn a_replys_tool_calls_go_back_whole_with_their_thinking() {
        let content = json!([
            {"type": "thinking", "thinking": "secret", "signature": "signed"},
            {"type": "tool_use", "id": "1", "name": "f", "input": {"x": 1}},
        ]);
        let calls = reply(&json!({"content": content})).unwrap().tool_calls;
        assert_eq!(turn(&json!({"role": "assistant", "content": "", "tool_calls": calls}))["content"], content);
    }
}
