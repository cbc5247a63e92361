//! Tells R's row names, which have no cell in the header, from a header or rows that are faulty.

use std::collections::HashSet;

use super::header::key;
use super::number::is_number;
use super::{Header, Origin, Table};

/// Words for a wide table's rows. A header that starts with one lacks its last name, not its first.
const NAMES_OF_ROWS: [&str; 12] = [
    "benchmark",
    "case",
    "data set",
    "dataset",
    "group",
    "id",
    "instance",
    "name",
    "problem",
    "sample",
    "substrate",
    "task",
];

pub fn are_present(table: &Table, header: &Header) -> bool {
    let Origin::Delimited(separator) = table.origin else { return false };
    let last = table.names.len();
    let is_one_longer = |row: usize| table.grid.row(table.first + row).len() == last + 1;
    if !table.rows().all(is_one_longer) || table.cells(last).all(str::is_empty) {
        return false;
    }
    let is_digits = |cell: &str| cell.bytes().all(|byte| byte.is_ascii_digit());
    let counts_rows = table.cells(0).zip(1..).all(|(cell, number): (_, usize)| cell.parse() == Ok(number));
    // Decimal commas without quotes also make every row one cell longer.
    if separator == b',' && !counts_rows && table.cells(last).all(is_digits) {
        return false;
    }
    let first_name = key(&table.names[0]);
    let names_rows =
        NAMES_OF_ROWS.contains(&first_name.as_str()) || header.expected.iter().any(|name| key(name) == first_name);
    if header.wide && names_rows && !is_number(table.cell(0, 0)) && is_number(table.cell(0, 1)) {
        return false;
    }
    let mut seen = HashSet::new();
    table.cells(0).all(|cell| !cell.is_empty() && (is_digits(cell) || !is_number(cell)) && seen.insert(cell))
}
