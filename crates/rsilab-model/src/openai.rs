//! The chat completions API, which hosted services, llama.cpp, vLLM and Ollama share.

use serde_json::{Value, json};

use crate::Prompt;
use crate::completion::{Counts, Reply, count, text_of, tool_call};

/// Reasons for finishing that say that the server gave up, whatever text came before.
const SERVER_FAILURES: [&str; 5] = ["error", "insufficient_system_resource", "abort", "cancel", "timeout"];

pub fn request(prompt: &Prompt) -> Value {
    let mut body = Value::Object(prompt.parameters.clone());
    (body["model"], body["messages"]) = (json!(prompt.model), prompt.messages.iter().map(message).collect());
    body
}

/// Tool calls may come back as `ctx.model` returned them.
fn message(message: &Value) -> Value {
    let mut message = message.clone();
    let calls = message.get_mut("tool_calls").and_then(Value::as_array_mut).into_iter().flatten();
    for call in calls.filter_map(Value::as_object_mut) {
        if let Some((name, arguments)) = call.remove("name").zip(call.remove("arguments")) {
            let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned);
            call.insert("type".to_owned(), "function".into());
            call.insert("function".to_owned(), json!({ "name": name, "arguments": arguments }));
        }
    }
    message
}

pub fn embeddings(body: &Value) -> Option<Reply> {
    body["data"].as_array().filter(|_| !is_error(&body["error"]))?;
    Some(Reply { counts: counts(&body["usage"])?, ..Reply::default() })
}

/// `None` if the body is no whole reply of a model.
pub fn reply(body: &Value) -> Option<Reply> {
    let choice = body["choices"].get(0)?;
    let message = &choice["message"];
    let finish = choice["finish_reason"].as_str().unwrap_or_default().to_lowercase();
    // A router may put `stop` in place of a reason that it does not know, and keep its provider's beside it.
    let native = choice["native_finish_reason"].as_str().unwrap_or_default().to_lowercase();
    let has_failed = SERVER_FAILURES.iter().any(|failure| finish.contains(failure) || native.contains(failure));
    if has_failed || is_error(&body["error"]) || is_error(&choice["error"]) {
        return None;
    }
    let call = |sent: &Value| {
        let mut call = tool_call(&sent["id"], sent);
        // Gemini keeps its thought signature here.
        if let Some(extra) = sent.get("extra_content") {
            call["extra_content"] = extra.clone();
        }
        call
    };
    let tool_calls: Vec<Value> = message["tool_calls"].as_array().into_iter().flatten().map(call).collect();
    let text = text_of(&message["content"]);
    let refusal = message["refusal"].as_str().filter(|words| !words.is_empty());
    let refusal = refusal.or(finish.starts_with("content_filter").then_some(&finish)).map(str::to_owned);
    // A model that says nothing still has a reason for stopping.
    if finish.is_empty() && text.is_empty() && tool_calls.is_empty() && refusal.is_none() {
        return None;
    }
    let reasoning = [&message["reasoning_content"], &message["reasoning"]].into_iter().find_map(Value::as_str);
    let others = body["choices"].as_array()?.iter().skip(1).map(|other| text_of(&other["message"]["content"]).len());
    Some(Reply {
        text,
        tool_calls,
        truncated: matches!(finish.as_str(), "length" | "model_length" | "max_tokens"),
        refusal,
        other_bytes: reasoning.map_or(0, str::len) + others.sum::<usize>(),
        counts: counts(&body["usage"])?,
    })
}

/// Some servers fill the field in with nothing when all is well.
pub fn is_error(field: &Value) -> bool {
    match field {
        Value::Object(parts) => parts.values().any(is_error),
        Value::String(text) => !text.is_empty(),
        Value::Number(code) => code.as_f64() != Some(0.0),
        _ => false,
    }
}

