//! A wide table that gives several statistics for each candidate, as in `mean/knn` and `std/knn`, or `knn` and `knn_sd`.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::{Findings, Meaning, Search, Word};
use crate::pool::load::layout::Layout;
use crate::pool::load::rulings::{column_place, drop_or_keep};

/// Counts and spreads that are too short or too common to be known words by themselves.
const NO_OUTCOMES: [&str; 10] = ["ci", "count", "cv", "err", "len", "n", "nunique", "se", "size", "var"];

/// From the likeliest to be the outcome to the least likely.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Plain,
    Centre,
    Other,
    NoOutcome,
}

/// A column's name as a candidate and a statistic.
struct Name<'a> {
    stem: &'a str,
    kind: Kind,
    /// What `drop` and `keep` call all the columns of this statistic.
    pattern: String,
}

/// Asks about each statistic that stands beside a likelier outcome for several candidates, and takes its columns out.
pub fn remove(search: &Search, layout: &mut Layout, findings: &mut Findings) {
    let table = search.labels.table;
    let names: Vec<(usize, Name)> =
        layout.outcomes.iter().flat_map(|&column| readings(&table.names[column]).map(move |it| (column, it))).collect();
    let mut likeliest = HashMap::new();
    for (column, name) in &names {
        let best = likeliest.entry(name.stem).or_insert((name.kind, *column));
        *best = (name.kind, *column).min(*best);
    }
    let mut doubtful = IndexMap::<&str, Vec<usize>>::new();
    for (column, name) in &names {
        // `pool_mean` and `pool_max` may well be two candidates, unless the words are a level of the header.
        let is_suspect = name.kind == Kind::NoOutcome || name.pattern.contains('/');
        if is_suspect && likeliest[name.stem].1 != *column && !search.rulings.keeps_column(table, *column) {
            doubtful.entry(&name.pattern).or_default().push(*column);
        }
    }
    for (pattern, columns) in doubtful.into_iter().filter(|(_, columns)| columns.len() > 1) {
        let cause = "this and the columns like it may hold a further statistic of each candidate.";
        findings.faults.add(column_place(table, columns[0]), format!("{cause} {}", drop_or_keep(pattern)));
        layout.outcomes.retain(|column| columns.binary_search(column).is_err());
    }
}

/// The name as it is, and without a statistic at either end.
fn readings(name: &str) -> impl Iterator<Item = Name<'_>> {
    let is_gap = |letter: char| !letter.is_alphanumeric();
    let first = name.split_once(is_gap).and_then(|(word, rest)| {
        let stem = rest.trim_start_matches(is_gap);
        Some(Name { stem, kind: kind(word)?, pattern: format!("{}*", name.strip_suffix(stem)?) })
    });
    let last = name.trim_end_matches(is_gap).rsplit_once(is_gap).and_then(|(rest, word)| {
        let stem = rest.trim_end();
        Some(Name { stem, kind: kind(word)?, pattern: format!("*{}", name.strip_prefix(stem)?) })
    });
    [Some(Name { stem: name, kind: Kind::Plain, pattern: String::new() }), first, last].into_iter().flatten()
}

fn kind(word: &str) -> Option<Kind> {
    if NO_OUTCOMES.iter().any(|known| known.eq_ignore_ascii_case(word)) {
        return Some(Kind::NoOutcome);
    }
    match Word::of(word)?.meaning {
        Meaning::Spread => Some(Kind::NoOutcome),
        Meaning::Centre => Some(Kind::Centre),
        Meaning::Sum | Meaning::Least | Meaning::Most => Some(Kind::Other),
        Meaning::Total | Meaning::All | Meaning::Other => None,
    }
}
