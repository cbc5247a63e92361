//! The strict checkers that a row can ask for.

use rsilab_input::Error;
use rsilab_input::table::{Decimal, Table, number};
use rsilab_input::wording::quoted;

use super::rows::Sheet;
use crate::answers::lenient::decimal;
use crate::answers::{AnswersSource, Checker, CheckerName};

/// `None` for the lenient one. `answer` is the cell's text, or the answer that was found in it.
pub fn strict(sheet: &Sheet<'_>, row: usize, answer: &str, section: &AnswersSource) -> Result<Option<Checker>, Error> {
    let table = sheet.table;
    let [named, absolute, relative, unit] =
        sheet.columns.strict.map(|column| column.filter(|&column| !table.cell(row, column).is_empty()));
    let own_name = named.map(|column| {
        let name = table.cell(row, column);
        let cause = format!("there is no checker {}. Write lenient, exact or numeric.", quoted(name));
        name.parse::<CheckerName>().map_err(|_| Error::new(table.place(row, column), cause))
    });
    match (own_name.transpose()?, absolute.or(relative).or(unit)) {
        (Some(CheckerName::Exact | CheckerName::Lenient), Some(column)) => {
            let cause = "this checker takes no tolerance or unit. Empty this, or make the checker numeric.";
            return Err(Error::new(table.place(row, column), cause));
        }
        (name, None) => match name.or(section.checker) {
            None | Some(CheckerName::Lenient) => return Ok(None),
            Some(CheckerName::Exact) => return Ok(Some(Checker::Exact { answer: answer.replace("\r\n", "\n") })),
            Some(CheckerName::Numeric) => {}
        },
        (_, Some(_)) => {}
    }
    let mut faults = Error::default();
    let mark = section.table.decimal;
    let answer_column = sheet.columns.answers.first().copied().unwrap_or(sheet.columns.question);
    let value = faults.keep(plain_number(answer, mark, table, (row, answer_column))).unwrap_or(0.0);
    let [absolute_tolerance, relative_tolerance] = [absolute, relative].map(|column| {
        let Some(column) = column else { return 0.0 };
        let tolerance = faults.keep(plain_number(table.cell(row, column), mark, table, (row, column))).unwrap_or(0.0);
        if tolerance < 0.0 {
            faults.add(table.place(row, column), "a tolerance cannot be negative. Write 0 or more.");
        }
        tolerance
    });
    let unit = unit.map(|column| table.cell(row, column).to_owned());
    let digits = exact_digits(answer, value);
    faults.or(Some(Checker::Numeric { value, absolute_tolerance, relative_tolerance, unit, digits }))
}

/// Of a whole number that its float does not spell.
fn exact_digits(answer: &str, value: f64) -> Option<String> {
    let ungrouped = answer.replace('−', "-").replace([',', ' ', '\u{a0}', '\u{202f}', '\''], "");
    let exact = [ungrouped.replace('.', ""), ungrouped].into_iter().find(|text| text.parse() == Ok(value));
    let exact =
        decimal(&exact?).filter(|exact| exact.is_integer() && Some(exact) != decimal(&value.to_string()).as_ref());
    Some(exact?.to_string())
}

/// Answers of all kinds share a column, so each cell must show its own decimal mark.
fn plain_number(text: &str, mark: Option<Decimal>, table: &Table, (row, column): (usize, usize)) -> Result<f64, Error> {
    let read = |mark| number::parse(text, mark).filter(|_| !text.ends_with('%'));
    let cause = match mark.map_or_else(|| (read(Decimal::Point), read(Decimal::Comma)), |mark| (read(mark), None)) {
        (Some(_), Some(_)) if text.contains(',') => {
            "the comma may be for decimals or thousands. Give --decimal point or --decimal comma."
        }
        (Some(number), _) | (None, Some(number)) => return Ok(number),
        (None, None) => "this is not a number. Write a plain one: 0.05 for a tolerance of 5%, and a unit under `unit`.",
    };
    Err(Error::new(table.place(row, column), cause))
}