/// Servers differ on whether reasoning is part of `completion_tokens`, and all of them bill it.
fn counts(usage: &Value) -> Option<Counts> {
    let input = count(&usage["prompt_tokens"])?;
    let visible = count(&usage["completion_tokens"])?;
    let reasoning = count(&usage["completion_tokens_details"]["reasoning_tokens"])?;
    let total = count(&usage["total_tokens"])?;
    let is_counted_apart = total == 0 && reasoning > visible;
    let output = if is_counted_apart { visible + reasoning } else { visible };
    // The second is DeepSeek's.
    let cached =
        count(&usage["prompt_tokens_details"]["cached_tokens"])?.max(count(&usage["prompt_cache_hit_tokens"])?);
    Some(Counts { input, cached, output, total })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Completion;

    fn prompt() -> Prompt {
        let messages = vec![json!({"role": "user", "content": "ten bytes."})];
        Prompt { model: "m".into(), messages, ..Prompt::default() }
    }

    fn read(message: Value, finish: Value, usage: Value) -> Option<Completion> {
        let body = json!({"choices": [{"message": message, "finish_reason": finish}], "usage": usage});
        Some(reply(&body)?.complete(&prompt()))
    }

    #[test]
    fn tools_and_limits_are_read() {
        assert_eq!(request(&prompt()), json!({"model": "m", "messages": prompt().messages}));
        let call = json!({"id": "1", "function": {"name": "f", "arguments": "{\"x\": 1}"}});
        let completion = read(json!({"content": "yes", "tool_calls": [call]}), json!("length"), json!(null)).unwrap();
        assert_eq!((completion.text.as_str(), completion.truncated), ("yes", true));
        assert_eq!(completion.tool_calls, [json!({"id": "1", "name": "f", "arguments": {"x": 1}})]);
        let sent_back = &message(&json!({"tool_calls": completion.tool_calls}))["tool_calls"][0];
        assert_eq!(sent_back["function"], json!({"name": "f", "arguments": "{\"x\":1}"}));
    }

    #[test]
    fn only_a_leading_block_of_reasoning_is_dropped() {
        for (content, text) in [
            ("<think>hmm</think>\nyes", "yes"),
            ("\n<think>hmm</think>split at </think>", "split at </think>"),
            ("<think>cut off", ""),
            ("reply.split('</think>')[-1]", "reply.split('</think>')[-1]"),
            ("Write <think>this</think> first.", "Write <think>this</think> first."),
        ] {
            assert_eq!(read(json!({"content": content}), json!("stop"), json!(null)).unwrap().text, text);
        }
    }

    #[test]
    fn reasoning_is_charged_wherever_it_is_counted() {
        let details = json!({"reasoning_tokens": 5000});
        for (usage, expected) in [
            (json!({"prompt_tokens": 20, "completion_tokens": 80, "total_tokens": 10100}), (20, 10080, false)),
            (json!({"prompt_tokens": 20, "completion_tokens": 30, "total_tokens": 40}), (20, 30, false)),
            (json!({"prompt_tokens": 20.0, "total_tokens": 50.0}), (20, 30, false)),
            (
                json!({"prompt_tokens": 2, "completion_tokens": 3, "completion_tokens_details": details}),
                (2, 5003, false),
            ),
            (
                json!({"prompt_tokens": 2, "completion_tokens": 5003, "completion_tokens_details": details}),
                (2, 5003, false),
            ),
            (json!({"total_tokens": 500}), (3, 497, true)),
            (json!(null), (3, 101, true)),
        ] {
            let message = json!({"content": "four", "reasoning_content": "x".repeat(400)});
            let used = read(message, json!("stop"), usage.clone()).unwrap().usage;
            assert_eq!((used.input_tokens, used.output_tokens, used.estimated), expected, "{usage}");
        }
    }

    #[test]
    fn a_servers_failure_is_no_reply() {
        let partial = || json!({"content": "The answer i"});
        for finish in ["error", "insufficient_system_resource", "abort", "network_error"] {
            assert!(read(partial(), json!(finish), json!(null)).is_none(), "{finish}");
        }
        for count in [json!(-1), json!(u64::MAX), json!("many")] {
            assert!(read(partial(), json!("stop"), json!({"prompt_tokens": 5, "completion_tokens": count})).is_none());
        }
        assert!(read(json!({"content": null}), json!(null), json!(null)).is_none());
        assert!(reply(&json!({"error": "no", "choices": [{"message": partial()}]})).is_none());

        let sound = json!({"error": {"code": 0, "message": ""}, "choices": [{"message": partial()}]});
        assert!(reply(&sound).is_some());
        let refused = read(json!({"content": null}), json!("content_filter"), json!(null)).unwrap();
        assert_eq!(refused.visible()["refusal"], "content_filter");
    }
}
