//! JSON or YAML records as a table: a key is a column.

use std::path::Path;

use indexmap::IndexSet;

use super::Grid;
use crate::document::{self, Content, Node};
use crate::wording::quoted;
use crate::{Error, bounds};

/// The first row of the result names the columns.
pub fn read(path: &Path, text: &str) -> Result<Grid, Error> {
    let mut names = IndexSet::<String>::new();
    let mut body = Grid::default();
    let mut faults = Error::default();
    let mut full = None;
    document::each_value(path, text, &mut faults, |value, faults| {
        let list = value.get("records").or(value.get("items")).unwrap_or(&value);
        for record in list.items().iter().take(if full.is_some() { 0 } else { bounds::ROWS + 1 }) {
            if let Err(cause) = body.push(record.place.line, cells(record, &mut names, faults)) {
                full = Some(cause);
                break;
            }
        }
    })?;
    let refuse = |cause| Error::unreadable(path.display(), cause);
    full.map_or(Ok(()), |cause| Err(refuse(cause)))?;
    let mut grid = Grid::default();
    grid.push(0, &names).map_err(refuse)?;
    for row in 0..body.rows.len() {
        grid.push(body.rows[row].0, body.row(row)).map_err(refuse)?;
    }
    faults.or(grid)
}

fn cells<'a>(record: &'a Node, names: &mut IndexSet<String>, faults: &mut Error) -> Vec<&'a str> {
    if !record.is_map() {
        faults.add(&record.place, "a record must be an object. Write it as {\"column\": value, ...}.");
    }
    let mut cells = Vec::new();
    for entry in record.entries() {
        let column = names.insert_full(entry.key.clone()).0;
        cells.resize(cells.len().max(column + 1), "");
        match &entry.value.content {
            Content::Null => {}
            Content::Scalar(text) => cells[column] = text,
            Content::List(_) | Content::Map(_) => {
                faults.add(&entry.place, format!("{} is nested. Write one text or number.", quoted(&entry.key)));
            }
        }
    }
    cells
}
