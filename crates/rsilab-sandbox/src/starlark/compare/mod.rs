//! How an improver differs from its predecessor as text: not at all once normalised, in constants, or in logic.
//!
//! This is a review aid, not a test of equivalence. Where it errs it may call a no-op logic; the paired probe then
//! finds no difference.

mod liveness;
mod names;
mod outline;
mod prune;

use std::cmp::Reverse;

use rsilab_record::{Change, Comparison, Failure, Files, Lines};
use similar::{Algorithm, DiffOp, capture_diff_slices};

use self::names::Unit;
use self::outline::{Naming, Statement, outline};
use super::tree::LineIndex;

pub fn compare(old_files: &Files, new_files: &Files) -> Result<Comparison, Failure> {
    let (old_unit, new_unit) = (normalised(old_files)?, normalised(new_files)?);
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
    let change = match (pairs.len() == old.len().max(new.len()), retuned.is_empty()) {
        (true, true) => Change::Cosmetic,
        (true, false) => Change::Constants,
        (false, _) => Change::Logic,
    };
    let mut control = old_files.clone();
    retuned.sort_by_key(|(_, constant, _)| Reverse(constant.start));
    for (path, before, after) in retuned {
        if let Some(text) = control.get_mut(path) {
            let breaks = "\n".repeat(text[before.start..before.end].matches('\n').count());
            text.replace_range(before.start..before.end, &format!("({}{breaks})", after.value));
        }
    }
    let is_new = |text: &String| !old_files.values().any(|old| old == text);
    let unloaded = new_files.iter().filter(|(path, text)| !new_unit.paths.contains(path) && is_new(text));
    Ok(Comparison {
        change,
        changed: unmatched(&new, pairs.iter().map(|pair| pair.1), new_files),
        deleted: unmatched(&old, pairs.iter().map(|pair| pair.0), old_files),
        unloaded: unloaded.map(|(path, _)| path.clone()).collect(),
        control,
    })
}

fn normalised(files: &Files) -> Result<Unit, Failure> {
    let mut unit = Unit::read(files)?;
    unit.statements.iter_mut().for_each(|(_, statement)| prune::simplify(statement));
    liveness::drop_dead_code(&mut unit);
    Ok(unit)
}

fn unmatched(statements: &[Statement<'_>], matched: impl Iterator<Item = usize>, files: &Files) -> Lines {
    let mut lone = vec![true; statements.len()];
    matched.for_each(|index| lone[index] = false);
    let indices: std::collections::BTreeMap<_, _> =
        files.iter().map(|(path, text)| (path.as_str(), LineIndex::new(text))).collect();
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
