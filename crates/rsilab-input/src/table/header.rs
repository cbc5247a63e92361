//! Finds the row that names the columns, and refuses rows that do not fit under it.

use super::number::is_number;
use super::{Grid, Origin, Table};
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
}

/// What two spellings of one column name have in common.
pub fn key(name: &str) -> String {
    folded(&name.replace('_', " "))
}

/// Whether the name is empty, or the one that pandas gives to a column without one.
pub fn is_unnamed(name: &str) -> bool {
    name.is_empty() || name.strip_prefix("Unnamed: ").is_some_and(is_number)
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
    if row > 0 {
        table.notes.push(format!("Passed over {} above row {} as a title.", count(row, "row"), grid.rows[row].0));
    }
    if !names_columns {
        table.notes.push(format!("The table has no header, so its columns are named 1 to {width}."));
    }
    check_rows(table, extent(&table.grid, row))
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
    if over_numbers.is_empty() || over_numbers.iter().any(|cell| !is_number(cell) && !super::number::is_missing(cell)) {
        return Ok((row, true));
    }
    if !header.wide {
        // Some programs write 0, 1, 2 or 1, 2, 3 for want of names.
        let counts_from = |start: usize| grid.row(row).zip(start..).all(|(cell, number)| cell == number.to_string());
        if !counts_from(0) && !counts_from(1) {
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
    let last = table.rows().end - 1;
    let cells = || (0..width).map(|column| table.cell(last, column));
    let label = cells().find(|cell| !cell.is_empty()).unwrap_or("").trim_end_matches(':').to_lowercase();
    let summary = ["sum", "average", "mean"].contains(&label.as_str()) && cells().any(str::is_empty);
    if table.origin != Origin::Records && (summary || ["total", "totals", "grand total"].contains(&label.as_str())) {
        let hint = "Delete it, or move it up if it is a record.";
        faults.add(table.row_place(last), format!("the last row looks like a row of totals. {hint}"));
    }
    faults.or(())
}
