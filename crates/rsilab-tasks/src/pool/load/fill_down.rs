//! Labels that stand only on the first of their rows, as people type them and as pandas and pivot tables print them.
//!
//! An empty label may also be a control or a level of its own, so one is filled in unasked only where the table then has
//! each cell once.

use std::collections::HashSet;

use rsilab_input::Error;
use rsilab_input::table::Table;
use rsilab_input::wording::{quoted, some_of};

use super::labels::{Labels, key};
use super::layout::Layout;
use super::rulings::{Rulings, shell_word};
use super::totals::Word;

/// `named` are the columns that the user wants filled. Gives all that were.
pub fn apply(
    labels: &mut Labels,
    layout: &Layout,
    named: &[String],
    rulings: &Rulings,
    notes: &mut Vec<String>,
) -> Result<Vec<usize>, Error> {
    let table = labels.table;
    let given = &named.iter().map(|name| label_column(table, layout, name)).collect::<Result<Vec<_>, _>>()?[..];
    let has_empty = |column: &usize| table.rows().any(|row| labels.get(row, *column).is_empty());
    let is_open = |column: &usize| !given.contains(column) && !rulings.has_cell(*column, "");
    let open: Vec<usize> = layout.all_labels().into_iter().filter(has_empty).filter(is_open).collect();
    let mut filled = given.to_vec();
    if !open.is_empty() {
        filled = Survey::new(labels, layout).columns_to_fill(given, &open)?;
    }
    let keys = layout.keys();
    let cells = Filling::of(labels, &keys, &filled).empty_cells();
    for &(row, column) in &cells {
        labels.repeat_above(row, column);
    }
    for column in open.iter().filter(|column| !keys.contains(column) && !filled.contains(column)) {
        fill_within_groups(labels, layout, *column);
    }
    if !cells.is_empty() {
        let names = some_of(filled.iter().map(|&column| table.label(column)), 8);
        notes.push(format!("An empty cell under {names} repeats the one above."));
    }
    Ok(filled)
}

fn label_column(table: &Table, layout: &Layout, name: &str) -> Result<usize, Error> {
    let cause =
        format!("{} is not a group, family, feature or candidate column, so it cannot be filled down.", quoted(name));
    Some(table.column(name)?)
        .filter(|column| layout.all_labels().contains(column))
        .ok_or_else(|| Error::new(&table.file, cause))
}

/// A family or a feature is the same throughout a group, so on the group's first row it is enough.
fn fill_within_groups(labels: &mut Labels, layout: &Layout, column: usize) {
    for row in labels.table.rows().skip(1) {
        let is_same_group = layout.group.iter().all(|&group| labels.get(row, group) == labels.get(row - 1, group));
        if is_same_group && labels.get(row, column).is_empty() && !labels.get(row - 1, column).is_empty() {
            labels.repeat_above(row, column);
        }
    }
}

/// The table as it would be with some columns filled.
struct Filling<'a> {
    labels: &'a Labels<'a>,
    /// The group and candidate columns.
    keys: &'a [usize],
    columns: Vec<usize>,
}

impl<'a> Filling<'a> {
    fn of(labels: &'a Labels<'a>, keys: &'a [usize], columns: &[usize]) -> Self {
        Self { labels, keys, columns: columns.to_vec() }
    }

    /// A new label starts afresh for the filled columns to its right, except for a family, which spans groups.
    fn repeats_above(&self, row: usize, column: usize) -> bool {
        let is_named = |other: &usize| !self.labels.get(row, *other).is_empty();
        let starts_afresh = |outer: &usize| *outer < column && self.keys.contains(outer) && is_named(outer);
        self.columns.contains(&column)
            && !is_named(&column)
            && !(self.keys.contains(&column) && self.columns.iter().any(starts_afresh))
    }

    fn empty_cells(&self) -> Vec<(usize, usize)> {
        let cells = self.labels.table.rows().flat_map(|row| self.columns.iter().map(move |&column| (row, column)));
        cells.filter(|&(row, column)| self.repeats_above(row, column)).collect()
    }

    /// For each row, a key for its group and candidate.
    fn row_keys(&self) -> Vec<u64> {
        let mut current = vec![""; self.keys.len()];
        let of_row = |row: usize| {
            for (text, &column) in current.iter_mut().zip(self.keys) {
                if !self.repeats_above(row, column) {
                    *text = self.labels.get(row, column);
                }
            }
            key(current.iter().copied())
        };
        self.labels.table.rows().map(of_row).collect()
    }
}

struct Survey<'a> {
    labels: &'a Labels<'a>,
    layout: &'a Layout,
    keys: Vec<usize>,
    /// Without those that may be totals, whose empty cells mean something else.
    rows: Vec<usize>,
}

impl<'a> Survey<'a> {
    fn new(labels: &'a Labels<'a>, layout: &'a Layout) -> Self {
        let columns = layout.all_labels();
        let may_be_total = |row: usize| {
            let cells = || columns.iter().map(|&column| labels.get(row, column));
            let lacks_candidate = || {
                let mut cells = layout.candidate.iter().map(|(_, column)| labels.get(row, *column));
                cells.clone().any(str::is_empty) && cells.all(|cell| cell.is_empty() || Word::of(cell).is_some())
            };
            cells().any(str::is_empty) && cells().filter_map(Word::of).any(|word| word.is_total() || lacks_candidate())
        };
        Self {
            labels,
            layout,
            keys: layout.keys(),
            rows: labels.table.rows().filter(|&row| !may_be_total(row)).collect(),
        }
    }

