//! The labels of a pool's rows as they are meant: R's `NA` is empty, and a merged cell stands in each of its rows.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use rsilab_input::Error;
use rsilab_input::table::Table;
use rsilab_input::wording::{count, quoted};

use super::column::label;
use super::layout::Layout;
use super::rulings::{Rulings, drop_or_keep};

/// What programs write for an empty label. Letter case counts, since `Na` is a metal.
const GAPS: [&str; 9] = ["NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "(blank)"];
const EMPTY: u32 = u32::MAX;

pub struct Labels<'a> {
    pub table: &'a Table,
    /// For each column, the row that each cell takes its text from. It is empty while the column is as written.
    sources: Vec<Vec<u32>>,
}

impl<'a> Labels<'a> {
    pub fn read(table: &'a Table, layout: &Layout, rulings: &Rulings, notes: &mut Vec<String>) -> Result<Self, Error> {
        let mut labels = Self { table, sources: vec![Vec::new(); table.names.len()] };
        for column in layout.all_labels() {
            if layout.group.contains(&column) {
                refuse_doubtful_gap(table, column, rulings)?;
            }
            // A column that has empty cells as well means something else by `NA`.
            let has_gaps = layout.group.contains(&column) || !table.cells(column).any(str::is_empty);
            let mut gaps = Vec::new();
            for row in table.rows() {
                let cell = table.cell(row, column);
                if cell.is_empty() && table.is_merged_upwards(row, column) {
                    labels.repeat_above(row, column);
                } else if has_gaps && GAPS.contains(&cell) && !rulings.has_cell(column, cell) {
                    labels.sources_of(column)[row] = EMPTY;
                    gaps.push(row);
                }
            }
            if let Some(&first) = gaps.first() {
                let (gap, name) = (quoted(table.cell(first, column)), quoted(&table.label(column)));
                let cells = count(gaps.len(), "cell");
                notes.push(format!("Read {gap} as empty in {cells} of {name}. If it is a name, give it to --keep."));
            }
        }
        Ok(labels)
    }

    pub fn get(&self, row: usize, column: usize) -> &'a str {
        match self.sources[column].get(row) {
            None => self.table.cell(row, column),
            Some(&EMPTY) => "",
            Some(&source) => self.table.cell(source as usize, column),
        }
    }

    /// Equal for rows that have the same labels in these columns.
    pub fn key(&self, row: usize, columns: &[usize]) -> u64 {
        key(columns.iter().map(|&column| self.get(row, column)))
    }

    pub fn repeat_above(&mut self, row: usize, column: usize) {
        let sources = self.sources_of(column);
        sources[row] = sources[row.saturating_sub(1)];
    }

    fn sources_of(&mut self, column: usize) -> &mut Vec<u32> {
        let sources = &mut self.sources[column];
        if sources.is_empty() {
            sources.extend(self.table.rows().map(|row| row as u32));
        }
        sources
    }
}

pub fn key<'a>(cells: impl Iterator<Item = &'a str>) -> u64 {
    let mut hasher = DefaultHasher::new();
    cells.for_each(|cell| label(cell).hash(&mut hasher));
    hasher.finish()
}

/// `NA` among codes such as `EU` may be a region, and Python's `None` may be a name.
fn refuse_doubtful_gap(table: &Table, column: usize, rulings: &Rulings) -> Result<(), Error> {
    let first = |gap: &str| table.cells(column).position(|cell| cell == gap).filter(|_| !rulings.has_cell(column, gap));
    let is_among_codes = |_: &usize| {
        let names: HashSet<&str> = table.cells(column).filter(|cell| !cell.is_empty() && *cell != "NA").collect();
        let is_code = |name: &&&str| name.len() == 2 && name.bytes().all(|byte| byte.is_ascii_uppercase());
        3 * names.iter().filter(is_code).count() > names.len()
    };
    let Some(row) = first("NA").filter(is_among_codes).or_else(|| first("None")) else { return Ok(()) };
    let gap = table.cell(row, column);
    let cause = format!("{} may be a group's name, or stand for no group. {}", quoted(gap), drop_or_keep(gap));
    Err(Error::new(table.place(row, column), cause))
}
