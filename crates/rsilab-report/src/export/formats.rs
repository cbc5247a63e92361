//! A table as CSV or as Parquet, written as its rows come.

use std::io::Write;
use std::sync::Arc;

use parquet::data_type::{ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::parser::parse_message_type;
use rsilab_store::Evidence;

use super::{FORMAT_VERSION, Table};
use crate::{Error, Examined, harmless};

const GROUP_ROWS: usize = 50_000;

#[derive(Clone, Copy)]
pub enum Kind {
    Text,
    Whole,
    Number,
}

pub enum Cell {
    Empty,
    Text(String),
    Whole(u64),
    Number(f64),
}

pub trait Rows {
    fn push(&mut self, row: Vec<Cell>) -> Result<(), Error>;
}

impl<F: FnMut(Vec<Cell>) -> Result<(), Error>> Rows for F {
    fn push(&mut self, row: Vec<Cell>) -> Result<(), Error> {
        self(row)
    }
}

pub fn csv(table: Table, evidence: &dyn Evidence, study: &Examined, out: &mut dyn Write) -> Result<u64, Error> {
    let (mut writer, mut count) = (csv::Writer::from_writer(out), 0);
    writer.write_record(table.columns().into_iter().map(|(name, _)| name))?;
    let field = |cell| match cell {
        Cell::Empty => String::new(),
        // A spreadsheet would run text that starts like a formula.
        Cell::Text(text) if text.trim_start().starts_with(['=', '+', '-', '@']) => format!("'{}", harmless(&text)),
        Cell::Text(text) => harmless(&text),
        Cell::Whole(number) => number.to_string(),
        Cell::Number(number) => number.to_string(),
    };
    table.write(evidence, study, &mut |row: Vec<Cell>| {
        count += 1;
        Ok(writer.write_record(row.into_iter().map(field))?)
    })?;
    Ok(writer.flush().map(|()| count)?)
}

pub fn parquet(
    table: Table,
    evidence: &dyn Evidence,
    study: &Examined,
    out: &mut (dyn Write + Send),
) -> Result<u64, Error> {
    let columns = table.columns();
    let declare = |(name, kind): &(&str, Kind)| match kind {
        Kind::Text => format!("optional binary {name} (STRING);"),
        Kind::Whole => format!("optional int64 {name};"),
        Kind::Number => format!("optional double {name};"),
    };
    let schema =
        parse_message_type(&format!("message rsilab {{ {} }}", columns.iter().map(declare).collect::<String>()))?;
    let facts = [("rsilab.version", FORMAT_VERSION.to_string()), ("rsilab.study", study.audit.study.to_string())];
    let facts = facts.map(|(key, value)| KeyValue::new(key.to_owned(), value));
    let properties = WriterProperties::builder().set_key_value_metadata(Some(facts.into())).build();
    let mut file = SerializedFileWriter::new(out, Arc::new(schema), Arc::new(properties))?;
    let (mut pending, mut count) = (Vec::new(), 0);
    table.write(evidence, study, &mut |row| {
        pending.push(row);
        count += 1;
        if pending.len() < GROUP_ROWS {
            Ok(())
        } else {
            write_group(&mut file, &columns, &std::mem::take(&mut pending))
        }
    })?;
    if !pending.is_empty() {
        write_group(&mut file, &columns, &pending)?;
    }
    Ok(file.close().map(|_| count)?)
}

fn write_group(
    file: &mut SerializedFileWriter<impl Write + Send>,
    columns: &[(&str, Kind)],
    rows: &[Vec<Cell>],
) -> Result<(), Error> {
    let mut group = file.next_row_group()?;
    for (index, (_, kind)) in columns.iter().enumerate() {
        let (Some(column), cells) = (group.next_column()?, rows.iter().map(|row| &row[index])) else { break };
        match kind {
            Kind::Text => write_column::<ByteArrayType>(
                column,
                cells.map(|cell| if let Cell::Text(text) = cell { Some(text.as_str().into()) } else { None }),
            ),
            Kind::Whole => write_column::<Int64Type>(
                column,
                cells.map(|cell| if let Cell::Whole(number) = cell { Some(*number as i64) } else { None }),
            ),
            Kind::Number => write_column::<DoubleType>(
                column,
                cells.map(|cell| if let Cell::Number(number) = cell { Some(*number) } else { None }),
            ),
        }?;
    }
    Ok(group.close().map(drop)?)
}

fn write_column<T: DataType>(
    mut column: SerializedColumnWriter<'_>,
    cells: impl Iterator<Item = Option<T::T>>,
) -> Result<(), Error> {
    let (levels, values): (Vec<i16>, Vec<_>) = cells.map(|cell| (i16::from(cell.is_some()), cell)).unzip();
    column.typed::<T>().write_batch(&values.into_iter().flatten().collect::<Vec<_>>(), Some(&levels), None)?;
    Ok(column.close()?)
}
