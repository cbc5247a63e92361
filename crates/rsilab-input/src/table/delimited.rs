//! Text whose cells are separated by commas, semicolons or tabs.

use csv::{Reader, ReaderBuilder, StringRecord};

use super::{Grid, Origin};
use crate::Error;

pub fn read(file: &str, text: &str) -> Result<(Grid, Origin), Error> {
    let announced = text.strip_prefix("sep=").and_then(|rest| rest.bytes().next()).filter(u8::is_ascii);
    let separator = announced.unwrap_or_else(|| separator(text));
    let mut reader = reader(text, separator);
    let mut grid = Grid::default();
    let mut record = StringRecord::new();
    let mut line = 1;
    let mut counted = 0;
    let refuse = |line: u32, cause: String| Error::unreadable(format!("{file}, row {line}"), cause);
    while reader.read_record(&mut record).map_err(|error| refuse(line, format!("{error}. Save it again as CSV.")))? {
        // The reader's own line count is off after a blank line or a carriage return.
        let from = record.position().map_or(counted, |position| position.byte() as usize);
        let start = text.len() - text[from..].trim_start_matches(['\r', '\n']).len();
        let passed = &text[counted..start];
        line += passed.matches('\n').count().max(passed.matches('\r').count()) as u32;
        counted = start;
        let written = &text[start..(reader.position().byte() as usize).max(start)];
        if written.trim_end().contains('\n') && written.matches('"').count() % 2 == 1 {
            return Err(refuse(line, "a quotation mark opens here and swallows the rows below. Close it.".into()));
        }
        if announced.is_none() || line > 1 {
            grid.push(line, &record).map_err(|cause| refuse(line, cause))?;
        }
    }
    Ok((grid, Origin::Delimited(separator)))
}

fn reader(text: &str, separator: u8) -> Reader<&[u8]> {
    ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(text.as_bytes())
}

/// The separator that gives the most of the first rows one width. A tie goes against the comma, which also turns up
/// inside numbers and names.
fn separator(text: &str) -> u8 {
    let agreeing_rows = |separator: &u8| {
        let records = reader(text, *separator).into_byte_records().take(100).flatten();
        let widths: Vec<usize> = records.map(|record| record.len()).filter(|&width| width > 1).collect();
        widths.iter().map(|width| widths.iter().filter(|other| *other == width).count()).max()
    };
    [b',', b';', b'\t'].into_iter().max_by_key(agreeing_rows).unwrap_or(b',')
}
