//! Tables of text cells, from delimited text, workbooks, Parquet or JSON records.
//!
//! Invariant: cells are trimmed and in one Unicode form, and rows with nothing in them are gone. Nothing here knows
//! what a column means.

mod decimal;
mod delimited;
#[cfg(test)]
mod fuzz;
mod header;
mod header_rows;
pub mod number;
mod parquet;
mod records;
mod row_names;
mod separator;
mod source;
mod workbook;

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;

pub use decimal::Decimal;
pub use header::{Header, is_unnamed};
pub use header_rows::is_unit;
use rsilab_record::ContentId;
pub use source::TableSource;
use unicode_normalization::UnicodeNormalization;

use crate::wording::{self, folded, quoted};
use crate::{Error, bounds, document, files};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Delimited(u8),
    Workbook,
    Records,
}

pub struct Table {
    pub file: String,
    pub file_id: ContentId,
    pub origin: Origin,
    /// A column without a name has an empty one.
    pub names: Vec<String>,
    /// What was passed over, as sentences.
    pub notes: Vec<String>,
    grid: Grid,
    /// As rows of the grid, like `first`, where the data starts.
    header_rows: Range<usize>,
    first: usize,
    /// The rows start with a cell that the header lacks.
    has_row_names: bool,
}

/// Every cell in one string, because millions of small ones would cost several times the file's size.
#[derive(Default)]
struct Grid {
    text: String,
    cell_ends: Vec<u32>,
    /// Each row's number in the file, and where its cells end.
    rows: Vec<(u32, u32)>,
    /// A workbook's cells that are merged downwards, in order: the column, and the numbers of the first and last row.
    merged: Vec<(usize, u32, u32)>,
}

pub fn tidy(cell: &str) -> Cow<'_, str> {
    let cell = cell.trim_matches(|letter: char| letter.is_whitespace() || "\0\u{200b}\u{feff}".contains(letter));
    if cell.is_ascii() { cell.into() } else { cell.nfc().collect::<String>().into() }
}

/// A table's file. One that is too large for its kind, or of a kind that is not read, is refused unread.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>, Error> {
    let (size, extension) = (files::size(path, bounds::TABLE_BYTES)?, files::extension(path));
    let refuse = |cause: String| Err(Error::unreadable(path.display(), cause));
    if ["xls", "ods", "xlsb", "numbers", "gz"].contains(&extension.as_str()) {
        return refuse(format!("{extension} files are not read. Save it as CSV or xlsx."));
    }
    if is_workbook(path) && size > bounds::WORKBOOK_BYTES {
        let limit = bounds::WORKBOOK_BYTES / bounds::MEGABYTE;
        return refuse(format!("the workbook is larger than {limit} MB. Save the sheet as CSV."));
    }
    document::read(path, bounds::TABLE_BYTES)
}

fn is_workbook(path: &Path) -> bool {
    ["xlsx", "xlsm"].contains(&files::extension(path).as_str())
}

fn too_many_cells() -> String {
    format!("the table has over {} cells or 1 GB of text. Drop unused columns.", bounds::CELLS)
}

fn too_many_rows() -> String {
    format!("the table has over {} rows, which is the limit. Use a part of it.", bounds::ROWS)
}

impl Grid {
    fn push<T: AsRef<str>>(&mut self, number: u32, cells: impl IntoIterator<Item = T>) -> Result<(), String> {
        let before = (self.text.len(), self.cell_ends.len());
        for cell in cells {
            self.text.push_str(&tidy(cell.as_ref()));
            self.cell_ends.push(self.text.len() as u32);
            if self.cell_ends.len() > bounds::CELLS || self.text.len() as u64 > bounds::TABLE_BYTES {
                return Err(too_many_cells());
            }
        }
        if self.text.len() == before.0 {
            self.cell_ends.truncate(before.1);
        } else {
            self.rows.push((number, self.cell_ends.len() as u32));
        }
        if self.rows.len() > bounds::ROWS + header::SEARCHED {
            return Err(too_many_rows());
        }
        Ok(())
    }

    fn cells_of(&self, row: usize) -> Range<usize> {
        row.checked_sub(1).map_or(0, |above| self.rows[above].1 as usize)..self.rows[row].1 as usize
    }

    fn cell(&self, row: usize, column: usize) -> &str {
        let Some(index) = self.cells_of(row).nth(column) else { return "" };
        &self.text[index.checked_sub(1).map_or(0, |left| self.cell_ends[left] as usize)..self.cell_ends[index] as usize]
    }

    fn row(&self, row: usize) -> impl DoubleEndedIterator<Item = &str> + ExactSizeIterator {
        (0..self.cells_of(row).len()).map(move |column| self.cell(row, column))
    }
}

