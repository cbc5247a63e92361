//! Builds trees from JSON. The parser lends out slices of the text, and where a slice lies gives its place.

use std::fmt;
use std::rc::Rc;

use serde::de::{Deserializer as _, MapAccess, Visitor};
use serde_json::Deserializer;
use serde_json::value::RawValue;

use super::{Content, Entry, Node, Place, too_large};
use crate::{Error, bounds};

/// Reads one value or several in a row. If the first line is a whole value, a broken line costs only itself.
pub fn parse(
    file: &Rc<str>,
    text: &str,
    faults: &mut Error,
    visit: &mut impl FnMut(Node, &mut Error),
) -> Result<(), Error> {
    let by_line = is_by_line(text);
    let pieces: Box<dyn Iterator<Item = &str>> =
        if by_line { Box::new(lines(text)) } else { Box::new([text].into_iter()) };
    let mut cursor = Cursor { file, text, offset: 0, line: 1, column: 1 };
    for piece in pieces {
        let start = cursor.place(piece);
        if piece.len() as u64 > bounds::DOCUMENT_BYTES {
            return Err(too_large(&start));
        }
        for value in Deserializer::from_str(piece).into_iter::<&RawValue>() {
            match value {
                Ok(raw) => match too_deep(raw.get()) {
                    Some(rest) => return Err(cursor.place(rest).too_deep()),
                    None => visit(cursor.node(raw)?, faults),
                },
                Err(error) => {
                    let place = Place::new(file, start.line as usize + error.line().max(1) - 1, error.column());
                    if !by_line {
                        return Err(invalid(&place, &error));
                    }
                    faults.absorb(invalid(&place, &error));
                }
            }
        }
    }
    Ok(())
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split('\n').flat_map(|line| line.split('\r')).filter(|line| !line.trim().is_empty())
}

pub fn is_by_line(text: &str) -> bool {
    let is_whole = |line: &str| line.trim_start().starts_with('{') && serde_json::from_str::<&RawValue>(line).is_ok();
    lines(text).next().is_some_and(is_whole)
}

/// Well-formed JSON from the bracket on that opens a level too many. The tree would take a pass for each level to get there.
fn too_deep(text: &str) -> Option<&str> {
    let (mut depth, mut is_in_text, mut is_escaped) = (0, false, false);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => is_in_text = !is_in_text,
            _ if is_in_text => {}
            b'[' | b'{' if depth == bounds::DEPTH => return Some(&text[at..]),
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth -= 1,
            _ => {}
        }
    }
    None
}

fn invalid(place: &Place, error: &serde_json::Error) -> Error {
    let full = error.to_string();
    let cause = full.split(" at line ").next().unwrap_or(&full);
    let hint = if error.is_eof() {
        "The text is cut short; write it again."
    } else {
        "Remove any comment, code fence, NaN or trailing comma."
    };
    Error::unreadable(place, format!("this is not valid JSON: {cause}. {hint}"))
}

/// Only moves forward, so that finding every place costs one pass.
struct Cursor<'a> {
    file: &'a Rc<str>,
    text: &'a str,
    offset: usize,
    line: usize,
    column: usize,
}

impl Cursor<'_> {
    fn place(&mut self, slice: &str) -> Place {
        let offset = slice.as_ptr().addr() - self.text.as_ptr().addr();
        let passed = &self.text[self.offset..offset];
        match passed.rsplit_once('\n') {
            Some((before, after)) => {
                self.line += before.matches('\n').count() + 1;
                self.column = after.chars().count() + 1;
            }
            None => self.column += passed.chars().count(),
        }
        self.offset = offset;
        Place::new(self.file, self.line, self.column)
    }

    fn node(&mut self, raw: &RawValue) -> Result<Node, Error> {
        let text = raw.get();
        let place = self.place(text);
        let broken = |error| invalid(&place, &error);
        let content = match text.as_bytes().first() {
            Some(b'[') => {
                let items: Vec<&RawValue> = serde_json::from_str(text).map_err(broken)?;
                Content::List(items.into_iter().map(|item| self.node(item)).collect::<Result<_, _>>()?)
            }
            Some(b'{') => {
                let mut entries = Vec::new();
                for (key, value) in Deserializer::from_str(text).deserialize_map(Pairs).map_err(broken)? {
                    let place = self.place(key.get());
                    let key = serde_json::from_str(key.get()).map_err(broken)?;
                    entries.push(Entry { key, place, value: self.node(value)? });
                }
                Content::Map(entries)
            }
            Some(b'"') => Content::Scalar(serde_json::from_str(text).map_err(broken)?),
            Some(b'n') => Content::Null,
            _ => Content::Scalar(text.to_owned()),
        };
        Ok(Node { place, content, is_quoted: text.starts_with('"') })
    }
}

/// An object's members in the order written, repeated keys included.
struct Pairs;

impl<'de> Visitor<'de> for Pairs {
    type Value = Vec<(&'de RawValue, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
