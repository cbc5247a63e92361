//! Finds the row that names the columns, and refuses rows that do not fit under it.

use std::ops::Range;

use super::number::{is_missing, is_number};
use super::{Grid, Origin, Table, row_names};
use crate::Error;
use crate::wording::{count, folded};

/// How many rows may come before the data.
pub const SEARCHED: usize = 50;

#[derive(Default)]
pub struct Header<'a> {
    /// The header's row as the user gave it; 0 if the table has none.
    pub row: Option<u32>,
    /// Names that it is known to hold.
    pub expected: Vec<&'a str>,
    /// A wide table's header names candidates, which may be numbers.
    pub wide: bool,
    /// The table holds measurements, so spaces or bars may separate its cells and R may have named its rows. In a table
    /// of prose, either guess could misread it.
    pub holds_numbers: bool,
}

/// What two spellings of one column name have in common.
pub fn key(name: &str) -> String {
    folded(&name.replace('_', " "))
}

/// Whether the name is empty, or the one that pandas gives to a column without one.
pub fn is_unnamed(name: &str) -> bool {
    name.is_empty() || name.strip_prefix("Unnamed: ").is_some_and(|rest| rest.split('_').next().is_some_and(is_number))
}

pub fn find(table: &mut Table, header: &Header) -> Result<(), Error> {
    let grid = &table.grid;
    let empty = || Error::new(&table.file, "the table has no rows of data. Check that the export finished.");
    if grid.rows.is_empty() {
        return Err(empty());
    }
    let (row, names_columns) = match header.row {
        _ if table.origin == Origin::Records => (0, true),
        Some(0) => (0, false),
        Some(number) => {
            let absent = || Error::new(&table.file, format!("row {number} is empty. Give the header's row."));
            (grid.rows.iter().position(|row| row.0 == number).ok_or_else(absent)?, true)
        }
        None => search(table, header)?,
    };
    table.first = row + usize::from(names_columns);
    if table.first == grid.rows.len() {
        return Err(empty());
    }
    let width = match table.origin {
        Origin::Delimited(_) => grid.row(row).len(),
        Origin::Workbook | Origin::Records => (row..grid.rows.len()).map(|row| grid.row(row).len()).max().unwrap_or(0),
    };
    let name = |column: usize| if names_columns { grid.cell(row, column).into() } else { (column + 1).to_string() };
    table.names = (0..width).map(name).collect();
    table.header_rows = row..table.first;
    if names_columns && header.holds_numbers && row_names::are_present(table, header) {
        table.names.insert(0, String::new());
        table.has_row_names = true;
    }
    table.notes = notes(table);
    check_rows(table, extent(&table.grid, row) + usize::from(table.has_row_names))
}

/// How the top of the table was read, where that is not one row of names.
pub fn notes(table: &Table) -> Vec<String> {
    let Range { start, end } = table.header_rows;
    let number = |row: usize| table.grid.rows[row].0;
    let mut notes = Vec::new();
    if start > 0 {
        notes.push(format!("Passed over {} above row {} as a title.", count(start, "row"), number(start)));
    }
    match end - start {
        0 => notes.push(format!("The table has no header, so its columns are named 1 to {}.", table.names.len())),
        1 => {}
        _ => notes.push(format!("Read rows {} to {} as the header.", number(start), number(end - 1))),
    }
    if table.has_row_names {
        notes.push("The header is one cell short, as R writes it, so the first column holds row names.".into());
    }
    notes
}

/// The table's first row, and whether it is a header.
fn search(table: &Table, header: &Header) -> Result<(usize, bool), Error> {
    let grid = &table.grid;
    let top = 0..grid.rows.len().min(SEARCHED);
    let expected: Vec<String> = header.expected.iter().filter(|name| !is_number(name)).map(|name| key(name)).collect();
    let matches = |row: usize| {
        let keys: Vec<String> = grid.row(row).map(key).collect();
        expected.iter().filter(|name| keys.contains(name)).count()
    };
    let filled = |row: usize| grid.row(row).filter(|cell| !cell.is_empty()).count();
    let named =
        top.clone().rev().map(|row| (matches(row), row)).max_by_key(|found| found.0).filter(|found| found.0 > 0);
    if let Some((_, row)) = named {
        return Ok((row, true));
    }
    let fullest = top.clone().map(filled).max().unwrap_or(0);
    let is_full = |row: usize| if header.wide { filled(row) + 1 >= fullest } else { 2 * filled(row) > fullest };
    let row = top.clone().find(|&row| filled(row) >= fullest.min(2) && is_full(row)).unwrap_or(0);

    let holds_numbers = |column: usize| (row + 1..top.end).any(|below| is_number(grid.cell(below, column)));
    let over_numbers = grid.row(row).enumerate().filter(|(column, cell)| !cell.is_empty() && holds_numbers(*column));
    let over_numbers: Vec<&str> = over_numbers.map(|(_, cell)| cell).collect();
    let names = over_numbers.iter().filter(|cell| !is_number(cell) && !is_missing(cell)).count();
    // One word among numbers may be a result such as `trace`, in a table without a header.
    let may_be_data = !header.wide && header.holds_numbers && names == 1 && over_numbers.len() > 1;
    if over_numbers.is_empty() || names > 0 && !may_be_data {
        return Ok((row, true));
    }
    if !header.wide {
        // Some programs write 0, 1, 2 or 1, 2, 3 for want of names.
        let counts_from = |start: usize| grid.row(row).zip(start..).all(|(cell, number)| cell == number.to_string());
        if !may_be_data && !counts_from(0) && !counts_from(1) {
            return Ok((row, false));
        }
    } else if grid.cell(row, 0).is_empty() {
        return Ok((row, true));
    }
    let number = grid.rows[row].0;
    let hint = format!("Give --header-row {number} if it names the columns, and --header-row 0 if it is data.");
    Err(Error::new(format!("{}, row {number}", table.file), format!("this row of numbers may be a header. {hint}")))
}

fn extent(grid: &Grid, row: usize) -> usize {
    grid.row(row).rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
}

fn check_rows(table: &Table, needed: usize) -> Result<(), Error> {
    let grid = &table.grid;
    let width = table.names.len();
    let mut faults = Error::default();
    for row in table.rows().filter(|_| matches!(table.origin, Origin::Delimited(_))) {
        let cells = grid.row(table.first + row).len();
        let hint = match cells {
            _ if cells < needed => "Complete the row, or delete it if it is a note or a code fence.",
            _ if extent(grid, table.first + row) > width => "Put quotes around a value that holds the separator.",
            _ => continue,
        };
        faults.add(table.row_place(row), format!("the row has {} and the table {width}. {hint}", count(cells, "cell")));
    }
    faults.or(())
}