impl Table {
    pub fn read(path: &Path, sheet: Option<&str>, header: &Header) -> Result<Self, Error> {
        let file = path.display().to_string();
        let bytes = read_bytes(path)?;
        let (grid, origin) = if is_workbook(path) {
            (workbook::read(&bytes, sheet, header).map_err(|cause| Error::unreadable(&file, cause))?, Origin::Workbook)
        } else if sheet.is_some() {
            return Err(Error::new(file, "a sheet is named, but this is not an xlsx workbook. Leave the sheet out."));
        } else if files::extension(path) == "parquet" {
            (parquet::read(path).map_err(|cause| Error::unreadable(&file, cause))?, Origin::Records)
        } else if document::is_document(path) {
            (records::read(path, &files::decode(path, &bytes)?)?, Origin::Records)
        } else {
            delimited::read(&file, &files::decode(path, &bytes)?, header)?
        };
        let file_id = ContentId::of(&bytes);
        let mut table = Self {
            file,
            file_id,
            origin,
            names: Vec::new(),
            notes: Vec::new(),
            grid,
            header_rows: 0..0,
            first: 0,
            has_row_names: false,
        };
        header::find(&mut table, header)?;
        if table.rows().len() > bounds::ROWS { Err(Error::unreadable(table.file, too_many_rows())) } else { Ok(table) }
    }

    pub fn rows(&self) -> Range<usize> {
        0..self.grid.rows.len() - self.first
    }

    pub fn cell(&self, row: usize, column: usize) -> &str {
        self.grid.cell(self.first + row, column)
    }

    pub fn cells(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        self.rows().map(move |row| self.cell(row, column))
    }

    /// Whether a workbook shows this cell as one with the cell above. Only the top one holds the text.
    pub fn is_merged_upwards(&self, row: usize, column: usize) -> bool {
        let number = self.row_number(row);
        let merged = &self.grid.merged;
        let starting_above = merged.partition_point(|&(other, first, _)| (other, first) < (column, number));
        let above = row.checked_sub(1).map(|above| self.row_number(above));
        merged[..starting_above].last().is_some_and(|&(other, first, last)| {
            other == column && number <= last && above.is_some_and(|above| first <= above)
        })
    }

    /// The row's number as an editor or a spreadsheet shows it.
    pub fn row_number(&self, row: usize) -> u32 {
        self.grid.rows[self.first + row].0
    }

    pub fn row_place(&self, row: usize) -> String {
        let word = if document::is_document(Path::new(&self.file)) { "line" } else { "row" };
        format!("{}, {word} {}", self.file, self.row_number(row))
    }

    pub fn place(&self, row: usize, column: usize) -> String {
        format!("{}, column {}", self.row_place(row), quoted(&self.label(column)))
    }

    /// The column's name, or its position if it has none.
    pub fn label(&self, column: usize) -> String {
        if self.names[column].is_empty() { (column + 1).to_string() } else { self.names[column].clone() }
    }

    /// Finds a column by its exact name, by its name in any letter case, or by its position.
    pub fn find(&self, name: &str) -> Result<Option<usize>, Error> {
        let having = |test: &dyn Fn(&str) -> bool| -> Vec<usize> {
            (0..self.names.len()).filter(|&column| test(&self.names[column])).collect()
        };
        let mut found = having(&|other| other == name);
        let loose = header::key(name);
        if found.is_empty() {
            found = having(&|other| !other.is_empty() && header::key(other) == loose);
        }
        match found[..] {
            [] => Ok(name.parse::<usize>().ok().filter(|n| (1..=self.names.len()).contains(n)).map(|n| n - 1)),
            [column] => Ok(Some(column)),
            [a, b, ..] => {
                let cause = format!("columns {} and {} are both named {}. Rename one.", a + 1, b + 1, quoted(name));
                Err(Error::new(&self.file, cause))
            }
        }
    }

    pub fn column(&self, name: &str) -> Result<usize, Error> {
        self.find(name)?.ok_or_else(|| {
            // A number in the header may be an outcome in a row that was taken for one.
            let shown = |column: usize| {
                if number::is_number(&self.names[column]) { (column + 1).to_string() } else { self.label(column) }
            };
            let labels: Vec<String> = (0..self.names.len()).map(shown).collect();
            let hint = wording::suggestion(&folded(name), labels.iter().map(String::as_str));
            let all = wording::some_of(&labels, 60);
            Error::new(&self.file, format!("there is no column {}.{hint} The columns are {all}.", quoted(name)))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A file of this size would take a debug build a minute, so the grid starts out nearly full.
    #[test]
    fn a_grid_takes_no_row_and_no_cell_past_its_limits() {
        let rows = Grid { rows: vec![(0, 0); bounds::ROWS + header::SEARCHED - 1], ..Grid::default() };
        let mut cells = Grid { cell_ends: vec![0; bounds::CELLS + 1], ..Grid::default() };
        cells.cell_ends.truncate(bounds::CELLS - 1);
        for (mut grid, limit) in [(rows, "over 5000000 rows"), (cells, "over 100000000 cells")] {
            assert_eq!(grid.push(1, ["a"]), Ok(()));
            assert!(grid.push(2, ["b"]).unwrap_err().contains(limit));
        }
    }
}
