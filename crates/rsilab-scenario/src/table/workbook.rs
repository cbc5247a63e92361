//! One sheet of an xlsx workbook, read cell by cell so that a stray far-off cell costs nothing.

use std::io::Cursor;

use calamine::{DataRef, Reader, SheetVisible, Xlsx, XlsxError};

use super::Grid;
use crate::bounds;
use crate::words::{folded, quoted, some_of};

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

pub fn read(bytes: &[u8], sheet: Option<&str>) -> Result<Grid, String> {
    if bytes.len() as u64 > bounds::WORKBOOK_BYTES {
        return Err("the workbook is larger than 128 MB. Save the sheet as CSV.".into());
    }
    let mut workbook: Workbook = Xlsx::new(Cursor::new(bytes)).map_err(broken)?;
    let names = workbook.sheet_names();
    if let Some(wanted) = sheet {
        let absent = || format!("there is no sheet {}. The sheets are {}.", quoted(wanted), some_of(&names, 30));
        return cells(&mut workbook, names.iter().find(|name| folded(name) == folded(wanted)).ok_or_else(absent)?);
    }
    let mut found: Option<Grid> = None;
    for sheet in workbook.sheets_metadata().to_vec().iter().filter(|sheet| sheet.visible == SheetVisible::Visible) {
        let grid = cells(&mut workbook, &sheet.name)?;
        if !grid.rows.is_empty() && found.replace(grid).is_some() {
            return Err(format!("the workbook has several sheets: {}. Name one with --sheet.", some_of(&names, 30)));
        }
    }
    Ok(found.unwrap_or_default())
}

fn broken(error: XlsxError) -> String {
    format!("this is not a readable xlsx workbook ({error}). Save it again as xlsx, without a password, or as CSV.")
}

fn cells(workbook: &mut Workbook, sheet: &str) -> Result<Grid, String> {
    const COLUMNS: u32 = 16_384;
    let mut reader = match workbook.worksheet_cells_reader(sheet) {
        Err(XlsxError::NotAWorksheet(_)) => return Ok(Grid::default()),
        other => other.map_err(broken)?,
    };
    let (mut grid, mut row, mut number) = (Grid::default(), Vec::<String>::new(), 0);
    while let Some(cell) = reader.next_cell().map_err(broken)? {
        let text = match cell.get_value() {
            DataRef::Empty => continue,
            DataRef::Int(number) => number.to_string(),
            DataRef::Float(number) => number.to_string(),
            DataRef::Bool(flag) => flag.to_string().to_uppercase(),
            DataRef::SharedString(text) => text.to_string(),
            DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
            DataRef::Error(error) => error.to_string(),
            // Never its serial number: a result that the spreadsheet turned into a date must not pass as a number.
            DataRef::DateTime(time) => match time.to_ymd_hms_milli() {
                (year, month, day, 0, 0, 0, _) => format!("{year}-{month:02}-{day:02}"),
                (year, month, day, h, m, s, _) => format!("{year}-{month:02}-{day:02} {h:02}:{m:02}:{s:02}"),
            },
        };
        let (at, column) = cell.get_position();
        if column >= COLUMNS {
            return Err(format!("the sheet has more than {COLUMNS} columns. Save it again as xlsx."));
        }
        if at.saturating_add(1) != number {
            grid.push(number, row.drain(..))?;
            number = at.saturating_add(1);
        }
        row.resize(row.len().max(column as usize + 1), String::new());
        row[column as usize] = text;
    }
    grid.push(number, row)?;
    Ok(grid)
}
