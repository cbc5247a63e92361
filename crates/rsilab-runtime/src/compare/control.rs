//! Writes the old improver with the new one's lesser changes, so that a test against it is of the greatest alone.

use std::collections::{BTreeMap, HashSet};

use rsilab_record::{Change, Files};

use super::alignment::Alignment;
use super::outline::Statement;
use super::{bindings, operands};
use crate::syntax_tree::{Kind, Node};

/// Edits of the old files, by path and in order. None overlaps another.
pub struct Edits<'a>(BTreeMap<&'a str, Vec<Edit>>);

struct Edit {
    start: usize,
    end: usize,
    text: String,
}

impl<'a> Edits<'a> {
    pub fn of(alignment: &Alignment<'a>, change: Change, new_files: &Files) -> Self {
        let mut edits = Self(BTreeMap::new());
        let takes_text = change != Change::Text;
        for (path, old, new) in alignment.retuned() {
            if takes_text || !(old.is_text() || new.is_text()) {
                edits.add(path, old.start, old.end, format!("({})", new.value));
            }
        }
        if takes_text {
            edits.add_statements(alignment, new_files);
            edits.add_operands(alignment);
        }
        edits.0.values_mut().for_each(|edits| edits.sort_by_key(|edit| edit.start));
        edits
    }

    /// A statement is copied as it is written, so only where the old code has the same names.
    fn add_statements(&mut self, alignment: &Alignment<'a>, new_files: &Files) {
        let source = |new: &Statement<'_>| new_files[new.path][new.node.start..new.node.end].trim_end().to_owned();
        for (old, new) in alignment.reworded().filter(|(old, new)| old.holds == 0 && old.names().eq(new.names())) {
            self.add(old.path, old.node.start, old.node.end, source(new));
        }
        let [deleted, added] = alignment.unpaired();
        for (old, _) in alignment.old.iter().zip(deleted).filter(|(old, is_deleted)| *is_deleted && old.is_data()) {
            self.add(old.path, old.node.start, old.node.end, "pass".to_owned());
        }
        for (position, new) in alignment.new.iter().enumerate().filter(|(at, new)| added[*at] && new.is_data()) {
            // It goes after the last statement before it that sets the same variable.
            let sets_it = |old: &&Statement<'_>| {
                old.holds == 0 && old.place == new.place && old.names().next() == new.names().next()
            };
            let mut earlier = alignment.partners[..position].iter().rev().flatten().map(|old| &alignment.old[*old]);
            if let Some(old) = earlier.find(sets_it) {
                self.add(old.path, old.node.end, old.node.end, format!("; {}", source(new)));
            }
        }
    }

    fn add_operands(&mut self, alignment: &Alignment<'a>) {
        let [deleted, added] = alignment.unpaired();
        let [old, new] = [(&alignment.old, deleted), (&alignment.new, added)].map(|(statements, unpaired)| {
            let changed = statements.iter().zip(unpaired).filter(|(it, is_unpaired)| *is_unpaired && !it.is_data());
            changed.map(|(statement, _)| statement).collect::<Vec<_>>()
        });
        for (binding, value) in bindings::retuned(&old, &new) {
            self.add(binding.path, binding.node.start, binding.node.end, format!("({value})"));
        }
        for (operand, value) in operands::retuned(&old, &new) {
            self.add(operand.path, operand.node.start, operand.node.end, format!("({value})"));
        }
    }

    /// Of two that overlap, the first stands.
    fn add(&mut self, path: &'a str, start: usize, end: usize, text: String) {
        let edits = self.0.entry(path).or_default();
        if !edits.iter().any(|edit| edit.start < end && start < edit.end) {
            edits.push(Edit { start, end, text });
        }
    }

    pub fn applied_to(&self, old_files: &Files) -> Files {
        let mut files = old_files.clone();
        for (path, edits) in &self.0 {
            if let Some(text) = files.get_mut(*path) {
                edits.iter().rev().for_each(|edit| text.replace_range(edit.start..edit.end, &edit.text));
            }
        }
        files
    }

    /// Where a byte of an old file is after the edits.
    pub fn moved(&self, path: &str, offset: usize) -> usize {
        let earlier = self.0.get(path).into_iter().flatten().take_while(|edit| edit.end <= offset);
        earlier.fold(offset, |moved, edit| moved + edit.text.len() - (edit.end - edit.start))
    }
}

/// An improver that shows a model its own files can keep notes in comments and docstrings. They go at the end of their
/// file, as comments.
pub fn add_new_comments(control: &mut Files, new_files: &Files, new_trees: &BTreeMap<String, Node>) {
    for (path, text) in control.iter_mut() {
        let Some((new, tree)) = new_files.get(path).zip(new_trees.get(path)) else { continue };
        let known: HashSet<&str> = text.lines().map(str::trim).flat_map(|line| [line, comment(line)]).collect();
        let docstrings = tree.walk().filter(|node| node.kind == Kind::Expression).flat_map(|node| &node.children);
        let docstrings = docstrings.filter(|node| node.kind == Kind::String).filter_map(|it| new.get(it.start..it.end));
        let notes = new.lines().map(comment).chain(docstrings.flat_map(str::lines)).map(str::trim);
        let unknown = notes.filter(|note| !note.is_empty() && !known.contains(note));
        let comments: String =
            unknown.flat_map(|note| [if note.starts_with('#') { "\n" } else { "\n# " }, note]).collect();
        *text += &comments;
    }
}

/// From the first `#`, even one inside a string: a comment too many does no harm.
fn comment(line: &str) -> &str {
    line.find('#').map_or("", |start| line[start..].trim_end())
}
