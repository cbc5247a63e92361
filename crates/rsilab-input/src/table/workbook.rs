//! One sheet of an xlsx workbook, read cell by cell so that a stray far-off cell costs nothing.

use std::io::Cursor;

use calamine::{DataRef, Reader, SheetVisible, Style, Xlsx, XlsxError};

use super::{Grid, Header, header};
use crate::wording::{folded, quoted, some_of};

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

pub fn read(bytes: &[u8], sheet: Option<&str>, header: &Header) -> Result<Grid, String> {
    let mut workbook: Workbook = Xlsx::new(Cursor::new(bytes)).map_err(broken)?;
    let names = workbook.sheet_names();
    if let Some(wanted) = sheet {
        let absent = || format!("there is no sheet {}. The sheets are {}.", quoted(wanted), some_of(&names, 30));
        return cells(&mut workbook, names.iter().find(|name| folded(name) == folded(wanted)).ok_or_else(absent)?);
    }
    let mut best = (0, Grid::default());
    let mut tied = false;
    for sheet in workbook.sheets_metadata().to_vec().iter().filter(|sheet| sheet.visible == SheetVisible::Visible) {
        let grid = cells(&mut workbook, &sheet.name)?;
        let fit = fit(&grid, header);
        tied = fit > 0 && fit == best.0 || tied && fit < best.0;
        if fit > best.0 {
            best = (fit, grid);
        }
    }
    if tied {
        return Err(format!("the workbook has several sheets: {}. Name one with --sheet.", some_of(&names, 30)));
    }
    Ok(best.1)
}

/// An empty sheet, a sheet of notes, a table, or a table with every column that is wanted.
fn fit(grid: &Grid, header: &Header) -> usize {
    let top = || 0..grid.rows.len().min(header::SEARCHED);
    let is_table = top().filter(|&row| grid.row(row).filter(|cell| !cell.is_empty()).count() > 1).count() > 1;
    let has_all = |row: usize| {
        header.expected.iter().all(|name| grid.row(row).any(|cell| header::key(cell) == header::key(name)))
    };
    [!grid.rows.is_empty(), is_table, is_table && top().any(has_all)].into_iter().filter(|&holds| holds).count()
}

fn broken(error: XlsxError) -> String {
    format!("this is not a readable xlsx workbook ({error}). Save it again as xlsx, without a password, or as CSV.")
}

/// A percent sign that is quoted or escaped is only decoration.
fn shows_percent(style: &Style) -> bool {
    let scales = |code: &str| code.replace("\\%", "").split('"').step_by(2).any(|part| part.contains('%'));
    style.number_format.as_ref().is_some_and(|format| scales(&format.format_code))
}

/// A time of day or a duration, which a workbook holds as a number of days.
fn clock(days: f64) -> String {
    let sign = if days < 0.0 { "-" } else { "" };
    let milliseconds = (days.abs() * 86_400_000.0).round() as u64;
    let (minutes, rest) = (milliseconds / 60_000, milliseconds % 60_000);
    let seconds = match (rest / 1000, rest % 1000) {
        (0, 0) => String::new(),
        (whole, 0) => format!(":{whole:02}"),
        (whole, fraction) => format!(":{whole:02}.{fraction:03}"),
    };
    format!("{sign}{:02}:{:02}{seconds}", minutes / 60, minutes % 60)
}

fn cells(workbook: &mut Workbook, sheet: &str) -> Result<Grid, String> {
    const COLUMNS: u32 = 16_384;
    let mut reader = match workbook.worksheet_cells_reader(sheet) {
        Err(XlsxError::NotAWorksheet(_)) => return Ok(Grid::default()),
        other => other.map_err(broken)?,
    };
    let mut grid = Grid::default();
    let mut row = Vec::<String>::new();
    let mut number = 0;
    let percent_styles: Vec<bool> = reader.styles().iter().map(shows_percent).collect();
    while let Some((cell, style)) = reader.next_cell_with_style_id().map_err(broken)? {
        let text = match cell.get_value() {
            DataRef::Empty => continue,
            DataRef::Int(number) => number.to_string(),
            // As the sheet shows it and as CSV would hold it. Fifteen digits undo the error of multiplying.
            DataRef::Float(number) if percent_styles.get(style) == Some(&true) => {
                format!("{}%", format!("{:.14e}", number * 100.0).parse().unwrap_or(f64::NAN))
            }
            DataRef::Float(number) => number.to_string(),
            DataRef::Bool(flag) => flag.to_string().to_uppercase(),
            DataRef::SharedString(text) => text.to_string(),
            DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
            DataRef::Error(error) => error.to_string(),
            DataRef::DateTime(time) if time.is_duration() || (0.0..1.0).contains(&time.as_f64()) => {
                clock(time.as_f64())
            }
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
    drop(reader);
    // Finding merged cells takes a second pass, and each leaves an empty cell.
    if (0..grid.rows.len()).any(|row| grid.row(row).any(str::is_empty) || grid.row(row).len() < grid.row(0).len()) {
        let areas = workbook.merge_cells_by_sheet_name(sheet).map_err(broken)?;
        let tall = areas.iter().filter(|area| area.start.0 < area.end.0);
        grid.merged =
            tall.map(|area| (area.start.1 as usize, area.start.0 + 1, area.end.0.saturating_add(1))).collect();
        grid.merged.sort_unstable();
    }
    Ok(grid)
}
