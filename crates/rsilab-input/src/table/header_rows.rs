//! A header of several rows over a table of numbers: a row of units, or the levels that pandas and pivot tables write.
//!
//! Invariant: a row that holds an outcome joins the header only if the names above it repeat, or the user says so.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::header::{self, SEARCHED, key};
use super::number::{is_missing, is_number};
use super::{Header, Origin, Table, is_unnamed};
use crate::Error;

/// How many rows are tried on either side of the row of names.
const FURTHER_ROWS: usize = 3;
#[rustfmt::skip]
const UNITS: [&str; 26] = [
    "-", "a.u.", "c", "degc", "ev", "g", "h", "hours", "j", "k", "kg", "mg", "min", "ml", "mm", "mmol", "mol", "ms", "mv",
    "nm", "percent", "s", "seconds", "unit", "units", "v",
];

impl Table {
    /// Adds to the header the rows beside it that belong to it, and names the columns by all of them. `data_row` is the
    /// first row of data as the user gave it, and `is_marker` knows the texts that stand for an outcome.
    pub fn extend_header(
        &mut self,
        header: &Header,
        data_row: Option<u32>,
        is_marker: &dyn Fn(&str) -> bool,
    ) -> Result<(), Error> {
        if self.origin == Origin::Records {
            return Ok(());
        }
        let given = data_row.map(|number| self.row_of_data(number)).transpose()?;
        if self.header_rows.is_empty() {
            self.first = given.unwrap_or(self.first);
            return Ok(());
        }
        let mut block = Block::new(self, header);
        match given {
            Some(row) => block.rows.end = row,
            None => block.extend_down(is_marker),
        }
        block.extend_up();
        if block.rows != self.header_rows {
            (self.names, self.header_rows) = (block.names(), block.rows);
            self.first = self.header_rows.end;
            self.notes = header::notes(self);
        }
        Ok(())
    }

    fn row_of_data(&self, number: u32) -> Result<usize, Error> {
        let found = self.rows().take(SEARCHED).find(|&row| self.row_number(row) == number);
        let cause = format!("row {number} is empty, or not just below the header. Give the first row of data.");
        found.map(|row| self.first + row).ok_or_else(|| Error::new(&self.file, cause))
    }
}

/// The rows of the grid that make up the header so far.
struct Block<'a> {
    table: &'a Table,
    rows: Range<usize>,
    wide: bool,
    expected: Vec<String>,
    /// For each column, whether it mostly holds numbers.
    is_numeric: Vec<bool>,
}

impl<'a> Block<'a> {
    fn new(table: &'a Table, header: &Header) -> Self {
        let is_numeric = |column: usize| {
            let top = || table.cells(column).take(SEARCHED).filter(|cell| !is_missing(cell));
            top().any(is_number) && 2 * top().filter(|cell| is_number(cell)).count() >= top().count()
        };
        Self {
            table,
            rows: table.header_rows.clone(),
            wide: header.wide,
            expected: header.expected.iter().filter(|name| !is_number(name)).map(|name| key(name)).collect(),
            is_numeric: (0..table.names.len()).map(is_numeric).collect(),
        }
    }

