//! Builds trees from the YAML parser's events, within bounds on depth and on what aliases add.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use granit_parser::{Event, Parser, ScalarStyle};

use super::{Content, Entry, Node, Place, too_large};
use crate::{Error, bounds};

/// A collection whose end has not come yet. A map's children are its keys and values in turn.
struct Open {
    place: Place,
    anchor: usize,
    children: Vec<Node>,
}

pub fn parse(file: &Rc<str>, text: &str) -> Result<Vec<Node>, Error> {
    if text.len() as u64 > bounds::DOCUMENT_BYTES {
        return Err(too_large(&Place::new(file, 1, 1)));
    }
    let mut documents = Vec::new();
    let mut open: Vec<Open> = Vec::new();
    let mut anchors: HashMap<usize, Node> = HashMap::new();
    let mut copied = 0;
    let mut copy = |node: &Node, place: &Place| {
        node.walk(&mut |part| {
            let keys: usize = part.entries().iter().map(|entry| entry.key.len()).sum();
            copied += size_of::<Entry>() + keys + part.text().map_or(0, str::len);
        });
        if copied > bounds::ALIAS_BYTES {
            return Err(Error::unreadable(place, "aliases expand this file past 32 MB. Write the values out once."));
        }
        Ok(node.clone())
    };
    for next in Parser::new_from_str(text) {
        let (event, span) = next.map_err(|error| {
            let place = Place::new(file, error.marker().line(), error.marker().col() + 1);
            // The parser looks ahead through brackets, and so meets its own limit before the one below is reached.
            if error.info().contains("recursion limit") {
                return place.too_deep();
            }
            let hint = syntax_hint(text);
            Error::unreadable(place, format!("this is not valid YAML: {}. {hint}", error.info()))
        })?;
        let place = Place::new(file, span.start.line(), span.start.col() + 1);
        let (node, anchor) = match event {
            Event::Scalar { value, style, anchor_id, .. } => {
                let is_quoted = !matches!(style, ScalarStyle::Plain { .. });
                let null = !is_quoted && ["", "~", "null", "Null", "NULL"].contains(&&*value);
                let content = if null { Content::Null } else { Content::Scalar(value.into_owned()) };
                (Node { place, content, is_quoted }, anchor_id)
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                if open.len() >= bounds::DEPTH {
                    return Err(place.too_deep());
                }
                open.push(Open { place, anchor: anchor_id, children: Vec::new() });
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(Open { place, anchor, children }) = open.pop() else { continue };
                let is_map = matches!(event, Event::MappingEnd { .. });
                let content = if is_map { map(children)? } else { Content::List(children) };
                (Node { place, content, is_quoted: false }, anchor)
            }
            Event::Alias { anchor_id, .. } => {
                let endless = || Error::unreadable(&place, "this alias holds itself. Write the value out.");
                let node = copy(anchors.get(&anchor_id).ok_or_else(endless)?, &place)?;
                if open.len() + height(&node) > bounds::DEPTH {
                    return Err(place.too_deep());
                }
                (node, 0)
            }
            _ => continue,
        };
        if anchor != 0 {
            anchors.insert(anchor, copy(&node, &node.place)?);
        }
        match open.last_mut() {
            Some(parent) => parent.children.push(node),
            None if matches!(node.content, Content::Null) => {}
            None => documents.push(node),
        }
    }
    Ok(documents)
}

/// Text that was pasted from a page or a chat breaks in ways that the parser's message does not name.
fn syntax_hint(text: &str) -> String {
    let has_no_break_space =
        |line: &str| line.contains(":\u{a0}") || line.trim_start_matches(' ').starts_with('\u{a0}');
    if text.trim_start().starts_with("```") {
        "Remove the code fence around it.".into()
    } else if let Some(index) = text.lines().position(has_no_break_space) {
        format!("Line {} has a no-break space: replace it with a plain one.", index + 1)
    } else {
        "Indent with spaces, and put text that holds `:` or `#` in quotes.".into()
    }
}

fn map(children: Vec<Node>) -> Result<Content, Error> {
    let mut entries = Vec::new();
    let mut merged = Vec::new();
    let mut children = children.into_iter();
    while let (Some(key), Some(value)) = (children.next(), children.next()) {
        match key.text() {
            Some("<<") => merged.extend(value.items().iter().flat_map(Node::entries).cloned()),
            Some(text) => entries.push(Entry { key: text.trim().to_owned(), place: key.place, value }),
            None => return Err(Error::unreadable(key.place, "a key must be text. Put it in quotes.")),
        }
    }
    if !merged.is_empty() {
        let mut keys: HashSet<String> = entries.iter().map(|entry| entry.key.clone()).collect();
        entries.extend(merged.into_iter().filter(|entry| keys.insert(entry.key.clone())));
    }
    Ok(Content::Map(entries))
}

fn height(node: &Node) -> usize {
    match &node.content {
        Content::List(items) => 1 + items.iter().map(height).max().unwrap_or(0),
        Content::Map(entries) => 1 + entries.iter().map(|entry| height(&entry.value)).max().unwrap_or(0),
        Content::Null | Content::Scalar(_) => 0,
    }
}