    fn columns_to_fill(&self, given: &[usize], open: &[usize]) -> Result<Vec<usize>, Error> {
        let sparse = open.iter().copied().filter(|&column| self.names_first_rows(column));
        let (keys, descriptions): (Vec<usize>, Vec<usize>) = sparse.partition(|column| self.keys.contains(column));
        let (groups, candidates): (Vec<usize>, Vec<usize>) =
            keys.iter().partition(|key| self.layout.group.contains(key));

        let mut filled = [given, &groups].concat();
        let with_candidates = [&filled[..], &candidates].concat();
        if !keys.is_empty() && self.has_repeats(&filled) {
            if self.has_repeats(&with_candidates) {
                return Err(self.ask(&keys));
            }
            filled = with_candidates;
        }
        for &column in open.iter().filter(|column| self.layout.group.contains(column) && !filled.contains(column)) {
            let is_mostly_empty = 2 * self.cells(column).filter(|cell| cell.is_empty()).count() > self.rows.len();
            if is_mostly_empty && self.names_once(column) || self.completes_groups(&filled, column) {
                return Err(self.ask(&[column]));
            }
        }
        for column in descriptions.into_iter().filter(|&column| self.starts_group_empty(column)) {
            // Families of one group each would say nothing.
            if self.layout.family != Some(column) || !self.names_once(column) {
                return Err(self.ask(&[column]));
            }
            filled.push(column);
        }
        filled.sort_unstable();
        Ok(filled)
    }

    fn cells(&self, column: usize) -> impl Iterator<Item = &'a str> + Clone {
        self.rows.iter().map(move |&row| self.labels.get(row, column))
    }

    /// Whether the column starts with a label, has several, and most stand above an empty cell.
    fn names_first_rows(&self, column: usize) -> bool {
        let named = self.cells(column).filter(|cell| !cell.is_empty());
        let pairs = self.cells(column).zip(self.cells(column).skip(1));
        let above_empty = pairs.filter(|(above, cell)| !above.is_empty() && cell.is_empty()).count();
        let first = self.cells(column).next().unwrap_or("");
        let is_enough = self.layout.group.contains(&column) || named.clone().any(|cell| cell != first);
        !first.is_empty() && is_enough && 2 * above_empty > named.count()
    }

    fn names_once(&self, column: usize) -> bool {
        let mut seen = HashSet::new();
        self.cells(column).all(|cell| cell.is_empty() || seen.insert(cell))
    }

    /// Whether the column is empty on some row that names another group than the last one.
    fn starts_group_empty(&self, column: usize) -> bool {
        let mut current = vec![""; self.layout.group.len()];
        self.rows.iter().any(|&row| {
            let mut is_new = false;
            for (name, &group) in current.iter_mut().zip(&self.layout.group) {
                let cell = self.labels.get(row, group);
                if !cell.is_empty() && cell != *name {
                    (*name, is_new) = (cell, true);
                }
            }
            is_new && self.labels.get(row, column).is_empty()
        })
    }

    /// Whether, with these columns filled, a row with an empty label has the group and candidate of another row.
    fn has_repeats(&self, filled: &[usize]) -> bool {
        let keys = Filling::of(self.labels, &self.keys, filled).row_keys();
        let has_empty = |row: &usize| self.keys.iter().any(|&column| self.labels.get(*row, column).is_empty());
        let (sparse, full): (Vec<usize>, Vec<usize>) = self.rows.iter().copied().partition(has_empty);
        let mut seen: HashSet<u64> = full.into_iter().map(|row| keys[row]).collect();
        sparse.into_iter().any(|row| !seen.insert(keys[row]))
    }

    /// Whether most rows without a group hold a candidate that the group above lacks and another has.
    fn completes_groups(&self, filled: &[usize], column: usize) -> bool {
        let keys = Filling::of(self.labels, &self.keys, &[filled, &[column]].concat()).row_keys();
        let candidate: Vec<usize> = self.layout.candidate.iter().map(|(_, column)| *column).collect();
        let (empty, named): (Vec<usize>, Vec<usize>) =
            self.rows.iter().partition(|&&row| self.labels.get(row, column).is_empty());
        let cells: HashSet<u64> = named.iter().map(|&row| keys[row]).collect();
        let offered: HashSet<u64> = named.iter().map(|&row| self.labels.key(row, &candidate)).collect();
        let completes = |&&row: &&usize| {
            named.first().is_some_and(|&first| first < row)
                && !cells.contains(&keys[row])
                && offered.contains(&self.labels.key(row, &candidate))
        };
        2 * empty.iter().filter(completes).count() > empty.len()
    }

    fn ask(&self, columns: &[usize]) -> Error {
        let table = self.labels.table;
        let mut faults = Error::default();
        for &column in columns {
            let row = self.rows[self.cells(column).position(str::is_empty).unwrap_or(0)];
            let name = table.label(column);
            let meaning = if self.layout.group.contains(&column) { "such rows are controls" } else { "it is empty" };
            let cause = format!(
                "this empty cell may stand for the one above. Give --fill-down {} if so, or --keep {} if {meaning} \
                 (`fill_down` and `keep` in a scenario).",
                shell_word(&name),
                shell_word(&format!("{name}="))
            );
            faults.add(table.place(row, column), cause);
        }
        faults
    }
}
