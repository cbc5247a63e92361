//! Reads values whose shape other runners choose: a name may be text or an object, a yes may be a list or a count.

use rsilab_input::document::{Content, Node};
use rsilab_input::wording::{self, is_placeholder, is_unknown, quoted};
use rsilab_record::ClaimName;

use super::Findings;

/// Keys that hold what a system or a person wrote, in which anything may look like a placeholder.
const USERS_TEXT: [&str; 14] = [
    "diff",
    "patch",
    "code",
    "log",
    "logs",
    "message",
    "reason",
    "hypothesis",
    "stdout",
    "stderr",
    "failures",
    "refused",
    "note",
    "records",
];

/// Reports a required field that is absent, empty or a placeholder, and notes one that is unknown. It gives the
/// value only if there is something to read.
pub fn required<'a>(
    parent: &'a Node,
    key: &str,
    path: &str,
    blocks: &[ClaimName],
    findings: &mut Findings,
) -> Option<&'a Node> {
    let Some(node) = parent.get(key) else {
        let keys = parent.entries().iter().filter(|entry| strsim::levenshtein(key, &wording::folded(&entry.key)) <= 3);
        match keys.take(1).next() {
            Some(typo) => {
                findings.faults.add(&typo.place, format!("unknown key {}. Did you mean `{key}`?", quoted(&typo.key)))
            }
            None => {
                findings.faults.add(&parent.place, format!("`{path}` is missing. Add it, as `unknown` if need be."))
            }
        }
        return None;
    };
    match node.text() {
        _ if node.is_blank() => {
            findings.faults.add(&node.place, format!("`{path}` is empty. Fill it in, or write `unknown`."))
        }
        Some(text) if is_placeholder(text) => placeholder(node, path, findings),
        Some(text) if is_unknown(text) => findings.unknown(path, blocks),
        _ => return Some(node),
    }
    None
}

/// Reports the placeholders anywhere below `node`, but not in users' text.
pub fn placeholders_within(node: &Node, path: &str, findings: &mut Findings) {
    let items = if let Content::List(items) = &node.content { &items[..] } else { &[] };
    let entries = node.entries().iter().filter(|entry| !USERS_TEXT.contains(&entry.key.as_str()));
    for child in items.iter().chain(entries.map(|entry| &entry.value)) {
        match child.text() {
            Some(text) if is_placeholder(text) => placeholder(child, path, findings),
            _ => placeholders_within(child, path, findings),
        }
    }
}

fn placeholder(node: &Node, path: &str, findings: &mut Findings) {
    findings.faults.add(&node.place, format!("`{path}` holds a placeholder. Write the real value, or `unknown`."));
}

/// An identifier, written as text or as an object that has one.
pub fn name(node: &Node) -> Option<&str> {
    let named = node.any_of(&["id", "ref", "name", "hash", "sha256", "version"]).unwrap_or(node);
    named.text().map(str::trim).filter(|text| !text.is_empty() && !is_unknown(text) && !is_placeholder(text))
}

/// Whether the value says that there is nothing: null, false, 0, "none" or an empty collection.
pub fn is_nothing(node: &Node) -> bool {
    match &node.content {
        Content::Null => true,
        Content::List(items) => items.iter().all(is_nothing),
        Content::Map(entries) => entries.iter().all(|entry| is_nothing(&entry.value)),
        Content::Scalar(text) => {
            let nothing = ["none", "no", "not", "false", "null", "never", "nothing", "absent"];
            node.number() == Some(0.0)
                || text.eq_ignore_ascii_case("n/a")
                || tokens(text).first().is_none_or(|first| nothing.contains(&first.as_str()))
        }
    }
}

fn tokens(text: &str) -> Vec<String> {
    text.split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

/// The words that a value affirms: its prose outside any denial, and the keys whose values are not nothing.
pub fn affirmed(node: &Node) -> Vec<String> {
    const DENIALS: [&str; 9] = ["no", "not", "none", "never", "without", "neither", "nor", "zero", "false"];
    match &node.content {
        Content::Null => Vec::new(),
        Content::List(items) => items.iter().flat_map(affirmed).collect(),
        Content::Map(entries) => {
            let held = entries.iter().filter(|entry| !is_nothing(&entry.value));
            held.flat_map(|entry| [tokens(&entry.key), affirmed(&entry.value)].concat()).collect()
        }
        Content::Scalar(text) => {
            let text = text.replace(" but ", ";");
            // A denial reaches to the end of its sentence: "no claim of recursion, ability or transfer".
            let undenied = |sentence: &str| -> Vec<String> {
                let clauses = sentence.split(',').map(tokens);
                clauses
                    .take_while(|words| !words.iter().any(|word| DENIALS.contains(&word.as_str())))
                    .flatten()
                    .collect()
            };
            text.split([';', '.', '\n', '(', ')']).flat_map(undenied).collect()
        }
    }
}

/// Whether any word starts with one of the stems.
pub fn mentions(words: &[String], stems: &[&str]) -> bool {
    words.iter().any(|word| stems.iter().any(|stem| word.starts_with(stem)))
}

/// The first key at any depth, outside users' text, that has something under it and a word from each set of stems.
pub fn flagged<'a>(node: &'a Node, stems: &[&[&str]]) -> Option<&'a Node> {
    let entries = node.entries().iter().filter(|entry| !USERS_TEXT.contains(&entry.key.as_str()));
    entries.filter(|entry| !is_nothing(&entry.value)).find_map(|entry| {
        let words = tokens(&entry.key);
        if stems.iter().all(|stems| mentions(&words, stems)) {
            Some(&entry.value)
        } else {
            flagged(&entry.value, stems)
        }
    })
}
