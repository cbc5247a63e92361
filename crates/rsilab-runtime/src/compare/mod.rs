//! How an improver differs from its predecessor as text: not at all once normalised, in constants, or in logic.
//!
//! This is a review aid, not a test of equivalence. Where it errs it may call a no-op logic; the paired probe then
//! finds no difference.

mod liveness;
mod names;
mod outline;
mod prune;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use rsilab_record::{Change, Comparison, Discarded, Failure, Files, Lines, Outcome};
use similar::{Algorithm, DiffOp, capture_diff_slices};

use self::names::Unit;
use self::outline::{Constant, Naming, Statement, outline};
use crate::syntax_tree::{LineIndex, Node};

/// An improver as a language's front end reads it.
pub struct Sources<'a> {
    /// Its text files.
    pub files: Files,
    pub entry: &'a str,
    /// Of the files that parse.
    pub trees: BTreeMap<String, Node>,
    /// Other files are data.
    pub code_suffix: &'a str,
}

pub fn compare(old: &Sources<'_>, new: &Sources<'_>) -> Outcome<Comparison> {
    let (old_files, new_files, suffix) = (&old.files, &new.files, new.code_suffix);
    let ((old_unit, old_discarded), (new_unit, new_discarded)) = (normalised(old)?, normalised(new)?);
    let align = |naming| {
        let (old, new) = (outline(&old_unit, naming), outline(&new_unit, naming));
        let shapes = |statements: &[Statement<'_>]| statements.iter().map(|s| s.shape.clone()).collect::<Vec<_>>();
        let edits = capture_diff_slices(Algorithm::Patience, &shapes(&old), &shapes(&new));
        let equal = edits.iter().filter(|edit| matches!(edit, DiffOp::Equal { .. }));
        let pairs: Vec<(usize, usize)> = equal.flat_map(|edit| edit.old_range().zip(edit.new_range())).collect();
        (old, new, pairs)
    };
    // Numbered names see through renaming, but one new variable shifts all the later numbers; written names do not.
    let (numbered, written) = (align(Naming::Numbered), align(Naming::Written));
    let (old, new, pairs) = if numbered.2.len() > written.2.len() { numbered } else { written };

    let mut retuned = Vec::new();
    for (before, after) in pairs.iter().map(|&(before, after)| (&old[before], &new[after])) {
        let constants = before.constants.iter().zip(&after.constants);
        retuned.extend(constants.filter(|(a, b)| a.value != b.value).map(|(a, b)| (before.path, a, b)));
    }
    let is_text = |(_, a, b): &(&str, &Constant, &Constant)| a.value.contains('"') || b.value.contains('"');
    let is_data = |path: &&String| !path.ends_with(suffix) && !new_unit.paths.contains(path);
    let edited: Vec<(&String, &String)> = new_files
        .iter()
        .filter(|(path, text)| is_data(path) && old_files.get(*path).is_some_and(|old| old != *text))
        .collect();
    let change = if pairs.len() < old.len().max(new.len()) {
        Change::Logic
    } else if !edited.is_empty() || retuned.iter().any(is_text) {
        Change::Text
    } else if retuned.is_empty() {
        Change::Cosmetic
    } else {
        Change::Constants
    };
    let mut control = old_files.clone();
    if change == Change::Text {
        retuned.retain(|constant| !is_text(constant));
    } else {
        control.extend(edited.into_iter().map(|(path, text)| (path.clone(), text.clone())));
    }
    retuned.sort_by_key(|(_, constant, _)| Reverse(constant.start));
    for (path, before, after) in retuned {
        if let Some(text) = control.get_mut(path) {
            let breaks = "\n".repeat(text[before.start..before.end].matches('\n').count());
            text.replace_range(before.start..before.end, &format!("({}{breaks})", after.value));
        }
    }
    let old_texts: HashSet<&String> = old_files.values().collect();
    let is_new = |text: &String| !old_texts.contains(text);
    let unloaded = new_files
        .iter()
        .filter(|(path, text)| path.ends_with(suffix) && !new_unit.paths.contains(path) && is_new(text));
    Ok(Comparison {
        change,
        changed: unmatched(&new, pairs.iter().map(|pair| pair.1), new_files),
        deleted: unmatched(&old, pairs.iter().map(|pair| pair.0), old_files),
        unloaded: unloaded.map(|(path, _)| path.clone()).collect(),
        discarded: Discarded {
            requests: new_discarded.requests - old_discarded.requests,
            draws: new_discarded.draws - old_discarded.draws,
        },
        control,
    })
}

fn normalised(sources: &Sources<'_>) -> Outcome<(Unit, Discarded)> {
    let mut unit = Unit::read(sources);
    if unit.entry_point.is_empty() {
        return Err(Failure::error("the entry point cannot be found in the text"));
    }
    let drop_labels = !prune::reads_labels(unit.statements.iter().flat_map(|(_, statement)| statement.walk()));
    unit.statements.iter_mut().for_each(|(_, statement)| prune::simplify(statement, drop_labels));
    let discarded = liveness::drop_dead_code(&mut unit);
    Ok((unit, discarded))
}

fn unmatched(statements: &[Statement<'_>], matched: impl Iterator<Item = usize>, files: &Files) -> Lines {
    let mut lone = vec![true; statements.len()];
    matched.for_each(|index| lone[index] = false);
    let indices: BTreeMap<_, _> = files.iter().map(|(path, text)| (path.as_str(), LineIndex::new(text))).collect();
    let mut lines = Lines::new();
    for (index, statement) in statements.iter().enumerate().filter(|(index, _)| lone[*index]) {
        // A wholly new branch, loop or function has run only once something inside it has.
        let inside = &lone[index + 1..=index + statement.holds];
        if inside.is_empty() || inside.contains(&false) {
            lines.entry(statement.path.to_owned()).or_default().insert(indices[statement.path].line(statement.start));
        }
    }
    lines
}

#[cfg(test)]
mod tests;
