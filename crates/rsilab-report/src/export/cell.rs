//! The cells of an exported table.

use crate::Error;

#[derive(Clone, Copy)]
pub enum ColumnType {
    Text,
    Integer,
    Number,
}

pub enum Cell {
    Empty,
    Text(String),
    Integer(u64),
    Number(f64),
}

/// Takes a table's rows as they come.
pub type RowSink<'a> = &'a mut dyn FnMut(Vec<Cell>) -> Result<(), Error>;
