//! Summaries in a long table. Such a row leaves some labels open, by a word such as `Total` or by an empty cell, and
//! summarises the rows that share its other labels, or else the rows next to it.

use std::collections::HashMap;

use indexmap::IndexMap;
use rsilab_input::table::number;
use rsilab_input::wording::count;

use super::arithmetic::{Figure, Fit, Parts};
use super::{Findings, Label, Meaning, Search, Verdict, Word, likely_positions};
use crate::pool::load::layout::Layout;

/// Each kind of row costs a pass over the table, and a table of optional settings has many kinds with empty cells.
const KINDS_WITHOUT_A_WORD: usize = 32;

/// What the rows of one kind of summary have in common.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Kind {
    /// The first word such as `Total`, with its column.
    word: Option<(usize, Word)>,
    /// The group and candidate columns that are empty or hold such a word.
    open: Vec<usize>,
}

struct Rows<'a> {
    search: &'a Search<'a>,
    layout: &'a Layout,
    keys: Vec<usize>,
    /// The rows that a summary may be of, in order.
    plain: Vec<usize>,
}

pub fn remove(search: &Search, layout: &Layout, rows: &mut Vec<usize>, findings: &mut Findings) {
    let table = search.labels.table;
    let mut all = Rows { search, layout, keys: layout.keys(), plain: rows.clone() };
    let mut kinds = all.kinds();
    // A subtotal is no part of a total, so it must be found first.
    kinds.sort_by_key(|kind, _| kind.open.len());
    let (worded, empty): (Vec<_>, Vec<_>) = kinds.into_iter().partition(|(kind, _)| kind.word.is_some());
    let mut worded_rows: Vec<usize> = worded.iter().flat_map(|(_, members)| members).copied().collect();
    worded_rows.sort_unstable();
    without(&mut all.plain, &worded_rows);

    let mut report = |verdict: Verdict, members: &[usize], column: usize, name: &str| {
        let first = table.row_number(members[0]);
        let what = match members.len() {
            1 => format!("row {first}"),
            several => format!("row {first} and {}", count(several - 1, "like row")),
        };
        findings.add(verdict, table.place(members[0], column), &what, name);
        if verdict != Verdict::Data {
            without(rows, members);
        }
    };
    let mut probes = Vec::new();
    for (kind, members) in &empty[empty.len().saturating_sub(KINDS_WITHOUT_A_WORD)..] {
        let verdict = all.verdict(Label::Empty, members, &kind.open);
        report(verdict, members, kind.open[0], &format!("{}=", table.label(kind.open[0])));
        match verdict {
            Verdict::Data => probes.push((members[members.len() - 1], &kind.open[..])),
            _ => without(&mut all.plain, members),
        }
    }
    for (kind, members) in &worded {
        let Some((column, word)) = kind.word else { continue };
        // Rows of `sd` beside rows of `mean` would be taken for repeats.
        let is_centre = |(other, word): (usize, Word)| other == column && word.meaning == Meaning::Centre;
        let is_beside_means =
            word.meaning == Meaning::Spread && worded.iter().filter_map(|(kind, _)| kind.word).any(is_centre);
        let label = Label::Word { word, stands_apart: is_beside_means || all.stands_apart(kind, members[0]) };
        let name = word.pattern(search.labels.get(members[0], column));
        report(all.verdict(label, members, &kind.open), members, column, &name);
    }
    probes.extend(all.plain.first().into_iter().chain(all.plain.last()).map(|&row| (row, &[][..])));
    for (probe, empty) in probes {
        for (column, open) in all.ways_to_open(probe, empty) {
            if let Some((verdict, members)) = all.unlabelled(probe, column, &open) {
                report(verdict, &members, column, search.labels.get(members[0], column));
                without(&mut all.plain, &members);
            }
        }
    }
}

/// Both are in order.
fn without(rows: &mut Vec<usize>, removed: &[usize]) {
    if !removed.is_empty() {
        rows.retain(|row| removed.binary_search(row).is_err());
    }
}

