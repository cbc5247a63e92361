//! YAML, JSON and JSON Lines as one kind of tree, in which every value knows its place.
//!
//! Invariant: a scalar stays text until a reader says what it expects, so `007`, `no` and `1e3` survive as names.

#[cfg(test)]
mod fuzz;
mod json;
mod yaml;

use std::collections::HashSet;
use std::fmt;
use std::path::Path;
use std::rc::Rc;

use serde_json::Value;

use crate::wording::quoted;
use crate::{Error, bounds, files};

#[derive(Clone, Debug)]
pub struct Place {
    file: Rc<str>,
    pub line: u32,
    column: u32,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub place: Place,
    pub content: Content,
    /// Written in quotes or as a block, and so text wherever no kind is expected.
    pub is_quoted: bool,
}

#[derive(Clone, Debug)]
pub enum Content {
    Null,
    Scalar(String),
    List(Vec<Node>),
    Map(Vec<Entry>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: String,
    pub place: Place,
    pub value: Node,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

impl Place {
    fn new(file: &Rc<str>, line: usize, column: usize) -> Self {
        Self { file: file.clone(), line: line as u32, column: column as u32 }
    }

    fn too_deep(&self) -> Error {
        Error::unreadable(self, format!("values nest more than {} deep here. Flatten them.", bounds::DEPTH))
    }
}

impl Node {
    pub fn text(&self) -> Option<&str> {
        if let Content::Scalar(text) = &self.content { Some(text) } else { None }
    }

    pub fn number(&self) -> Option<f64> {
        self.text()?.trim().replace('_', "").parse().ok().filter(|number: &f64| number.is_finite())
    }

    pub fn flag(&self) -> Option<bool> {
        match self.text()?.trim().to_lowercase().as_str() {
            "true" | "yes" => Some(true),
            "false" | "no" => Some(false),
            _ => None,
        }
    }

    /// The value where any kind is allowed. Only what JSON would read as a number or a flag becomes one, and `.5`.
    pub fn free_form(&self) -> Value {
        match &self.content {
            Content::Null => Value::Null,
            Content::Scalar(text) if self.is_quoted => text.as_str().into(),
            Content::Scalar(text) => match serde_json::from_str(&with_leading_zero(text).to_lowercase()) {
                Ok(Value::Number(number)) if number.is_f64() => number.as_f64().into(),
                Ok(value @ Value::Bool(_)) => value,
                Ok(Value::Number(number)) if number.is_i64() => number.into(),
                _ => text.as_str().into(),
            },
            Content::List(items) => items.iter().map(Self::free_form).collect(),
            Content::Map(entries) => entries.iter().map(|entry| (&*entry.key, entry.value.free_form())).collect(),
        }
    }

    /// Names what a word processor or a web page left in a path, a name or a command, unless quotes show that it is meant.
    pub fn pasted_mark(&self) -> Option<String> {
        let text = self.text().filter(|_| !self.is_quoted)?.trim();
        let starts_a_word =
            |marks: &[char]| text.split([' ', '=']).any(|word| word.len() > 3 && word.starts_with(marks));
        let (mark, plain) = if text.contains(['\u{a0}', '\u{202f}']) {
            ("a no-break space", "a plain space")
        } else if starts_a_word(&['“', '”', '„', '‘', '’']) {
            ("curly quotation marks", "straight ones")
        } else if starts_a_word(&['–', '—']) {
            ("a long dash", "hyphens")
        } else {
            return None;
        };
        Some(format!("this holds {mark}. Type {plain}, or put the whole value in straight quotes if it is meant."))
    }

    pub fn is_map(&self) -> bool {
        matches!(self.content, Content::Map(_))
    }

    pub fn entries(&self) -> &[Entry] {
        if let Content::Map(entries) = &self.content { entries } else { &[] }
    }

    /// A list's items. Any other value counts as a list of one, and null as a list of none.
    pub fn items(&self) -> &[Self] {
        match &self.content {
            Content::Null => &[],
            Content::List(items) => items,
            Content::Scalar(_) | Content::Map(_) => std::slice::from_ref(self),
        }
    }

    /// Follows keys that are joined by dots. In a list, the key is the item's index.
    pub fn get(&self, path: &str) -> Option<&Self> {
        path.split('.').try_fold(self, |node, key| match &node.content {
            Content::List(items) => items.get(key.parse::<usize>().ok()?),
            _ => Some(&node.entries().iter().find(|entry| entry.key == key)?.value),
        })
    }

    /// The value of the first of these keys that is present.
    pub fn any_of(&self, keys: &[&str]) -> Option<&Self> {
        keys.iter().find_map(|key| self.get(key))
    }

    /// Null, or text with nothing in it.
    pub fn is_blank(&self) -> bool {
        matches!(self.content, Content::Null) || self.text().is_some_and(|text| text.trim().is_empty())
    }

    /// The place of `path`, or of as much of it as exists.
    pub fn place_of(&self, path: &str) -> String {
        match (self.get(path), path.rsplit_once('.')) {
            (Some(node), _) => node.place.to_string(),
            (None, Some((parent, _))) => self.place_of(parent),
            (None, None) => self.place.to_string(),
        }
    }

    /// Visits this value and everything in it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        match &self.content {
            Content::List(items) => {
                for item in items {
                    item.walk(visit);
                }
            }
            Content::Map(entries) => {
                for entry in entries {
                    entry.value.walk(visit);
                }
            }
            Content::Null | Content::Scalar(_) => {}
        }
    }
}

