//! Turns each row into an item that has no name yet.

use rsilab_input::Error;
use rsilab_input::table::Table;
use rsilab_input::wording::{count, some_of};
use rsilab_record::{Case, Features};
use serde_json::json;

use super::accepted::{Spelling, is_prose};
use super::choices::{self, Choices};
use super::columns::Columns;
use super::key::{self, Key};
use super::{cell, checker};
use crate::answers::lenient::{answer_of_solution, label, number_in};
use crate::answers::{AnswerItem, AnswersSource, Checker, CheckerName, KeyKind};

const EMPTY: &str = "this is empty. Fill it in, or delete the item.";
/// Published sets have a few items without an answer. More than this share is a column that was misread.
const MAX_UNANSWERED_SHARE: f64 = 0.02;

pub struct Sheet<'t> {
    pub table: &'t Table,
    pub columns: Columns,
}

pub struct Row {
    /// The position of its file: the final one is the second.
    pub sheet: usize,
    pub row: usize,
    /// Its id and family are as the row gives them, and otherwise empty.
    pub item: AnswerItem,
}

impl Row {
    pub fn is_final(&self) -> bool {
        self.sheet == 1
    }
}

impl<'t> Sheet<'t> {
    pub fn new(table: &'t Table, section: &AnswersSource) -> Result<Self, Error> {
        Ok(Self { table, columns: Columns::find(table, section)? })
    }

    /// Whether every answer is taken as it is written.
    pub fn is_strict(&self, section: &AnswersSource) -> bool {
        let is_strict = |name: &str| name.parse().is_ok_and(|name: CheckerName| name != CheckerName::Lenient);
        section.checker.is_some_and(|name| name != CheckerName::Lenient)
            || self.columns.strict[0].is_some_and(|column| self.table.cells(column).all(is_strict))
    }

    fn cell(&self, row: usize, column: Option<usize>) -> &str {
        column.map_or("", |column| self.table.cell(row, column))
    }

    fn answer_cell(&self, row: usize) -> &str {
        Some(self.cell(row, self.columns.answers.first().copied())).filter(|cell| *cell != "[]").unwrap_or_default()
    }

    fn answer_place(&self, row: usize) -> String {
        self.columns.answers.first().map_or_else(|| self.table.row_place(row), |&column| self.table.place(row, column))
    }

    fn item(&self, row: usize, choices: &Choices, checker: Checker) -> AnswerItem {
        let Columns { question, context, id, family, others, .. } = &self.columns;
        let filled = |column: &&usize| !self.table.cell(row, **column).is_empty();
        let passages = Vec::from_iter(context.iter().filter(filled).map(|&it| cell::words(self.table.cell(row, it))));
        let mut features = Features::from([("question".into(), cell::words(self.table.cell(row, *question)).into())]);
        features.extend((!passages.is_empty()).then(|| ("context".into(), passages.join("\n\n").into())));
        features.extend((!choices.texts.is_empty()).then(|| ("choices".into(), json!(choices.texts))));
        let other = |&column: &usize| (self.table.label(column), cell::value(self.table.cell(row, column)));
        let case = Case { id: self.cell(row, *id).into(), family: self.cell(row, *family).into(), features };
        AnswerItem { case, checker, columns: others.iter().filter(filled).map(other).collect() }
    }
}

pub fn read(
    sheets: &[Sheet<'_>],
    section: &AnswersSource,
    summary: &mut Vec<String>,
    warnings: &mut Vec<String>,
) -> Result<Vec<Row>, Error> {
    let mut faults = Error::default();
    let of_sheet = |sheet: &Sheet<'_>| {
        Vec::from_iter(sheet.table.rows().map(|row| faults.keep(choices::read(sheet, row)).unwrap_or_default()))
    };
    let choices: Vec<Vec<Choices>> = sheets.iter().map(of_sheet).collect();
    faults.or(())?;
    let key = key_kind(sheets, &choices, section)?;
    summary.extend(key.map(|key| format!("Each answer is read as {}.", key.in_words())));

    let mut rows = Vec::new();
    for (position, (sheet, choices)) in sheets.iter().zip(&choices).enumerate() {
        let is_open = choices.iter().any(|choices| choices.texts.is_empty());
        let spellings = sheet.columns.answers.iter().filter(|_| is_open).map(|&it| Spelling::of(sheet, it, section));
        let reader = Reader { sheet, section, key, spellings: spellings.collect::<Result<_, _>>()? };
        if position == 0 && reader.is_worked() {
            summary.push("The answers are worked solutions, and what each ends in is taken for its answer.".into());
        }
        let items = reader.items(choices, warnings)?;
        rows.extend(items.into_iter().map(|(row, item)| Row { sheet: position, row, item }));
    }
    Ok(rows)
}

