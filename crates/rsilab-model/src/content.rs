//! Finds in a request what would have the provider act: its own tools, and content that it must fetch or has stored.
//! Either is a way round the sandbox.

use serde_json::Value;

/// The client runs these itself.
const CLIENT_TOOLS: [&str; 8] =
    ["function", "custom", "local_shell", "apply_patch", "bash_", "text_editor_", "computer_", "memory_"];
/// They hold a tool's arguments, which no server acts on.
const ARGUMENTS: [&str; 3] = ["input", "arguments", "action"];
/// They hold bytes, or at some servers an address.
const DATA: [&str; 6] = ["data", "file_data", "image", "video", "audio", "file"];

pub fn check_tools(tools: Option<&Value>) -> Result<(), String> {
    let Some(tools) = tools else { return Ok(()) };
    for tool in tools.as_array().ok_or("`tools` must be a list")? {
        let is_clients = match tool["type"].as_str() {
            Some(kind) => CLIENT_TOOLS.iter().any(|own| kind == *own || (own.ends_with('_') && kind.starts_with(own))),
            None => tool["type"].is_null() && (tool["input_schema"].is_object() || tool["function"].is_object()),
        };
        if !is_clients {
            let first_key = || tool.as_object().and_then(|tool| tool.keys().next()).map(String::as_str);
            let name = tool["type"].as_str().or_else(first_key).unwrap_or_default();
            return Err(format!("the tool {name:?} would run at the provider; offer only tools that the client runs"));
        }
    }
    Ok(())
}

pub fn check_content(content: &Value) -> Result<(), String> {
    match content {
        Value::Array(items) => items.iter().try_for_each(check_content),
        Value::Object(_) if content["type"] == "item_reference" => Err(stored("item_reference")),
        Value::Object(fields) => fields.iter().try_for_each(|(name, value)| match (name.as_str(), value) {
            (name, _) if ARGUMENTS.contains(&name) => Ok(()),
            ("file_id", Value::String(_)) => Err(stored(name)),
            ("audio", _) if value["id"].is_string() => Err(stored("audio.id")),
            (name, Value::String(text)) if is_address(name, text) => {
                Err(format!("`{name}` would have the provider fetch an address; send the content itself, as `data:`"))
            }
            _ => check_content(value),
        }),
        _ => Ok(()),
    }
}

fn is_address(name: &str, text: &str) -> bool {
    let may_be_address =
        name.ends_with("url") || name.ends_with("uri") || (DATA.contains(&name) && text.contains("://"));
    may_be_address && !text.starts_with("data:")
}

fn stored(name: &str) -> String {
    format!("`{name}` names something that the provider has stored; send the content itself")
}
