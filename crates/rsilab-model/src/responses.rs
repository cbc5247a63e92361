//! OpenAI's Responses API, from and to the form of chat completions.

use serde_json::{Value, json};

use crate::Prompt;
use crate::completion::{
    Counts, Reply, attach_reasoning, attached_reasoning, count, name_and_arguments, text_of, tool_call,
};
use crate::openai::is_error;

/// Parameters of chat completions that have no counterpart here.
pub const LACKS: [&str; 3] = ["seed", "stop", "top_k"];

pub fn request(prompt: &Prompt) -> Value {
    let mut body = json!({});
    for (name, value) in &prompt.parameters {
        let (name, value) = match (name.as_str(), value) {
            ("max_tokens" | "max_completion_tokens", _) => ("max_output_tokens", value.clone()),
            ("reasoning_effort", _) => ("reasoning", json!({ "effort": value })),
            ("response_format", _) => ("text", json!({ "format": flattened(value, "json_schema") })),
            ("tools", Value::Array(tools)) => ("tools", tools.iter().map(|tool| flattened(tool, "function")).collect()),
            ("tool_choice", _) => ("tool_choice", flattened(value, "function")),
            (name, _) => (name, value.clone()),
        };
        body[name] = value;
    }
    body["model"] = json!(prompt.model);
    body["input"] = without_references(&Vec::from_iter(prompt.messages.iter().flat_map(items))).into();
    body["store"] = false.into();
    body
}

/// Chat completions nest under a key of the type's name what this API puts beside `type`.
fn flattened(value: &Value, kind: &str) -> Value {
    let Some(mut inner) = value[kind].as_object().cloned() else { return value.clone() };
    inner.insert("type".to_owned(), kind.into());
    inner.into()
}

fn items(message: &Value) -> Vec<Value> {
    let content = &message["content"];
    if message["role"] == "tool" {
        return vec![
            json!({ "type": "function_call_output", "call_id": message["tool_call_id"], "output": text_of(content) }),
        ];
    }
    let part = |part: &Value| match part["image_url"].get("url") {
        Some(url) => json!({ "type": "input_image", "image_url": url }),
        None if part["type"] == "text" => json!({ "type": "input_text", "text": part["text"] }),
        None => part.clone(),
    };
    let content = match content.as_array().filter(|_| message["role"] != "assistant") {
        Some(parts) => parts.iter().map(part).collect(),
        None => Value::from(text_of(content)),
    };
    let calls = message["tool_calls"].as_array().map_or(&[][..], Vec::as_slice);
    let text = (calls.is_empty() || content != "").then(|| json!({ "role": message["role"], "content": content }));
    let uses = calls.iter().map(|call| {
        let (name, arguments) = name_and_arguments(call);
        json!({ "type": "function_call", "call_id": call["id"], "name": name, "arguments": arguments.to_string() })
    });
    attached_reasoning(calls).chain(text).chain(uses).collect()
}

/// The server stores nothing, so an id names nothing there. Reasoning goes back only where its item holds it.
pub fn without_references(items: &[Value]) -> Vec<Value> {
    let whole = |item: &Value| {
        let mut item = item.clone();
        if item["type"] != "reasoning" {
            item.as_object_mut()?.remove("id");
            return Some(item);
        }
        let has_text = |text: &Value| text.as_str().is_some_and(|text| !text.is_empty());
        (has_text(&item["encrypted_content"]) || has_text(&item["content"][0]["text"])).then_some(item)
    };
    items.iter().filter_map(whole).collect()
}

/// `None` if the body is no whole reply of a model.
pub fn reply(body: &Value) -> Option<Reply> {
    let has_ended = matches!(body["status"].as_str(), None | Some("completed" | "incomplete"));
    let output = body["output"].as_array().filter(|_| has_ended && !is_error(&body["error"]))?;
    let of_kind = |kind: &'static str| output.iter().filter(move |item| item["type"] == kind);
    let mut tool_calls = Vec::from_iter(of_kind("function_call").map(|call| tool_call(&call["call_id"], call)));
    attach_reasoning(&mut tool_calls, of_kind("reasoning"));
    let parts = |kind| of_kind(kind).filter_map(|item| item["content"].as_array()).flatten();
    let cause = body["incomplete_details"]["reason"].as_str();
    let refusal = parts("message").find_map(|part| part["refusal"].as_str());
    let usage = &body["usage"];
    Some(Reply {
        text: of_kind("message").map(|item| text_of(&item["content"])).collect(),
        tool_calls,
        truncated: cause == Some("max_output_tokens"),
        refusal: refusal.or(cause.filter(|cause| *cause == "content_filter")).map(str::to_owned),
        other_bytes: parts("reasoning").filter_map(|part| part["text"].as_str()).map(str::len).sum(),
        counts: Counts {
            input: count(&usage["input_tokens"])?,
            cached: count(&usage["input_tokens_details"]["cached_tokens"])?,
            output: count(&usage["output_tokens"])?,
            total: count(&usage["total_tokens"])?,
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_loop_is_translated_both_ways() {
        let reasoning = json!({"type": "reasoning", "id": "r", "summary": [], "encrypted_content": "sealed"});
        let call = json!({"type": "function_call", "call_id": "1", "name": "f", "arguments": "{\"x\":1}"});
        let text = json!({"type": "message", "content": [{"type": "output_text", "text": "Wait."}]});
        let usage = json!({"input_tokens": 5, "output_tokens": 7, "input_tokens_details": {"cached_tokens": 2}});
        let read = reply(&json!({"status": "completed", "output": [reasoning, text, call], "usage": usage})).unwrap();
        assert_eq!((read.text.as_str(), read.counts.cached, read.counts.output), ("Wait.", 2, 7));

        let messages = json!([
            {"role": "assistant", "content": null, "tool_calls": read.tool_calls},
            {"role": "tool", "tool_call_id": "1", "content": "7"},
        ]);
        let parameters = json!({"max_tokens": 9, "tools": [{"type": "function", "function": {"name": "f"}}]});
        let prompt = serde_json::from_value(json!({"model": "m", "messages": messages, "parameters": parameters}));
        let expected = json!({
            "model": "m", "max_output_tokens": 9, "store": false, "tools": [{"type": "function", "name": "f"}],
            "input": [reasoning, call, {"type": "function_call_output", "call_id": "1", "output": "7"}],
        });
        assert_eq!(request(&prompt.unwrap()), expected);
        assert!(reply(&json!({"status": "failed", "output": []})).is_none());
    }
}
