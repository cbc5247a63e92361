//! The answers that a cell accepts: it may list several, be a worked solution, or have a decimal comma.

use rsilab_input::Error;
use rsilab_input::table::{Decimal, Origin, number};
use serde_json::Value;

use super::cell::{self, field, text};
use super::columns::squeezed;
use super::rows::Sheet;
use crate::answers::AnswersSource;
use crate::answers::lenient::{Pattern, answer_of_solution, pattern};

/// A sentence of this many words is not repeated word for word by any reply.
const PROSE_WORDS: usize = 15;
const ANSWER_FIELDS: [&str; 5] = ["value", "text", "aliases", "spans", "ground_truth"];

static NEEDS_COMMA: Pattern = pattern!(r"^[-−]?(?:[\d.]+,(?:\d{1,2}|\d{4,})|(?:0|\d{4,}),\d+)(?: ?\D.*)?$");
static NEEDS_POINT: Pattern = pattern!(r"^[-−$]?[\d,]*\.(?:\d{1,2}|\d{4,})\b|^-?0\.\d");
static FITS_EITHER: Pattern = pattern!(r"^[-−]?[1-9]\d{0,2}[.,]\d{3}$");
static OPENING_NUMBER: Pattern = pattern!(r"^[-−]?\d[\d.,]*\d");

/// How one column of answers is written.
pub struct Spelling {
    pub column: usize,
    /// Its name says that it holds several answers.
    is_plural: bool,
    /// All of its cells are lists as Python prints them.
    has_python_lists: bool,
    separator: Option<String>,
    pub decimal: Decimal,
    /// Most of its cells are worked solutions.
    pub is_worked: bool,
}

impl Spelling {
    pub fn of(sheet: &Sheet<'_>, column: usize, section: &AnswersSource) -> Result<Self, Error> {
        const SAMPLE: usize = 200;
        let table = sheet.table;
        let cells = || table.cells(column).filter(|cell| !cell.is_empty());
        let share =
            |test: &dyn Fn(&str) -> bool| cells().filter(|cell| test(cell)).count() as f64 / cells().count() as f64;
        let name = squeezed(&table.names[column]);
        let is_plural = name.ends_with('s') && !name.ends_with("ss");
        let is_worked = 2 * cells().take(SAMPLE).filter_map(answer_of_solution).count() > cells().take(SAMPLE).count();
        // Bars may enclose an absolute value.
        let is_formula = |cell: &str| cell.contains('\\') || cell.starts_with('|') || cell.ends_with('|');
        let parts = |mark: &str| share(&|cell| cell.contains(mark) && !is_formula(cell) && cell::json(cell).is_none());
        let separator = match section.separator.as_deref() {
            Some("none") => None,
            Some(declared) => Some(declared),
            None if is_worked || section.scorer.is_some() => None,
            None => ["|", ";"].into_iter().find(|mark| parts(mark) > if is_plural { 0.0 } else { 0.1 }),
        };
        if let Some(mark) = separator.filter(|_| section.separator.is_none() && !is_plural && !sheet.is_strict(section))
        {
            let row = table.cells(column).position(|cell| cell.contains(mark)).unwrap_or_default();
            let hint =
                format!("Give --separator '{mark}' if so, and --separator none if not (`separator` in a scenario).");
            return Err(Error::new(table.place(row, column), format!("`{mark}` may part several answers. {hint}")));
        }
        Ok(Self {
            column,
            is_plural,
            has_python_lists: cells().all(|cell| cell::nested(cell).is_some()),
            separator: separator.map(str::to_owned),
            decimal: section.table.decimal.map_or_else(|| decimal_mark(sheet, column, section), Ok)?,
            is_worked,
        })
    }

    pub fn accepted(&self, cell: &str) -> Vec<String> {
        let nested = if self.has_python_lists { cell::nested(cell) } else { cell::json(cell) };
        let mut answers = match (nested.and_then(|value| self.listed(&value)), &self.separator) {
            (Some(listed), _) => listed,
            (None, Some(mark)) => cell.split(mark.as_str()).map(|part| part.trim().to_owned()).collect(),
            (None, None) => vec![answer_of_solution(cell).unwrap_or_else(|| cell.replace("\r\n", "\n"))],
        };
        answers.retain(|answer| !answer.is_empty());
        answers.into_iter().map(|answer| self.with_decimal_point(answer)).collect()
    }

    /// `None` for a list that is itself the answer, such as `[1, 2]`.
    fn listed(&self, value: &Value) -> Option<Vec<String>> {
        match value {
            Value::Array(items) if self.is_plural || items.len() == 1 || !items.iter().any(Value::is_number) => {
                let one = |item: &Value| Some(field(item, &["text", "value", "answer"]).unwrap_or(item)).cloned();
                items
                    .iter()
                    .map(|item| one(item).filter(|it| !it.is_array() && !it.is_object()).map(|it| text(&it)))
                    .collect()
            }
            Value::Object(_) => {
                let parts = ANSWER_FIELDS.into_iter().filter_map(|name| field(value, &[name]));
                let texts =
                    |part: &Value| part.as_array().map_or(vec![text(part)], |all| all.iter().map(text).collect());
                field(value, &ANSWER_FIELDS).map(|_| parts.flat_map(texts).collect())
            }
            _ => None,
        }
    }

    fn with_decimal_point(&self, answer: String) -> String {
        let written = OPENING_NUMBER.find(&answer).filter(|_| self.decimal == Decimal::Comma);
        match written.filter(|written| number::parse(written.as_str(), Decimal::Comma).is_some()) {
            Some(written) => written.as_str().replace('.', "").replace(',', ".") + &answer[written.end()..],
            None => answer,
        }
    }
}

/// `3,5` may be a decimal or a list, and `1,250` is over a thousand unless the column shows otherwise.
fn decimal_mark(sheet: &Sheet<'_>, column: usize, section: &AnswersSource) -> Result<Decimal, Error> {
    let table = sheet.table;
    let first = |pattern: &Pattern| table.cells(column).position(|cell| pattern.is_match(cell));
    let has_semicolons = table.origin == Origin::Delimited(b';');
    let is_latex = table.cells(column).any(|cell| cell.contains('\\'));
    let (row, cause) = match (first(&NEEDS_COMMA), first(&FITS_EITHER)) {
        _ if first(&NEEDS_POINT).is_some() && !has_semicolons || is_latex || sheet.is_strict(section) => {
            return Ok(Decimal::Point);
        }
        (Some(_), _) if has_semicolons && first(&NEEDS_POINT).is_none() => return Ok(Decimal::Comma),
        (Some(row), _) => (row, "the comma may be a decimal mark, or part a list"),
        (None, Some(row)) if has_semicolons && first(&NEEDS_POINT).is_none() => {
            (row, "the mark here may be for decimals or thousands")
        }
        _ => return Ok(Decimal::Point),
    };
    let hint = "Give --decimal comma or --decimal point (`decimal` in a scenario).";
    Err(Error::new(table.place(row, column), format!("{cause}. {hint}")))
}

pub fn is_prose(answer: &str) -> bool {
    answer.split_whitespace().count() >= PROSE_WORDS && answer.contains(['.', '。'])
}
