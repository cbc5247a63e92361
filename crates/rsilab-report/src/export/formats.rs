//! A table as CSV or as Parquet, written as its rows come.

use std::io::Write;
use std::sync::Arc;

use parquet::data_type::{ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::parser::parse_message_type;
use rsilab_store::Evidence;

use super::cell::{Cell, ColumnType};
use super::{FORMAT_VERSION, Table};
use crate::{AuditedStudy, Error, escape_controls};

const GROUP_ROWS: usize = 50_000;

pub fn csv(table: Table, evidence: &dyn Evidence, study: &AuditedStudy, out: &mut dyn Write) -> Result<u64, Error> {
    let mut writer = csv::Writer::from_writer(out);
    let mut count = 0;
    writer.write_record(table.columns().into_iter().map(|(name, _)| name))?;
    let field = |cell| match cell {
        Cell::Empty => String::new(),
        // A spreadsheet would run text that starts like a formula.
        Cell::Text(text) if text.trim_start().starts_with(['=', '+', '-', '@']) => {
            format!("'{}", escape_controls(&text))
        }
        Cell::Text(text) => escape_controls(&text),
        Cell::Integer(number) => number.to_string(),
        Cell::Number(number) => number.to_string(),
    };
    table.write(evidence, study, &mut |row: Vec<Cell>| {
        count += 1;
        Ok(writer.write_record(row.into_iter().map(field))?)
    })?;
    writer.flush()?;
    Ok(count)
}

pub fn parquet(
    table: Table,
    evidence: &dyn Evidence,
    study: &AuditedStudy,
    out: &mut (dyn Write + Send),
) -> Result<u64, Error> {
    let columns = table.columns();
    let declare = |(name, kind): &(&str, ColumnType)| match kind {
        ColumnType::Text => format!("optional binary {name} (STRING);"),
        ColumnType::Integer => format!("optional int64 {name};"),
        ColumnType::Number => format!("optional double {name};"),
    };
    let schema =
        parse_message_type(&format!("message rsilab {{ {} }}", columns.iter().map(declare).collect::<String>()))?;
    let metadata = [("rsilab.version", FORMAT_VERSION.to_string()), ("rsilab.study", study.audit.study.to_string())];
    let metadata = metadata.map(|(key, value)| KeyValue::new(key.to_owned(), value));
    let properties = WriterProperties::builder().set_key_value_metadata(Some(metadata.into())).build();
    let mut file = SerializedFileWriter::new(out, Arc::new(schema), Arc::new(properties))?;
    let mut pending = Vec::new();
    let mut count = 0;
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
    file.close()?;
    Ok(count)
}

fn write_group(
    file: &mut SerializedFileWriter<impl Write + Send>,
    columns: &[(&str, ColumnType)],
    rows: &[Vec<Cell>],
) -> Result<(), Error> {
    let mut group = file.next_row_group()?;
    for (index, (_, kind)) in columns.iter().enumerate() {
        let Some(column) = group.next_column()? else { break };
        let cells = rows.iter().map(|row| &row[index]);
        match kind {
            ColumnType::Text => write_column::<ByteArrayType>(
                column,
                cells.map(|cell| if let Cell::Text(text) = cell { Some(text.as_str().into()) } else { None }),
            ),
            ColumnType::Integer => write_column::<Int64Type>(
                column,
                cells.map(|cell| if let Cell::Integer(number) = cell { Some(*number as i64) } else { None }),
            ),
            ColumnType::Number => write_column::<DoubleType>(
                column,
                cells.map(|cell| if let Cell::Number(number) = cell { Some(*number) } else { None }),
            ),
        }?;
    }
    group.close()?;
    Ok(())
}

fn write_column<T: DataType>(
    mut column: SerializedColumnWriter<'_>,
    cells: impl Iterator<Item = Option<T::T>>,
) -> Result<(), Error> {
    let (levels, values): (Vec<i16>, Vec<_>) = cells.map(|cell| (i16::from(cell.is_some()), cell)).unzip();
    column.typed::<T>().write_batch(&values.into_iter().flatten().collect::<Vec<_>>(), Some(&levels), None)?;
    Ok(column.close()?)
}
