//! A finished reply as the server-sent events of each API.

use serde_json::{Value, json};

pub fn chat(reply: &Value, has_usage_chunk: bool) -> String {
    let chunk = |choices: Value, usage: &Value| {
        let chunk = json!({
            "id": reply["id"], "object": "chat.completion.chunk", "created": 0, "model": reply["model"],
            "choices": choices, "usage": usage,
        });
        format!("data: {chunk}\n\n")
    };
    let mut events = String::new();
    for (index, choice) in items(&reply["choices"]).enumerate() {
        let mut delta = with(&choice["message"], json!({ "role": "assistant" }));
        if let Some(calls) = delta["tool_calls"].as_array() {
            delta["tool_calls"] = calls.iter().zip(0..).map(|(call, n)| with(call, json!({ "index": n }))).collect();
        }
        let content = json!({ "index": index, "delta": delta, "logprobs": choice["logprobs"], "finish_reason": null });
        let end = json!({ "index": index, "delta": {}, "finish_reason": choice["finish_reason"] });
        events.extend([content, end].map(|choice| chunk(json!([choice]), &Value::Null)));
    }
    events.extend(has_usage_chunk.then(|| chunk(json!([]), &reply["usage"])));
    events + "data: [DONE]\n\n"
}

pub fn messages(reply: &Value) -> String {
    let start = with(reply, json!({ "content": [], "stop_reason": null, "stop_sequence": null }));
    let mut events = vec![json!({ "type": "message_start", "message": start })];
    for (index, block) in items(&reply["content"]).enumerate() {
        let delta = |kind: &str, name: &str, text: &Value| json!({ "type": kind, name: text });
        let (empty, deltas) = match block["type"].as_str() {
            Some("text") => (json!({ "text": "" }), vec![delta("text_delta", "text", &block["text"])]),
            Some("tool_use") => {
                let input = block["input"].to_string().into();
                (json!({ "input": {} }), vec![delta("input_json_delta", "partial_json", &input)])
            }
            Some("thinking") => {
                let deltas = ["thinking", "signature"].map(|name| delta(&format!("{name}_delta"), name, &block[name]));
                (json!({ "thinking": "", "signature": "" }), deltas.into())
            }
            _ => (json!({}), Vec::new()),
        };
        events.push(json!({ "type": "content_block_start", "index": index, "content_block": with(block, empty) }));
        events.extend(
            deltas.iter().map(|delta| json!({ "type": "content_block_delta", "index": index, "delta": delta })),
        );
        events.push(json!({ "type": "content_block_stop", "index": index }));
    }
    let delta = json!({ "stop_reason": reply["stop_reason"], "stop_sequence": reply["stop_sequence"] });
    events.push(json!({ "type": "message_delta", "delta": delta, "usage": reply["usage"] }));
    events.push(json!({ "type": "message_stop" }));
    events.iter().map(named).collect()
}

pub fn responses(reply: &Value) -> String {
    let start = with(reply, json!({ "status": "in_progress", "output": [], "usage": null }));
    let mut events = vec![json!({ "type": "response.created", "response": start })];
    for (index, item) in items(&reply["output"]).enumerate() {
        let place = json!({ "item_id": item["id"], "output_index": index });
        events.extend(output_item(item).iter().map(|event| with(event, place.clone())));
    }
    let end = if reply["status"] == "incomplete" { "response.incomplete" } else { "response.completed" };
    events.push(json!({ "type": end, "response": reply }));
    events.iter().zip(0..).map(|(event, number)| named(&with(event, json!({ "sequence_number": number })))).collect()
}

fn output_item(item: &Value) -> Vec<Value> {
    let (empty, middle) = match item["type"].as_str() {
        Some("message") => (json!({ "content": [] }), items(&item["content"]).enumerate().flat_map(part).collect()),
        Some("function_call") => {
            let (name, arguments) = (&item["name"], &item["arguments"]);
            let delta = json!({ "type": "response.function_call_arguments.delta", "delta": arguments });
            let done = json!({ "type": "response.function_call_arguments.done", "name": name, "arguments": arguments });
            (json!({ "arguments": "" }), vec![delta, done])
        }
        _ => (json!({}), Vec::new()),
    };
    let added = json!({ "type": "response.output_item.added", "item": with(item, empty) });
    [vec![added], middle, vec![json!({ "type": "response.output_item.done", "item": item })]].concat()
}

fn part((index, part): (usize, &Value)) -> [Value; 4] {
    let (kind, name) = if part["type"] == "refusal" { ("refusal", "refusal") } else { ("output_text", "text") };
    [
        json!({ "type": "response.content_part.added", "part": with(part, json!({ name: "" })) }),
        json!({ "type": format!("response.{kind}.delta"), "delta": part[name], "logprobs": [] }),
        json!({ "type": format!("response.{kind}.done"), name: part[name], "logprobs": [] }),
        json!({ "type": "response.content_part.done", "part": part }),
    ]
    .map(|event| with(&event, json!({ "content_index": index })))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The object with these fields set.
fn with(object: &Value, fields: Value) -> Value {
    let all = [object, &fields].into_iter().filter_map(Value::as_object).flatten();
    all.map(|(name, value)| (name.clone(), value.clone())).collect()
}

fn named(event: &Value) -> String {
    format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap_or_default())
}