    fn cell(&self, row: usize, column: usize) -> &'a str {
        let table = self.table;
        let cell = if table.header_rows.contains(&row) { &table.names[column] } else { table.grid.cell(row, column) };
        // pandas writes a level's 25 as 25.0 in text, and as 25 in a workbook.
        if is_unnamed(cell) { "" } else { cell.strip_suffix(".0").filter(|whole| is_number(whole)).unwrap_or(cell) }
    }

    fn columns(&self, numeric: bool) -> impl Iterator<Item = usize> {
        (0..self.is_numeric.len()).filter(move |&column| self.is_numeric[column] == numeric)
    }

    fn extend_down(&mut self, is_marker: &dyn Fn(&str) -> bool) {
        let end = (self.rows.end + FURTHER_ROWS).min(self.table.grid.rows.len() - 1);
        while self.rows.end < end && self.belongs(self.rows.end, is_marker) {
            self.rows.end += 1;
        }
    }

    fn belongs(&self, row: usize, is_marker: &dyn Fn(&str) -> bool) -> bool {
        let filled =
            |numeric| self.columns(numeric).map(move |column| self.cell(row, column)).filter(|cell| !cell.is_empty());
        let has_expected_name = filled(true).chain(filled(false)).any(|cell| self.expected.contains(&key(cell)));
        let lacks_names = self.wide && self.columns_without_own_name() > 1;
        if self.is_row_of_index_names(row) {
            return has_expected_name || self.wide && (self.rows.len() > 1 || self.rows.start > 0);
        }
        if filled(true).any(|cell| is_number(cell) || is_marker(cell) || cell.starts_with(['<', '>'])) {
            let is_level = has_expected_name || self.cell(row, 0).is_empty() || self.is_row_of_index_names(row + 1);
            return lacks_names && is_level;
        }
        let texts: Vec<&str> = filled(true).filter(|cell| !is_missing(cell)).collect();
        let is_rule = |cell: &str| cell.bytes().all(|byte| b"-=:".contains(&byte));
        let has_no_labels = filled(false).all(|cell| is_rule(cell) || is_unit(cell));
        // A lone dash is more often a missing outcome than the lack of a unit.
        let are_units = texts.iter().all(|cell| is_unit(cell)) && !texts.iter().all(|cell| is_rule(cell));
        !texts.is_empty() && (has_no_labels || are_units || has_expected_name || lacks_names)
    }

    /// Under its levels, pandas names the columns of the index in a row of their own.
    fn is_row_of_index_names(&self, row: usize) -> bool {
        let named = (0..self.is_numeric.len()).take_while(|&column| !self.cell(row, column).is_empty()).count();
        (1..self.is_numeric.len()).contains(&named)
            && (0..named).all(|column| !is_number(self.cell(row, column)) || !self.is_numeric[column])
            && (named..self.is_numeric.len()).all(|column| self.cell(row, column).is_empty())
            && (0..named)
                .all(|column| !self.is_numeric[column] || self.rows.len() > 1 || self.table.header_rows.contains(&row))
    }

    fn extend_up(&mut self) {
        let top = self.rows.start.saturating_sub(FURTHER_ROWS);
        let number = |row: usize| self.table.grid.rows[row].0;
        while self.rows.start > top
            && number(self.rows.start - 1) + 1 == number(self.rows.start)
            && self.is_incomplete()
        {
            self.rows.start -= 1;
        }
    }

    fn is_incomplete(&self) -> bool {
        let names: HashSet<String> = self.names().iter().map(|name| key(name)).collect();
        self.expected.iter().any(|name| !names.contains(name)) || self.wide && self.columns_without_own_name() > 1
    }

    /// How many columns of numbers have no name, or one that an earlier column has. The first may be an index.
    fn columns_without_own_name(&self) -> usize {
        let names = self.names();
        let mut seen = HashSet::from([""]);
        self.columns(true).filter(|&column| column > 0 && !seen.insert(&names[column])).count()
    }

    /// Each row's names. An empty cell above a name takes the name to its left, as a merged cell shows it.
    fn levels(&self, rows: Range<usize>) -> Vec<Vec<&'a str>> {
        let level = |row: usize| {
            let mut names: Vec<&str> = (0..self.is_numeric.len()).map(|column| self.cell(row, column)).collect();
            for column in self.columns(true).filter(|&column| column > 0 && self.is_numeric[column - 1]) {
                if names[column].is_empty() && (row + 1..rows.end).any(|below| !self.cell(below, column).is_empty()) {
                    names[column] = names[column - 1];
                }
            }
            names
        };
        rows.clone().map(level).collect()
    }

    fn names(&self) -> Vec<String> {
        let last = self.rows.end - 1;
        let index_row = Some(last).filter(|&row| self.rows.len() > 1 && self.is_row_of_index_names(row));
        let levels = self.levels(self.rows.start..index_row.unwrap_or(self.rows.end));
        let index_name = |column: usize| index_row.map(|row| self.cell(row, column)).filter(|name| !name.is_empty());
        let outcomes: Vec<usize> = self.columns(true).filter(|&column| index_name(column).is_none()).collect();
        let telling = telling_levels(&levels, &outcomes);
        let counts: Vec<HashMap<&str, usize>> = levels.iter().map(|level| counted(level)).collect();
        let name = |column: usize| {
            let cells = || levels.iter().map(|level| level[column]).filter(|cell| !cell.is_empty());
            let own = levels.iter().zip(&counts).filter(|(level, counts)| counts[level[column]] == 1);
            let mut own = own.map(|(level, _)| level[column]).filter(|cell| !cell.is_empty());
            let expected = own.clone().find(|cell| self.expected.contains(&key(cell)));
            if let Some(name) = index_name(column).or(expected) {
                return name.to_owned();
            }
            let told: Vec<&str> = telling.iter().map(|level| level[column]).filter(|cell| !cell.is_empty()).collect();
            match own.next() {
                _ if self.wide && !told.is_empty() && cells().count() > 1 => told.join("/"),
                Some(name) if cells().next() == Some(name) => name.into(),
                _ => cells().collect::<Vec<_>>().join("/"),
            }
        };
        (0..self.is_numeric.len()).map(name).collect()
    }
}

/// The levels that tell a wide table's candidates apart: the first that does so alone, or else all that vary.
fn telling_levels<'a, 'b>(levels: &'b [Vec<&'a str>], outcomes: &[usize]) -> Vec<&'b Vec<&'a str>> {
    let has_several = |column: &usize| levels.iter().filter(|level| !level[*column].is_empty()).count() > 1;
    let columns: Vec<usize> = outcomes.iter().copied().filter(has_several).collect();
    let distinct = |level: &Vec<&str>| {
        columns.iter().map(|&column| level[column]).filter(|cell| !cell.is_empty()).collect::<HashSet<_>>().len()
    };
    match levels.iter().find(|level| distinct(level) == columns.len()) {
        Some(level) => vec![level],
        None => levels.iter().filter(|level| distinct(level) > 1).collect(),
    }
}

fn counted<'a>(names: &[&'a str]) -> HashMap<&'a str, usize> {
    let mut counts = HashMap::new();
    for &name in names {
        *counts.entry(name).or_default() += 1;
    }
    counts
}

pub fn is_unit(cell: &str) -> bool {
    let is_bracketed = cell.starts_with(['(', '[']) && cell.ends_with([')', ']']);
    let has_sign = cell.contains(['%', '°', '℃']) && !cell.contains(|letter: char| letter.is_ascii_digit());
    is_bracketed || has_sign || UNITS.contains(&cell.to_lowercase().as_str())
}