/// `None` if no item has both options and a key.
fn key_kind(sheets: &[Sheet<'_>], choices: &[Vec<Choices>], section: &AnswersSource) -> Result<Option<KeyKind>, Error> {
    let mut keyed = Vec::new();
    for (sheet, choices) in sheets.iter().zip(choices) {
        let rows = choices.iter().enumerate().filter(|(_, it)| !it.texts.is_empty() && it.marked.is_none());
        let rows = rows.filter(|(row, _)| !sheet.answer_cell(*row).is_empty());
        keyed.extend(rows.map(|(row, choices)| (sheet.answer_cell(row), choices, move || sheet.answer_place(row))));
    }
    let keys = Vec::from_iter(keyed.iter().map(|(cell, choices, place)| Key { cell, choices, place }));
    (!keys.is_empty()).then(|| key::kind(&keys, section.key)).transpose()
}

struct Reader<'a> {
    sheet: &'a Sheet<'a>,
    section: &'a AnswersSource,
    key: Option<KeyKind>,
    spellings: Vec<Spelling>,
}

impl Reader<'_> {
    fn is_worked(&self) -> bool {
        self.spellings.first().is_some_and(|spelling| spelling.is_worked)
    }

    fn items(&self, choices: &[Choices], warnings: &mut Vec<String>) -> Result<Vec<(usize, AnswerItem)>, Error> {
        let (sheet, table) = (self.sheet, self.sheet.table);
        let mut faults = Error::default();
        let mut items = Vec::new();
        for (row, choices) in choices.iter().enumerate() {
            let Some(checker) = faults.keep(self.checker(row, choices)) else { continue };
            let empty = [Some(sheet.columns.question), sheet.columns.id].into_iter().flatten();
            let empty = empty.filter(|&column| table.cell(row, column).is_empty()).map(|it| table.place(row, it));
            for place in empty {
                faults.add(place, EMPTY);
            }
            let mut item = sheet.item(row, choices, checker);
            if self.is_worked() && item.checker.accepted() != [sheet.answer_cell(row)] {
                item.columns.entry("solution".into()).or_insert_with(|| cell::value(sheet.answer_cell(row)));
            }
            items.push((row, item));
        }
        faults.or(())?;
        if self.section.scorer.is_none() {
            warnings.extend(self.leave_out_unanswered(&mut items)?);
        }
        Ok(items)
    }

    fn checker(&self, row: usize, choices: &Choices) -> Result<Checker, Error> {
        let cell = self.sheet.answer_cell(row);
        let right = choices.marked.clone().or_else(|| self.key?.positions(cell, choices));
        let letters = right.map(|right| Vec::from_iter(right.into_iter().map(|at| label(at).to_string())).join(", "));
        let written = letters.clone().or_else(|| answer_of_solution(cell).filter(|_| self.is_worked()));
        if let Some(strict) = checker::strict(self.sheet, row, written.as_deref().unwrap_or(cell), self.section)? {
            return Ok(strict);
        }
        let table = self.sheet.table;
        let unit = self.sheet.columns.unit;
        let with_unit = |answer: String| {
            let measured = unit.map(|column| format!("{answer} {}", table.cell(row, column)).trim_end().to_owned());
            measured.filter(|it| number_in(it).is_some_and(|value| Some(value) == number_in(&answer))).unwrap_or(answer)
        };
        let open =
            || self.spellings.iter().flat_map(|it| it.accepted(table.cell(row, it.column))).map(with_unit).collect();
        let accepted: indexmap::IndexSet<String> = letters.map_or_else(open, |letters| [letters].into());
        Ok(Checker::Lenient { accepted: accepted.into_iter().collect() })
    }

    /// No reply equals an empty answer or a whole paragraph, so such items would score 0 whatever a program did.
    fn leave_out_unanswered(&self, items: &mut Vec<(usize, AnswerItem)>) -> Result<Option<String>, Error> {
        let is_empty = |item: &AnswerItem| item.checker.accepted().iter().all(String::is_empty);
        let is_unmatchable = |item: &AnswerItem| match &item.checker {
            Checker::Lenient { accepted } if self.section.checker.is_none() => accepted.iter().all(|it| is_prose(it)),
            _ => is_empty(item),
        };
        let rows: Vec<usize> = items.iter().filter(|(_, item)| is_unmatchable(item)).map(|(row, _)| *row).collect();
        let Some(&first) = rows.first() else { return Ok(None) };
        if rows.len() as f64 > MAX_UNANSWERED_SHARE * items.len() as f64 {
            let mut faults = Error::default();
            for (row, _) in items.iter().filter(|(_, item)| is_empty(item)) {
                faults.add(self.sheet.answer_place(*row), EMPTY);
            }
            faults.or(())?;
            let cause = format!(
                "{} of the {} answers are whole sentences, which no reply would match. Name a column of short ones with \
                 --answer, or score them yourself with --scorer. --checker lenient keeps them as they are.",
                rows.len(),
                items.len()
            );
            return Err(Error::new(self.sheet.answer_place(first), cause));
        }
        items.retain(|(_, item)| !is_unmatchable(item));
        let numbers =
            some_of(rows.iter().map(|&row| self.sheet.table.row_number(row).to_string()), 10).replace('"', "");
        let (file, left_out) = (&self.sheet.table.file, count(rows.len(), "item"));
        Ok(Some(format!("Left out {left_out} with no short answer, in {file}, at {numbers}.")))
    }
}