impl<'a> Rows<'a> {
    fn cell(&self, row: usize, column: usize) -> &'a str {
        self.search.labels.get(row, column)
    }

    fn figure(&self, row: usize) -> Option<Figure> {
        self.search.figure(row, self.layout.outcomes[0])
    }

    fn parts(&self, rows: &[usize]) -> Option<Parts> {
        Parts::of(rows.iter().filter_map(|&row| self.figure(row)))
    }

    /// The rows with a word such as `Total` or an empty label, by kind.
    fn kinds(&self) -> IndexMap<Kind, Vec<usize>> {
        let rulings = self.search.rulings;
        let width = self.search.labels.table.names.len();
        // In another column, such as that of the replicate's number, `mean` marks a row just as well.
        let others = (0..width).filter(|column| !self.keys.contains(column) && !self.layout.outcomes.contains(column));
        let columns: Vec<usize> = self.keys.iter().copied().chain(others).collect();
        let mut above: Vec<(&str, Option<Word>)> = vec![("", None); width];
        let mut kinds = IndexMap::<Kind, Vec<usize>>::new();
        for &row in &self.plain {
            let mut kind = Kind { word: None, open: Vec::new() };
            for (position, &column) in columns.iter().enumerate() {
                let cell = self.cell(row, column);
                if cell != above[column].0 {
                    above[column] = (cell, Word::of(cell));
                }
                let is_key = position < self.keys.len();
                let word = above[column].1.filter(|word| is_key || word.is_whole());
                if (word.is_some() || cell.is_empty()) && !rulings.has_cell(column, cell) {
                    kind.word = kind.word.or(word.map(|word| (column, word)));
                    kind.open.extend(is_key.then_some(column));
                }
            }
            if kind.word.is_some() || !kind.open.is_empty() {
                kinds.entry(kind).or_default().push(row);
            }
        }
        // A word that most rows have, as in `max_depth=3` or a column of metrics, is how the table names things.
        let mut counts = HashMap::<(usize, Word), usize>::new();
        for (word, members) in kinds.iter().filter_map(|(kind, members)| Some((kind.word?, members))) {
            *counts.entry(word).or_default() += members.len();
        }
        kinds.retain(|kind, _| kind.word.is_none_or(|word| 2 * counts[&word] <= self.plain.len()));
        kinds
    }

    /// Whether the word is in place of a group, or the row has no other label of a candidate.
    fn stands_apart(&self, kind: &Kind, row: usize) -> bool {
        let mut candidates = self.layout.candidate.iter().map(|(_, column)| column);
        kind.word.is_some_and(|(column, _)| self.layout.group.contains(&column))
            || candidates.clone().all(|column| kind.open.contains(column))
                && candidates.any(|&column| self.cell(row, column).is_empty())
    }

    fn verdict(&self, label: Label, members: &[usize], open: &[usize]) -> Verdict {
        let shared = self.shared(open);
        let opens_group = self.layout.group.iter().any(|column| open.contains(column));
        let within_family = self.layout.family.filter(|_| opens_group).map(|family| [&shared[..], &[family]].concat());
        let by_labels = [Some(shared), within_family].into_iter().flatten();
        // Rows next to each other mean something only where the labels say little.
        let says_little = self.layout.candidate.iter().all(|(_, column)| open.contains(column));
        let by_position = [true, false].into_iter().filter(|_| says_little);
        let fits = by_labels.map(|shared| self.fit_by_labels(label, members, &shared));
        label.strongest(fits.chain(by_position.map(|looks_up| self.fit_by_position(label, members, looks_up)))).0
    }

    fn shared(&self, open: &[usize]) -> Vec<usize> {
        self.keys.iter().copied().filter(|column| !open.contains(column)).collect()
    }

    /// Against the rows that have each member's labels in the `shared` columns.
    fn fit_by_labels(&self, label: Label, members: &[usize], shared: &[usize]) -> Fit {
        let key = |row: usize| self.search.labels.key(row, shared);
        let mut slices: HashMap<u64, Vec<usize>> = members.iter().map(|&row| (key(row), Vec::new())).collect();
        for &row in self.plain.iter().filter(|row| members.binary_search(row).is_err()) {
            if let Some(slice) = slices.get_mut(&key(row)) {
                slice.push(row);
            }
        }
        let mut parts = HashMap::new();
        let mut fit = label.new_fit();
        for &row in members {
            let parts = parts.entry(key(row)).or_insert_with_key(|key| self.parts(&slices[key]));
            if let Some((figure, parts)) = self.figure(row).zip(parts.as_ref()) {
                fit.add(figure, parts);
            }
            if fit.is_refuted() {
                break;
            }
        }
        fit
    }

    /// Against the rows between each member and the previous one, or the next.
    fn fit_by_position(&self, label: Label, members: &[usize], looks_up: bool) -> Fit {
        let mut fit = label.new_fit();
        for (index, &row) in members.iter().enumerate() {
            let (from, to) = match looks_up {
                true => (index.checked_sub(1).map_or(0, |previous| members[previous] + 1), row),
                false => (row + 1, members.get(index + 1).copied().unwrap_or(usize::MAX)),
            };
            let position = |bound: usize| self.plain.partition_point(|&other| other < bound);
            if let Some((figure, parts)) = self.figure(row).zip(self.parts(&self.plain[position(from)..position(to)])) {
                fit.add(figure, &parts);
            }
            if fit.is_refuted() {
                break;
            }
        }
        fit
    }

    /// The columns in which `probe` may have an unknown word for a total, each with all that it would then leave open.
    fn ways_to_open(&self, probe: usize, empty: &[usize]) -> Vec<(usize, Vec<usize>)> {
        let named = self.keys.iter().copied().filter(|column| !empty.contains(column));
        let mut ways: Vec<_> = named.map(|column| (column, [empty, &[column]].concat())).collect();
        let candidates = self.layout.candidate.iter().map(|(_, column)| *column).collect();
        for open in [candidates, self.keys.clone()].into_iter().filter(|open| empty.is_empty() && open.len() > 1) {
            // As in a row that has a dash for each of them.
            let is_same = |row: usize, column: usize| self.cell(row, column) == self.cell(probe, column);
            let go_together = |&row: &usize| !is_same(row, open[0]) || open.iter().all(|&column| is_same(row, column));
            if self.plain.iter().all(go_together) {
                ways.push((open[0], open));
            }
        }
        ways
    }

    /// A name in `column` whose rows are summaries. The rows that share the other labels of `probe` show which to try.
    fn unlabelled(&self, probe: usize, column: usize, open: &[usize]) -> Option<(Verdict, Vec<usize>)> {
        let shared = self.shared(open);
        let shares = |row: &usize| shared.iter().all(|&column| self.cell(*row, column) == self.cell(probe, column));
        let slice = self.plain.iter().copied().filter(shares).filter_map(|row| Some((row, self.figure(row)?)));
        let slice: Vec<(usize, Figure)> = slice.collect();
        let values: Vec<f64> = slice.iter().map(|(_, figure)| figure.value).collect();
        let label = Label::Name { among: slice.len() };
        likely_positions(&values).into_iter().find_map(|position| {
            let (row, figure) = slice[position];
            let name = self.cell(row, column);
            if name.is_empty() || number::is_number(name) || self.search.rulings.has_cell(column, name) {
                return None;
            }
            let others = slice.iter().filter(|(other, _)| *other != row).map(|(_, figure)| *figure);
            let mut first = label.new_fit();
            first.add(figure, &Parts::of(others)?);
            first.best(true)?;
            let members: Vec<usize> =
                self.plain.iter().copied().filter(|&row| self.cell(row, column) == name).collect();
            let verdict = label.verdict(&self.fit_by_labels(label, &members, &shared));
            (verdict != Verdict::Data).then_some((verdict, members))
        })
    }
}
