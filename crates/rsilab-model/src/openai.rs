//! The chat completions API, which hosted services, llama.cpp, vLLM and Ollama share.

use serde_json::{Value, json};

use crate::completion::{arguments_of, text_of};
use crate::{Completion, Prompt};

pub const PATH: &str = "chat/completions";

pub fn request(prompt: &Prompt) -> Value {
    let mut body = Value::Object(prompt.parameters.clone());
    (body["model"], body["messages"]) = (json!(prompt.model), json!(prompt.messages));
    body
}

pub fn reply(prompt: &Prompt, body: &Value) -> Option<Completion> {
    let choice = body["choices"].get(0)?;
    let call =
        |call: &Value| json!({ "id": call["id"], "name": call["function"]["name"], "arguments": arguments_of(call) });
    let calls = choice["message"]["tool_calls"].as_array().into_iter().flatten().map(call).collect();
    let counts = body["usage"]["prompt_tokens"].as_u64().zip(body["usage"]["completion_tokens"].as_u64());
    let text = text_of(&choice["message"]["content"]);
    Some(Completion::new(
        prompt,
        &text,
        calls,
        choice["finish_reason"] == "length",
        counts.filter(|counts| *counts != (0, 0)),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reasoning_is_dropped_and_missing_usage_is_estimated() {
        let prompt = Prompt {
            model: "m".into(),
            messages: vec![json!({"role": "user", "content": "twelve bytes"})],
            parameters: Default::default(),
        };
        assert_eq!(request(&prompt), json!({"model": "m", "messages": prompt.messages}));
        let call = json!({"id": "1", "function": {"name": "f", "arguments": "{\"x\": 1}"}});
        let message =
            json!({"content": "<think>hmm</think>\nyes", "reasoning_content": "secret", "tool_calls": [call]});
        let completion =
            reply(&prompt, &json!({"choices": [{"message": message, "finish_reason": "length"}]})).unwrap();
        assert_eq!((completion.text.as_str(), completion.truncated), ("yes", true));
        assert_eq!(completion.tool_calls, [json!({"id": "1", "name": "f", "arguments": {"x": 1}})]);
        assert!(completion.usage.estimated && completion.usage.input_tokens > 0);
        assert!(reply(&prompt, &json!({"error": "no"})).is_none());
    }
}
