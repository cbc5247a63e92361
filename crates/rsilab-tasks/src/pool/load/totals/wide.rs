//! Summaries in a wide table. Rows and columns are searched alike, as lines whose cells each lie in a slice across them.

use std::collections::HashMap;
use std::ops::Range;

use rsilab_input::table::is_unnamed;

use super::arithmetic::{Figure, Fit, Parts};
use super::{AT_EACH_END, Findings, Label, Search, Verdict, Word, likely_positions};
use crate::pool::load::layout::Layout;
use crate::pool::load::rulings::{column_name, column_place};

/// A summary of all that comes before it is looked for this far from the end, which bounds the cost.
const LAST_LINES: usize = 4 * AT_EACH_END;

pub fn remove(search: &Search, layout: &mut Layout, rows: &mut Vec<usize>, findings: &mut Findings) {
    let (labels, table) = (search.labels, search.labels.table);
    let group_word = |row: usize| {
        let cells = layout.group.iter().map(|&column| (column, labels.get(row, column)));
        cells
            .filter(|(column, cell)| !search.rulings.has_cell(*column, cell))
            .find_map(|(_, cell)| Some((Word::of(cell)?, cell)))
    };
    let mut row_words: Vec<Option<Word>> = rows.iter().map(|&row| group_word(row).map(|(word, _)| word)).collect();
    let names = layout.group[layout.group.len() - 1];
    let row_name = |line: usize| labels.get(rows[line], names);
    add_last_words(&mut row_words, &row_name, &|line| search.rulings.has_cell(names, row_name(line)));

    let columns = layout.outcomes.clone();
    let is_kept = |line: usize| search.rulings.keeps_column(table, columns[line]);
    let mut words: Vec<_> =
        (0..columns.len()).map(|line| Word::of(&table.names[columns[line]]).filter(|_| !is_kept(line))).collect();
    forget_common_words(&mut words);
    add_last_words(&mut words, &|line| &table.names[columns[line]], &is_kept);
    let last_name = words.iter().rposition(Option::is_none).unwrap_or(columns.len());
    let label = |line: usize| match words[line] {
        Some(word) => Some(Label::Word { word, stands_apart: line > last_name }),
        None => is_unnamed(&table.names[columns[line]]).then_some(Label::Empty),
    };
    // Where a row of totals crosses a column of means, the cell may be either.
    let plain: Vec<usize> = rows
        .iter()
        .zip(&row_words)
        .filter(|(_, word)| !word.is_some_and(Word::is_whole))
        .map(|(row, _)| *row)
        .collect();
    let figure = |line: usize, slice: usize| search.figure(plain[slice], columns[line]);
    let verdicts = Lines::new((0..columns.len()).map(label).collect(), plain.len(), &figure).verdicts();
    let mut summaries = Vec::new();
    for (line, verdict) in verdicts.into_iter().filter(|(line, _)| !is_kept(*line)) {
        let column = columns[line];
        findings.add(
            verdict,
            column_place(table, column),
            &format!("column {}", column + 1),
            &column_name(table, column),
        );
        summaries.push(column);
    }
    layout.outcomes.retain(|column| summaries.binary_search(column).is_err());

    let mut words = row_words;
    forget_common_words(&mut words);
    let row_labels = words.into_iter().map(|word| word.map(|word| Label::Word { word, stands_apart: true }));
    let figure = |line: usize, slice: usize| search.figure(rows[line], layout.outcomes[slice]);
    let mut summaries = Vec::new();
    let lines = Lines::new(row_labels.collect(), layout.outcomes.len(), &figure);
    let is_header = lines.starts_with_other_quantity();
    let mut verdicts = lines.verdicts();
    if is_header && verdicts.first().is_none_or(|(line, _)| *line > 0) {
        verdicts.insert(0, (0, Verdict::Doubtful(None)));
    }
    for (line, verdict) in verdicts {
        let (row, column) = (rows[line], names);
        let name = group_word(row).map_or(labels.get(row, column), |(_, cell)| cell);
        if !search.rulings.has_cell(column, name) {
            findings.add(verdict, table.row_place(row), &format!("row {}", table.row_number(row)), name);
            summaries.push(row);
        }
    }
    rows.retain(|row| summaries.binary_search(row).is_err());
}

/// Marks names such as `n` and `Range` in the run of summaries that ends the table.
fn add_last_words<'a>(words: &mut [Option<Word>], name: &dyn Fn(usize) -> &'a str, is_kept: &dyn Fn(usize) -> bool) {
    // Among letters, elements or country codes, `N` and `SE` are more of the same.
    let is_code = |line: usize| name(line).len() <= 2 && name(line).bytes().all(|byte| byte.is_ascii_alphabetic());
    let has_codes = 2 * (0..words.len()).filter(|&line| is_code(line)).count() > words.len();
    for (line, word) in words.iter_mut().enumerate().rev() {
        *word = Word::of_last(name(line)).filter(|_| !(is_kept(line) || has_codes && is_code(line))).or(*word);
        if word.is_none() {
            break;
        }
    }
}

/// A word that is part of most labels, as in `max_depth=3`, is how the table names things.
fn forget_common_words(words: &mut [Option<Word>]) {
    if 2 * words.iter().flatten().filter(|word| !word.is_whole()).count() > words.len() {
        words.iter_mut().for_each(|word| *word = word.filter(|word| word.is_whole()));
    }
}

