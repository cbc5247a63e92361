//! Writes a scenario as YAML, in the format's order and with a comment on each key.
//!
//! Invariant: text reads back as the same text in any YAML parser, whatever it looks like.

use serde_json::Value;

use super::{Field, Kind, SCHEMA_NAME, fields};

const WIDTH: usize = 110;

pub fn yaml(scenario: &Value) -> String {
    let mut out = format!("# yaml-language-server: $schema={SCHEMA_NAME}\n");
    section(&mut out, scenario, fields::SCENARIO, "");
    out
}

fn section(out: &mut String, values: &Value, fields: &[Field], indent: &str) {
    for field in fields {
        let value = &values[field.key];
        if value.is_null() && matches!(field.kind, Kind::Section(_)) {
            continue;
        }
        if indent.is_empty() {
            out.push('\n');
        }
        *out += &format!("{indent}# {}\n{indent}{}:", field.about, field.key);
        let deeper = format!("{indent}  ");
        match (field.kind, value) {
            (Kind::Section(inner), _) => {
                out.push('\n');
                section(out, value, inner, &deeper);
            }
            (Kind::Choice([only]), _) => *out += &format!(" {only}\n"),
            (_, Value::Null) if field.auto => *out += " auto\n",
            (_, Value::Null) if field.blocks.is_some() => *out += " unknown\n",
            _ => block(out, value, &deeper),
        }
    }
}

/// Finishes a line that ends in `key:` or `-`.
fn block(out: &mut String, value: &Value, indent: &str) {
    let line = inline(value);
    match value {
        Value::Array(items) if indent.len() + line.len() > WIDTH - 20 || items.iter().any(Value::is_array) => {
            out.push('\n');
            for item in items {
                *out += &format!("{indent}-");
                block(out, item, &format!("{indent}  "));
            }
        }
        _ => *out += &format!(" {line}\n"),
    }
}

fn inline(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        Value::String(text) => string(text),
        // Without an exponent, which older YAML parsers take for text.
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        other => other.to_string(),
    }
}

fn string(text: &str) -> String {
    const KEYWORDS: [&str; 9] = ["null", "true", "false", "yes", "no", "on", "off", "y", "n"];
    let plain = text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-./".contains(letter))
        && !KEYWORDS.contains(&text.to_lowercase().as_str());
    if plain {
        return text.into();
    }
    let mut quoted = String::from('"');
    for letter in text.chars() {
        match letter {
            '"' | '\\' => quoted.extend(['\\', letter]),
            _ if letter.is_control() || "\u{2028}\u{2029}\u{feff}\u{fffe}\u{ffff}".contains(letter) => {
                quoted += &format!("\\u{:04x}", u32::from(letter));
            }
            _ => quoted.push(letter),
        }
    }
    quoted + "\""
}
