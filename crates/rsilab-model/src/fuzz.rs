//! Seeded mutations of true requests and replies, each tried in every format.

use rsilab_record::{ContentId, Models, fuzz};
use serde_json::{Value, json};

use crate::prompt::tests::model;
use crate::transport::Response;
use crate::{Format, Presentation, Prompt, route};

const LENGTH_LIMIT: f64 = 50.0;

fn requests() -> Vec<Value> {
    let call = json!({"id": "1", "type": "function", "function": {"name": "f", "arguments": "{\"x\":1}"}});
    let image = json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}});
    vec![
        json!({
            "max_tokens": 20, "stop": ".", "tool_choice": {"type": "function", "function": {"name": "f"}},
            "tools": [{"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}],
            "messages": [
                {"role": "system", "content": "Be brief."},
                {"role": "user", "content": [{"type": "text", "text": "Hello"}, image]},
                {"role": "assistant", "content": "<think>hmm</think>", "tool_calls": [call]},
                {"role": "tool", "tool_call_id": "1", "content": "7"},
            ],
        }),
        json!({"model": "m", "n": 2, "store": false, "stream": true, "messages": [{"role": "user", "content": "Hi"}]}),
        json!({"max_output_tokens": 99, "input": [{"type": "reasoning", "id": "r", "encrypted_content": "sealed"}]}),
        json!({"system": "Be brief.", "messages": [{"role": "assistant", "content": [{"type": "thinking", "thinking": "hmm"}]}]}),
    ]
}

fn replies() -> Vec<Value> {
    let call = json!({"id": "1", "function": {"name": "f", "arguments": "{\"x\":1}"}});
    vec![
        json!({
            "id": "a", "created": 7, "error": {"code": 0, "message": ""},
            "choices": [{"finish_reason": "stop", "message": {"role": "assistant", "content": "<think>a</think>b", "tool_calls": [call]}}],
            "usage": {"prompt_tokens": 5, "completion_tokens": 2, "total_tokens": 9, "prompt_tokens_details": {"cached_tokens": 3}},
        }),
        json!({
            "role": "assistant", "stop_reason": "max_tokens",
            "content": [
                {"type": "thinking", "thinking": "hmm", "signature": "s"}, {"type": "text", "text": "yes"},
                {"type": "tool_use", "id": "1", "name": "f", "input": {"x": 1}},
            ],
            "usage": {"input_tokens": 3, "cache_read_input_tokens": 4, "output_tokens": 2},
        }),
        json!({
            "status": "completed", "usage": {"input_tokens": 5, "output_tokens": 7},
            "output": [
                {"type": "reasoning", "id": "r", "encrypted_content": "sealed"},
                {"type": "message", "id": "t", "content": [{"type": "output_text", "text": "Wait."}]},
                {"type": "function_call", "call_id": "1", "name": "f", "arguments": "{}"},
            ],
        }),
        json!({"data": [{"embedding": [0.5]}], "input_tokens": 1, "usage": {"prompt_tokens": 1}}),
    ]
}

#[test]
fn no_mutated_request_gets_past_the_limits_or_has_the_provider_remember() {
    let models = ["openai", "anthropic", "responses"].map(|api| model(api, json!({ "max_tokens": LENGTH_LIMIT })));
    fuzz::values(&requests(), 300, |body| {
        let mut is_taken = false;
        for model in &models {
            let models = Models { choices: vec![model.clone()], tokens_per_case: 1, allowed_fields: Vec::new() };
            let mut parameters = body.as_object().cloned().unwrap_or_default();
            let own = Prompt::new(model, parameters.remove("messages").unwrap_or_default(), parameters);
            let passed = Format::ALL.map(|format| Prompt::passed(&models, format, body.clone()));
            for prompt in passed.into_iter().chain([own]).flatten() {
                let (sent, limits) = (prompt.body(model), prompt.format(model).length_limits());
                let lengths = Vec::from_iter(limits.iter().filter_map(|name| sent.get(name)).map(Value::as_f64));
                assert_eq!(lengths.len(), limits.len().min(1), "{sent}");
                assert!(lengths.iter().all(|length| (Some(1.0)..=Some(LENGTH_LIMIT)).contains(length)), "{sent}");
                assert!(sent["model"] == "m" && sent["store"] != true && sent["stream"].is_null(), "{sent}");
                assert!((1..=128).contains(&prompt.replies()));
                let recorded = prompt.without_reasoning();
                assert_eq!(recorded.without_reasoning().messages, recorded.messages);
                is_taken = true;
            }
        }
        is_taken
    });
}

/// Each is JSON on one line, under the name of its type if it has a name.
fn assert_well_formed_events(stream: &str) {
    for event in stream.split_terminator("\n\n").filter(|event| *event != "data: [DONE]") {
        let (name, data) = event.split_once("data: ").unwrap();
        let kind = data.parse::<Value>().unwrap()["type"].as_str().map(|kind| format!("event: {kind}\n"));
        assert!(name == kind.unwrap_or_default() && !data.contains(['\n', '\r']), "{event}");
    }
}

#[test]
fn a_mutated_reply_is_an_error_or_is_charged_stored_and_streamed_whole() {
    fuzz::values(&replies(), 400, |body| {
        let is_taken = Format::ALL.map(|format| {
            let prompt = Prompt { format: Some(format), ..Prompt::default() };
            let response = Response { status: 200, text: body.to_string(), body: body.clone(), wait: None };
            let mut completion = match route::read(&prompt, format, response) {
                Ok(completion) => completion,
                Err(error) => {
                    assert!(error.message.starts_with("HTTP 200") && error.message.len() < 2000);
                    return false;
                }
            };
            let usage = &completion.usage;
            assert!(usage.cached_tokens <= usage.input_tokens && usage.tokens() < 1 << 30, "{usage:?}");
            assert!(format == Format::CountTokens || usage.tokens() > 0, "{usage:?}");
            completion.rename(ContentId::of(b"call"));
            let stored = completion.without_reasoning();
            assert_eq!(stored.without_reasoning(), stored);
            let presentation =
                Presentation::of(format, &json!({"stream": true, "stream_options": {"include_usage": true}}));
            if presentation.is_streamed {
                assert_well_formed_events(&presentation.render(&completion.visible()));
            }
            true
        });
        is_taken.contains(&true)
    });
}
