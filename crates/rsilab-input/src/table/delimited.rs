//! Text whose cells are separated by one character.

use csv::StringRecord;

use super::separator::Separator;
use super::{Grid, Header, Origin, too_many_cells};
use crate::{Error, bounds};

pub fn read(file: &str, text: &str, header: &Header) -> Result<(Grid, Origin), Error> {
    let refuse = |line: u32, cause: String| Error::unreadable(format!("{file}, row {line}"), cause);
    if let Some(line) = line_with_more_cells(text, bounds::CELLS) {
        return Err(refuse(line, too_many_cells()));
    }
    let announced = text.strip_prefix("sep=").and_then(|rest| rest.bytes().next()).filter(u8::is_ascii);
    let separator = announced.map_or_else(|| Separator::of(text, header), Separator::Each);
    let mut reader = separator.reader(text);
    let mut grid = Grid::default();
    let mut record = StringRecord::new();
    let mut line = 1;
    let mut counted = 0;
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

/// The reader holds a whole row, at many times its size, before any of its cells is counted.
fn line_with_more_cells(text: &str, max: usize) -> Option<u32> {
    let has_more = |line: &str| {
        line.len() >= max && b",;\t| ".iter().any(|mark| line.bytes().filter(|byte| byte == mark).count() >= max)
    };
    text.lines().zip(1..).find(|(line, _)| has_more(line)).map(|(_, number)| number)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_line_is_too_wide_only_by_one_separator() {
        assert_eq!(super::line_with_more_cells("a,b;c d,e\n;;;\n", 3), Some(2));
    }
}
