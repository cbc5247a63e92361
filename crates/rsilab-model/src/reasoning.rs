//! Blanks a model's hidden reasoning, which enters no record.
//!
//! Invariant: the shape stays, so that a client finds each block where it was. A reply that was blanked and then sent
//! back gives the same request as one that was sent back and then blanked, so replay finds its calls.

use serde_json::{Map, Value};

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";
/// Beside a message or a tool call, these hold nothing else.
const FIELDS: [&str; 8] = [
    "reasoning",
    "reasoning_content",
    "reasoning_details",
    "thinking_blocks",
    "thought_signature",
    "encrypted_content",
    "thinking",
    "signature",
];

/// For a reply's body, a message or a tool call.
pub fn blank(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(blank),
        Value::Object(fields) => blank_fields(fields),
        _ => {}
    }
}

fn blank_fields(fields: &mut Map<String, Value>) {
    let field = |name| fields.get(name).and_then(Value::as_str).unwrap_or_default();
    let is_reasoning = matches!(field("type"), "reasoning" | "redacted_thinking");
    let is_models = field("role") == "assistant";
    for (name, value) in fields {
        match name.as_str() {
            "input" | "arguments" | "tools" | "metadata" => {}
            "content" | "summary" | "data" if is_reasoning => blank_texts(value),
            // In Responses an object of this name holds the settings.
            name if FIELDS.contains(&name) && !value.is_object() => blank_texts(value),
            "content" if is_models => {
                blank_inline(value);
                blank(value);
            }
            _ => blank(value),
        }
    }
}

fn blank_texts(value: &mut Value) {
    match value {
        Value::String(text) => text.clear(),
        Value::Array(items) => items.iter_mut().for_each(blank_texts),
        Value::Object(fields) => {
            fields.iter_mut().filter(|(name, _)| *name != "type").for_each(|(_, value)| blank_texts(value));
        }
        _ => {}
    }
}

fn blank_inline(content: &mut Value) {
    let text = match content {
        Value::Array(parts) => parts.iter_mut().find_map(|part| part.get_mut("text")),
        text => Some(text),
    };
    if let Some(Value::String(text)) = text
        && let Some(rest) = text.trim_start().strip_prefix(OPEN)
    {
        *text = format!("{OPEN}{}", rest.find(CLOSE).map_or("", |end| &rest[end..]));
    }
}

/// Only a leading block is reasoning: elsewhere the tags are text, as in code that handles them.
pub fn answer_in(text: &str) -> &str {
    match text.trim_start().strip_prefix(OPEN) {
        Some(rest) => rest.split_once(CLOSE).map_or("", |(_, answer)| answer.trim_start()),
        None => text,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn reasoning_goes_and_all_else_stays() {
        let messages = |secret: &str| {
            json!([
                {"role": "user", "content": "<think>a user's</think>"},
                {"role": "assistant", "content": format!("<think>{secret}</think>yes"), "reasoning_content": secret},
                {"role": "assistant", "content": [
                    {"type": "thinking", "thinking": secret, "signature": secret},
                    {"type": "redacted_thinking", "data": secret},
                    {"type": "tool_use", "input": {"reasoning": "an argument"}},
                ]},
                {"tool_calls": [{"extra_content": {"google": {"thought_signature": secret}}}]},
                {"type": "reasoning", "summary": [{"type": "summary_text", "text": secret}], "encrypted_content": secret},
            ])
        };
        let mut blanked = messages("secret");
        blank(&mut blanked);
        assert_eq!(blanked, messages(""));
    }
}
