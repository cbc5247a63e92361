//! Cells that hold a list or a mapping, as JSON or as pandas writes them into a CSV file.

use serde_json::{Map, Value};

use crate::answers::lenient::{Pattern, pattern};

static PYTHON_TOKEN: Pattern =
    pattern!(r#"(?s)'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|array\(|, *dtype=[^)]*\)|[-\w.]+|\S"#);
const MAX_DEPTH: usize = 4;

/// `None` for plain text.
pub fn nested(cell: &str) -> Option<Value> {
    json(cell).or_else(|| {
        let mut tokens = PYTHON_TOKEN.find_iter(cell).map(|token| token.as_str()).peekable();
        cell.starts_with(['[', '{']).then(|| python(&mut tokens, 0)).flatten().filter(|_| tokens.next().is_none())
    })
}

pub fn json(cell: &str) -> Option<Value> {
    cell.starts_with(['[', '{']).then(|| serde_json::from_str(cell).ok())?
}

/// NumPy leaves out the commas, so they are optional.
fn python<'a>(tokens: &mut std::iter::Peekable<impl Iterator<Item = &'a str>>, depth: usize) -> Option<Value> {
    let token = tokens.next().filter(|_| depth <= MAX_DEPTH)?;
    Some(match token {
        "array(" => python(tokens, depth + 1).filter(|_| tokens.next().is_some_and(|end| end.ends_with(')')))?,
        "[" | "{" => {
            let mut items = Vec::new();
            while tokens.next_if(|next| matches!(*next, "]" | "}")).is_none() {
                items.push(python(tokens, depth + 1)?);
                tokens.next_if(|next| matches!(*next, "," | ":"));
            }
            let entry = |pair: &[Value]| Some((text(&pair[0]), pair.get(1)?.clone()));
            if token == "[" { items.into() } else { items.chunks(2).map(entry).collect::<Option<Map<_, _>>>()?.into() }
        }
        "None" => Value::Null,
        _ if token.len() > 1 && token.starts_with(['\'', '"']) => unescaped(&token[1..token.len() - 1]).into(),
        _ => serde_json::from_str(&token.to_lowercase()).ok()?,
    })
}

fn unescaped(literal: &str) -> String {
    let piece =
        |piece: &str| piece.replace("\\n", "\n").replace("\\'", "'").replace("\\\"", "\"").replace("\\xa0", " ");
    Vec::from_iter(literal.split("\\\\").map(piece)).join("\\")
}

pub fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.trim().replace("\r\n", "\n"),
        other => other.to_string(),
    }
}

/// The value of the first of these keys that a mapping has, in any letter case.
pub fn field<'v>(value: &'v Value, names: &[&str]) -> Option<&'v Value> {
    let entries = value.as_object()?;
    names.iter().find_map(|name| Some(entries.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?.1))
}

/// The words of a question or a passage, which may be a conversation, a list of paragraphs or a mapping with a stem.
pub fn words(cell: &str) -> String {
    let part = |item: &Value| field(item, &["content"]).unwrap_or(item).as_str().map(str::to_owned);
    let is_reply = |item: &Value| field(item, &["role"]).is_some_and(|role| role == "assistant");
    let read = match json(cell) {
        // A last turn of the assistant's is the answer.
        Some(Value::Array(items)) if items.first().is_some_and(Value::is_object) => {
            let asked = &items[..items.len() - usize::from(items.last().is_some_and(is_reply))];
            asked.iter().map(part).collect::<Option<Vec<_>>>().map(|parts| parts.join("\n\n"))
        }
        Some(mapping) => field(&mapping, &["stem", "text", "question"]).filter(|it| it.is_string()).map(text),
        None => None,
    };
    read.unwrap_or_else(|| cell.to_owned()).replace("\r\n", "\n")
}

/// Another column's cell, alike in whatever format it came.
pub fn value(cell: &str) -> Value {
    let whole = cell.parse::<i64>().ok().filter(|number| number.to_string() == cell);
    json(cell).or(whole.map(Value::from)).unwrap_or_else(|| cell.replace("\r\n", "\n").into())
}
