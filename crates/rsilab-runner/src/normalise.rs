//! Digests that ignore what cannot matter, so that a probe does not take a change of form for one of behaviour.

use rsilab_record::{Code, ContentId, Hasher};
use serde_json::Value;

/// Leaves out blank lines and comments, so that stamping a program does not pass for changing it.
pub fn normalised_hash(code: &Code) -> ContentId {
    let mut hasher = Hasher::default();
    for (path, file) in code.files.iter() {
        let has_comments = path.ends_with(".star") || path.ends_with(".py");
        match file.text() {
            Some(text) => {
                let lines = text.lines().map(|line| if has_comments { without_comment(line) } else { line }.trim_end());
                for line in lines.filter(|line| !line.is_empty()) {
                    hasher.update(line.as_bytes());
                    hasher.update(b"\n");
                }
            }
            None => hasher.update(&file.id().0),
        }
        hasher.update(&[u8::from(file.is_executable)]);
    }
    hasher.finish()
}

/// A `#` with a quote after it may be inside a string, and stays.
fn without_comment(line: &str) -> &str {
    let starts_comment = |at: &usize| line[..*at].trim().is_empty() || !line[*at..].contains(['"', '\'']);
    let comment = line.match_indices('#').map(|(at, _)| at).find(starts_comment);
    &line[..comment.unwrap_or(line.len())]
}

/// A prompt's letters and digits, so that respacing or repunctuating it does not pass for asking something else.
pub fn normalised_prompt(messages: &Value) -> String {
    match messages {
        Value::String(text) => {
            text.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
        }
        Value::Array(parts) => parts.iter().map(normalised_prompt).collect(),
        Value::Object(parts) => parts.values().map(normalised_prompt).collect(),
        other => other.to_string(),
    }
}
