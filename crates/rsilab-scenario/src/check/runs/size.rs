//! How many final families and lineages the records say that a study has.

use std::collections::BTreeSet;

use rsilab_input::document::Content;

use super::Run;
use super::statements::{Statement, has, has_pair, is_in, whole_number};
use crate::check::lenient::name;

const FINAL: &str = "final held heldout holdout test unseen protected";
const FAMILIES: &str = "family families group groups";
const FAMILY_LISTS: [&str; 4] = ["families", "final_families", "groups", "final_groups"];

/// The largest numbers that are stated, since a smaller one may count only a part.
#[derive(Default)]
pub struct StatedSize {
    families: Option<usize>,
    /// Runs may each be assessed on families of their own.
    family_names: BTreeSet<String>,
    pub lineages: Option<usize>,
}

impl StatedSize {
    pub fn add(&mut self, statements: &[Statement]) {
        for statement in statements.iter().filter(|statement| !statement.is_denied()) {
            self.families = self.families.max(families(statement));
            self.lineages = self.lineages.max(lineages(statement));
        }
    }

    pub fn add_assessment(&mut self, run: &Run) {
        let Some(listed) = run.root.get("independent_assessment").and_then(|node| node.any_of(&FAMILY_LISTS)) else {
            return;
        };
        match &listed.content {
            Content::List(items) => self.family_names.extend(items.iter().filter_map(name).map(str::to_owned)),
            Content::Map(entries) => self.family_names.extend(entries.iter().map(|entry| entry.key.clone())),
            _ => self.families = self.families.max(listed.text().and_then(whole_number)),
        }
    }

    pub fn families(&self) -> Option<usize> {
        self.families.max(Some(self.family_names.len()).filter(|count| *count > 0))
    }
}

fn families(statement: &Statement) -> Option<usize> {
    let words = &statement.words;
    if has(words, "dev development training regress* fail* exposed each per") {
        return None;
    }
    // A bare "one family" may be one of many.
    let is_all = has(words, FINAL) || has(words, "single only just") || statement.clause().len() == 1;
    count_of(statement, FAMILIES).filter(|count| *count > 1 || is_all)
}

fn lineages(statement: &Statement) -> Option<usize> {
    let words = &statement.words;
    let are_runs = has_pair(words, "per each", "arm") || has_pair(words, "independent", "runs");
    let nouns = if are_runs { "lineage lineages run runs seeds" } else { "lineage lineages" };
    count_of(statement, nouns).filter(|_| !has(words, "regress* fail* crash*"))
}

/// From `n_lineages: 2`, "2 lineages" or "a single held-out family".
fn count_of(statement: &Statement, nouns: &str) -> Option<usize> {
    let (key, clause) = (statement.key(), statement.clause());
    if let [number] = clause {
        // `lineage: 2` names one, and counts none.
        let is_plural = key.last().is_some_and(|noun| is_in(noun, nouns) && noun.ends_with('s'));
        let is_count = is_plural || has_pair(key, nouns, "count per");
        return whole_number(number).filter(|_| is_count);
    }
    let count = |at: usize| {
        let before = clause[..at].iter().rev().find(|word| !is_in(word, FINAL) && !is_in(word, "out independent"))?;
        if before == "single" { Some(1) } else { whole_number(before) }
    };
    (0..clause.len()).filter(|&at| is_in(&clause[at], nouns)).filter_map(count).max()
}
