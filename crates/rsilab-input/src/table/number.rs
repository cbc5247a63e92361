//! Numbers as people and spreadsheets write them.
//!
//! Invariant: one decimal mark holds for a whole table. Where its cells do not settle which, the user is asked.

use super::{Decimal, Origin, Table};
use crate::{Error, bounds};

pub fn is_missing(cell: &str) -> bool {
    ["", "NA", "N/A", "#N/A", "<NA>", "NaN", "null", "None"].iter().any(|mark| cell.eq_ignore_ascii_case(mark))
}

pub fn is_number(cell: &str) -> bool {
    parse(cell, Decimal::Point).or_else(|| parse(cell, Decimal::Comma)).is_some()
}

/// `87%` is 87, and marks between thousands are dropped.
pub fn parse(cell: &str, decimal: Decimal) -> Option<f64> {
    let cell = cell.strip_suffix('%').map_or(cell, str::trim_end);
    let direct = cell.parse::<f64>().ok().filter(|_| decimal == Decimal::Point || !cell.contains('.'));
    // Adding zero turns -0 into 0.
    direct.or_else(|| respelt(cell, decimal)).filter(|number| number.abs() <= bounds::MAGNITUDE).map(|n| n + 0.0)
}

/// Half a unit of the number's last digit: the most that rounding can have moved it.
pub fn rounding(cell: &str, decimal: Decimal) -> f64 {
    let (digits, exponent) = cell.split_once(['e', 'E']).unwrap_or((cell, "0"));
    let fraction = digits.split_once(if decimal == Decimal::Point { '.' } else { ',' }).map_or("", |parts| parts.1);
    let places = fraction.bytes().take_while(u8::is_ascii_digit).count() as i32;
    0.5 * 10f64.powi(exponent.parse::<i32>().unwrap_or(0).saturating_sub(places))
}

fn respelt(cell: &str, decimal: Decimal) -> Option<f64> {
    let (mark, other) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    let (sign, rest) = cell.strip_prefix(['-', '−']).map_or(("", cell), |rest| ("-", rest));
    let (whole, fraction) = rest.split_once(mark).unwrap_or((rest, ""));
    let parts: Vec<&str> = whole.split([other, ' ', '\u{a0}', '\u{202f}', '\'', '’']).collect();
    let grouped = (1..=3).contains(&parts[0].len())
        && !parts[0].starts_with('0')
        && parts[1..].iter().all(|part| part.len() == 3);
    if parts.len() > 1 && !grouped {
        return None;
    }
    format!("{sign}{}.{fraction}", parts.concat()).parse().ok()
}

/// The decimal mark that the cells of `columns` show. If they are all whole, `labels` may show it, but not in a
/// comma-separated file, where a label such as `2,6` is a name.
pub fn decimal_mark(table: &Table, columns: &[usize], labels: &[usize]) -> Result<Decimal, Error> {
    let own = MarkedCells::of(table, columns);
    let hint = "Give --decimal point or --decimal comma (`decimal` in a scenario).";
    let mut marked = own;
    if own.point.or(own.comma).is_none() && table.origin != Origin::Delimited(b',') {
        let numeric = |&column: &usize| table.cells(column).all(|cell| is_missing(cell) || is_number(cell));
        let more = MarkedCells::of(table, &labels.iter().copied().filter(numeric).collect::<Vec<_>>());
        marked = MarkedCells {
            comma: more.comma.filter(|_| more.point.is_none()),
            either: own.either.or(more.either),
            ..more
        };
    }
    match (marked.point, marked.comma, marked.either) {
        (Some((above, _)), Some((row, column)), _) => {
            let other = table.row_number(above);
            let cause = format!("this has a decimal comma, but row {other} has a decimal point. Use one throughout.");
            Err(Error::new(table.place(row, column), cause))
        }
        (None, Some(_), _) => Ok(Decimal::Comma),
        (None, None, Some((row, column))) => {
            Err(Error::new(table.place(row, column), format!("the mark here may be for decimals or thousands. {hint}")))
        }
        _ => Ok(Decimal::Point),
    }
}

/// The first cell that needs a decimal point, the first that needs a comma, and the first that either would fit.
#[derive(Clone, Copy, Default)]
struct MarkedCells {
    point: Option<(usize, usize)>,
    comma: Option<(usize, usize)>,
    either: Option<(usize, usize)>,
}

impl MarkedCells {
    fn of(table: &Table, columns: &[usize]) -> Self {
        let mut marked = Self::default();
        for (row, column) in table.rows().flat_map(|row| columns.iter().map(move |&column| (row, column))) {
            let cell = table.cell(row, column);
            if !cell.contains(',') && (marked.point.is_some() || !cell.contains('.')) {
                continue;
            }
            let first = match (parse(cell, Decimal::Point), parse(cell, Decimal::Comma)) {
                (Some(_), None) => &mut marked.point,
                (None, Some(_)) => &mut marked.comma,
                // Only where semicolons separate is `1.234` likely to be over a thousand.
                (Some(_), Some(_)) if cell.contains(',') || table.origin == Origin::Delimited(b';') => {
                    &mut marked.either
                }
                _ => continue,
            };
            first.get_or_insert((row, column));
        }
        marked
    }
}
