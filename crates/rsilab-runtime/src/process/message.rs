//! `ctx` as JSON lines: what a process may say while it runs. docs/languages.md is the reference.

use rsilab_ctx::{Argument, Choice, Host, MAX_LOG_ENTRIES, Request};
use rsilab_record::{Failure, Lines, Outcome};
use rsilab_sandbox::Connection;
use serde_json::{Map, Value, json};

/// Returns the process's answer, or `None` if it stopped without one. Its log and the lines that ran are kept even if
/// it fails.
pub fn serve(
    connection: &mut Connection,
    host: &mut dyn Host,
    log: &mut Vec<Value>,
    ran: &mut Lines,
) -> Outcome<Option<Value>> {
    while let Some(message) = connection.receive_value()? {
        let (name, body) = only_member(message)?;
        match name.as_str() {
            "answer" => return Ok(Some(body)),
            "error" => return Err(Failure::error(body.into_text())),
            "log" if log.len() < MAX_LOG_ENTRIES => log.push(body),
            "log" => {}
            "ran" => {
                let more: Lines = serde_json::from_value(body).map_err(wrong_message)?;
                more.into_iter().for_each(|(path, lines)| ran.entry(path).or_default().extend(lines));
            }
            // A caller that shares the connection with others knows its own reply by the tag.
            "tagged" => {
                let (tag, call) = tag_and_call(body)?;
                let (name, argument) = only_member(call)?;
                let mut reply = reply_to(&name, argument, host)?;
                reply["tag"] = tag;
                connection.send(&reply)?;
            }
            _ => connection.send(&reply_to(&name, body, host)?)?,
        }
    }
    Ok(None)
}

fn reply_to(call: &str, argument: Value, host: &mut dyn Host) -> Outcome<Value> {
    let value = match call {
        "query" => json!(host.query(&Choice::from_json(argument)?)?),
        "neighbours" => json!(host.neighbours(&Choice::from_json(argument)?)?),
        _ => host.call(Request::decode(call, argument)?)?,
    };
    let mut reply = json!({ "remaining": host.remaining().visible() });
    reply["value"] = value;
    Ok(reply)
}

fn only_member(message: Value) -> Outcome<(String, Value)> {
    let members = match message {
        Value::Object(members) if members.len() == 1 => members,
        _ => Map::new(),
    };
    members.into_iter().next().ok_or_else(|| wrong_message("it must be an object with one key"))
}

fn tag_and_call(body: Value) -> Outcome<(Value, Value)> {
    let items = if let Value::Array(items) = body { items } else { Vec::new() };
    let pair = <[Value; 2]>::try_from(items).map_err(|_| wrong_message("`tagged` holds a tag and a call"))?;
    Ok(pair.into())
}

fn wrong_message(cause: impl std::fmt::Display) -> Failure {
    Failure::error(format!("a message is wrong: {cause}"))
}