struct Lines<'a> {
    /// `None` for an ordinary name.
    labels: Vec<Option<Label>>,
    /// The lines with ordinary names, which are what a summary is of.
    named: Vec<usize>,
    slices: usize,
    figure: &'a dyn Fn(usize, usize) -> Option<Figure>,
    /// By a range of `named` and a slice, since summaries that stand together share their parts.
    parts: HashMap<(Range<usize>, usize), Option<Parts>>,
}

impl<'a> Lines<'a> {
    fn new(labels: Vec<Option<Label>>, slices: usize, figure: &'a dyn Fn(usize, usize) -> Option<Figure>) -> Self {
        let named = (0..labels.len()).filter(|&line| labels[line].is_none()).collect();
        Self { labels, named, slices, figure, parts: HashMap::new() }
    }

    /// Whether the first line has whole numbers far above the fractions in all others, as a row of years or sizes has.
    fn starts_with_other_quantity(&self) -> bool {
        let stands_out = |slice: usize| {
            let others = || self.named.iter().skip(1).filter_map(|&line| (self.figure)(line, slice));
            let first = (self.figure)(0, slice).map(|first| first.value).filter(|first| first.fract() == 0.0);
            first.is_some_and(|first| others().all(|other| 2.0 * other.value.abs() <= first))
                && others().any(|other| other.value.fract() != 0.0)
        };
        self.named.len().min(self.slices) >= AT_EACH_END && (0..self.slices).all(stands_out)
    }

    /// The lines that are not data, in order.
    fn verdicts(mut self) -> Vec<(usize, Verdict)> {
        let labelled: Vec<(usize, Label)> =
            self.labels.iter().enumerate().filter_map(|(line, label)| Some((line, (*label)?))).collect();
        let all = self.named.len();
        // For each of them, how many ordinary lines come before it.
        let mut breaks: Vec<usize> =
            labelled.iter().map(|(line, _)| self.named.partition_point(|named| named < line)).collect();
        let positions = breaks.clone();
        breaks.dedup();
        let mut verdicts = Vec::new();
        let mut end_of_data = all;
        for (&(line, label), before) in labelled.iter().zip(positions) {
            let index = breaks.partition_point(|&other| other < before);
            let run_before = index.checked_sub(1).map_or(0, |previous| breaks[previous])..before;
            let run_after = before..breaks.get(index + 1).copied().unwrap_or(all);
            let mut ranges = vec![run_before, 0..all, run_after];
            ranges.extend((all - before <= LAST_LINES).then_some(0..before));
            let (verdict, best) = label.strongest(ranges.iter().map(|range| self.fit(line, label, range)));
            if matches!(verdict, Verdict::Summary(_)) {
                end_of_data = if ranges[best] == (0..before) { end_of_data.min(before) } else { all };
            }
            verdicts.push((line, verdict));
        }
        // What follows the summary of a whole table, such as its quartiles, is seldom more data.
        if all - end_of_data < end_of_data.min(AT_EACH_END + 1) {
            verdicts.extend(self.named.drain(end_of_data..).map(|line| (line, Verdict::Doubtful(None))));
        }
        verdicts.extend(self.unlabelled());
        verdicts.retain(|(_, verdict)| *verdict != Verdict::Data);
        verdicts.sort_by_key(|(line, _)| *line);
        verdicts
    }

    fn fit(&mut self, line: usize, label: Label, range: &Range<usize>) -> Fit {
        let mut fit = label.new_fit();
        for slice in 0..self.slices {
            let Some(figure) = (self.figure)(line, slice) else { continue };
            let read = || Parts::of(self.named[range.clone()].iter().filter_map(|&part| (self.figure)(part, slice)));
            if let Some(parts) = self.parts.entry((range.clone(), slice)).or_insert_with(read) {
                fit.add(figure, parts);
            }
            if fit.is_refuted() {
                break;
            }
        }
        fit
    }

    /// Lines with ordinary names that summarise all the others, or most and on one side.
    fn unlabelled(&self) -> Vec<(usize, Verdict)> {
        let all = self.named.len();
        let in_first_slice = |&line: &usize| (self.figure)(line, 0).map_or(0.0, |figure| figure.value);
        let values: Vec<f64> = self.named.iter().filter(|_| self.slices > 0).map(in_first_slice).collect();
        let label = Label::Name { among: all };
        let verdict = |position: usize| {
            let line = self.named[position];
            let fit = |range: Range<usize>| {
                let mut fit = label.new_fit();
                for slice in 0..self.slices {
                    let Some(figure) = (self.figure)(line, slice) else { continue };
                    let others = self.named[range.clone()].iter().filter(|&&other| other != line);
                    Parts::of(others.filter_map(|&other| (self.figure)(other, slice)))
                        .inspect(|parts| fit.add(figure, parts));
                    if fit.is_refuted() {
                        break;
                    }
                }
                fit
            };
            let ranges = [0..all, 0..position, position + 1..all].into_iter().filter(|range| 2 * range.len() > all);
            (line, label.strongest(ranges.map(fit)).0)
        };
        likely_positions(&values).into_iter().map(verdict).collect()
    }
}
