//! Text whose cells are separated by one character.

use csv::StringRecord;

use super::separator::Separator;
use super::{Grid, Header, Origin};
use crate::Error;

pub fn read(file: &str, text: &str, header: &Header) -> Result<(Grid, Origin), Error> {
    let announced = text.strip_prefix("sep=").and_then(|rest| rest.bytes().next()).filter(u8::is_ascii);
    let separator = announced.map_or_else(|| Separator::of(text, header), Separator::Each);
    let mut reader = separator.reader(text);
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
        // Two bare ditto marks quote all that lies between them.
        let joins_rows = |cell: &str| cell.as_bytes().first() == Some(&separator.byte()) && cell.contains('\n');
        if header.holds_numbers && record.iter().any(joins_rows) {
            let cause = "a lone quotation mark swallows the row below. If it is a ditto mark, write the label out.";
            return Err(refuse(line, cause.into()));
        }
        if announced.is_none() || line > 1 {
            grid.push(line, separator.cells(&record)).map_err(|cause| refuse(line, cause))?;
        }
    }
    Ok((grid, Origin::Delimited(separator.byte())))
}
