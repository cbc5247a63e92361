//! What separates the cells of a text, judged by its first rows.

use csv::{Reader, ReaderBuilder, StringRecord};

use super::Header;
use super::number::is_number;

const SAMPLED_ROWS: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub enum Separator {
    /// Two in a row have an empty cell between them.
    Each(u8),
    /// Any number of spaces, as between aligned columns.
    Spaces,
}

impl Separator {
    /// The separator that gives the most rows one width. A tie goes against the comma, which also turns up inside
    /// numbers and names, and against spaces and bars, which do so more often.
    pub fn of(text: &str, header: &Header) -> Self {
        let rare = [Self::Spaces, Self::Each(b' '), Self::Each(b'|')];
        let rare = rare.into_iter().filter(|separator| header.holds_numbers && separator.sets_numbers_apart(text));
        let all = rare.chain([b',', b';', b'\t'].map(Self::Each));
        let counted = all.map(|separator| (separator.agreeing_rows(text, header), separator));
        counted.max_by_key(|(rows, _)| *rows).map_or(Self::Each(b','), |(_, separator)| separator)
    }

    pub fn byte(self) -> u8 {
        match self {
            Self::Each(byte) => byte,
            Self::Spaces => b' ',
        }
    }

    pub fn reader(self, text: &str) -> Reader<&[u8]> {
        ReaderBuilder::new().has_headers(false).flexible(true).delimiter(self.byte()).from_reader(text.as_bytes())
    }

    pub fn cells(self, record: &StringRecord) -> impl Iterator<Item = &str> {
        record.iter().filter(move |cell| self != Self::Spaces || !cell.is_empty())
    }

    fn sample(self, text: &str) -> impl Iterator<Item = StringRecord> {
        self.reader(text).into_records().take(SAMPLED_ROWS).flatten()
    }

    fn agreeing_rows(self, text: &str, header: &Header) -> usize {
        let widths = self.sample(text).map(|record| self.cells(&record).count());
        let widths: Vec<usize> = widths.filter(|&width| width > 1).collect();
        let agreeing = |width: &usize| {
            // R writes no header for its row names.
            let is_header_short = header.holds_numbers && widths[0] + 1 == *width;
            widths.iter().filter(|other| *other == width).count() + usize::from(is_header_short)
        };
        widths.iter().map(agreeing).max().unwrap_or(0)
    }

    /// Whether most rows then have a number as a cell, and no cell that a usual separator ends.
    fn sets_numbers_apart(self, text: &str) -> bool {
        let fits = |record: StringRecord| {
            record.iter().any(|cell| is_number(cell.trim()))
                && !record.iter().any(|cell| cell.ends_with([',', ';']) || cell.contains('\t'))
        };
        let sample = Vec::from_iter(self.sample(text).map(fits));
        2 * sample.iter().filter(|fits| **fits).count() >= sample.len()
    }
}