fn with_leading_zero(text: &str) -> String {
    let sign = usize::from(text.starts_with('-'));
    if text[sign..].starts_with('.') { text.replacen('.', "0.", 1) } else { text.into() }
}

pub fn is_document(path: &Path) -> bool {
    ["yaml", "yml", "json", "jsonl", "ndjson"].contains(&files::extension(path).as_str())
}

pub fn starts_like_json(bytes: &[u8]) -> bool {
    matches!(bytes.trim_ascii_start().first(), Some(b'{' | b'['))
}

/// A file's bytes. One whose name says that it is a document is refused unread if it is too large, unless it starts as
/// JSON Lines do.
pub fn read(path: &Path, max_bytes: u64) -> Result<Vec<u8>, Error> {
    if files::size(path, max_bytes)? > bounds::DOCUMENT_BYTES && is_document(path) && !has_json_lines(path)? {
        return Err(too_large(&Place::new(&path.display().to_string().into(), 1, 1)));
    }
    files::read(path, max_bytes)
}

fn has_json_lines(path: &Path) -> Result<bool, Error> {
    if !files::extension(path).contains("json") {
        return Ok(false);
    }
    let start = files::read_start(path, bounds::DOCUMENT_BYTES + 1)?;
    // The start may end within a character, so faults of encoding are left for the whole text.
    let (text, ..) = encoding_rs::UTF_8.decode(&start);
    Ok(json::is_by_line(&text))
}

/// Hands over each top-level value in turn, so that a long file of records is never held as one tree. Faults that
/// leave the rest readable, such as a repeated key or one broken line, go to `faults`.
pub fn each_value(
    path: &Path,
    text: &str,
    faults: &mut Error,
    mut visit: impl FnMut(Node, &mut Error),
) -> Result<(), Error> {
    let file: Rc<str> = path.display().to_string().into();
    let mut checked = |node: Node, faults: &mut Error| {
        repeated_keys(&node, faults);
        visit(node, faults);
    };
    let is_json = match files::extension(path).as_str() {
        "json" | "jsonl" | "ndjson" => true,
        "yaml" | "yml" => false,
        _ => starts_like_json(text.as_bytes()),
    };
    if is_json {
        return json::parse(&file, text, faults, &mut checked);
    }
    for node in yaml::parse(&file, text)? {
        checked(node, faults);
    }
    Ok(())
}

fn repeated_keys(root: &Node, faults: &mut Error) {
    root.walk(&mut |node| {
        let mut seen = HashSet::new();
        for entry in node.entries().iter().filter(|entry| !seen.insert(&entry.key)) {
            faults.add(&entry.place, format!("the key {} appears twice. Keep one.", quoted(&entry.key)));
        }
    });
}

fn too_large(place: &Place) -> Error {
    let limit = bounds::DOCUMENT_BYTES / bounds::MEGABYTE;
    Error::unreadable(place, format!("this document is larger than {limit} MB. Write JSON Lines, one record a line."))
}
