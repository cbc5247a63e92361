//! A Parquet file as a table, with the cells that the same records would have in JSON.

use std::borrow::Cow;
use std::fs::File;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;

use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use serde_json::Value;

use super::Grid;
use super::records::Records;

pub fn read(path: &Path) -> Result<Grid, String> {
    // The library panics on some damaged files and some types.
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let read = panic::catch_unwind(AssertUnwindSafe(|| records(path)));
    panic::set_hook(hook);
    let cause = match read {
        Ok(Ok(records)) => return records.into_grid(),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "it is damaged, or has a type that is not read".to_owned(),
    };
    Err(format!("this is not a readable Parquet file ({cause}). Download it again, or save it as JSON Lines."))
}

fn records(path: &Path) -> Result<Records, ParquetError> {
    let reader = SerializedFileReader::new(File::open(path)?)?;
    let mut records = Records::default();
    for (row, number) in reader.get_row_iter(None)?.zip(1..) {
        records.add(number, row?.get_column_iter().map(|(name, field)| (name, cell(field))));
        if records.is_full() {
            break;
        }
    }
    Ok(records)
}

fn cell(field: &Field) -> Cow<'_, str> {
    match field {
        Field::Str(text) => text.into(),
        // As an f64 it would gain digits.
        Field::Float(number) if number.is_finite() => number.to_string().into(),
        other => match other.to_json_value() {
            Value::Null => "".into(),
            Value::String(text) => text.into(),
            value => value.to_string().into(),
        },
    }
}
