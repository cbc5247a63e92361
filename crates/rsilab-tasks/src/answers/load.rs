//! Reads questions and their answers from a table or from JSON records.

use std::collections::BTreeMap;
use std::path::Path;

use rsilab_input::Error;
use rsilab_input::table::{Decimal, Header, Table, TableSource, number};
use rsilab_input::wording::{self, count, quoted};
use rsilab_record::Case;

use super::{AnswerItem, Answers, Checker};
use crate::{Dataset, Source};

const REQUIRED: [&str; 3] = ["id", "question", "answer"];
const OPTIONAL: [&str; 5] = ["family", "checker", "absolute_tolerance", "relative_tolerance", "unit"];

struct Columns {
    id: usize,
    question: usize,
    answer: usize,
    family: Option<usize>,
    checker: Option<usize>,
    tolerances: [Option<usize>; 2],
    unit: Option<usize>,
}

pub fn read(path: &Path, declared: &TableSource) -> Result<Source, Error> {
    let header = Header { row: declared.header_row, expected: REQUIRED.to_vec(), wide: false };
    let table = Table::read(path, declared.sheet.as_deref(), &header)?;
    let mut source = from_table(&table, declared.decimal)?;
    source.set_data_file(path, table.file_id);
    Ok(source)
}

pub fn from_table(table: &Table, decimal: Option<Decimal>) -> Result<Source, Error> {
    let (columns, mut warnings) = Columns::find(table)?;
    let mut faults = Error::default();
    let mut items: BTreeMap<&str, (usize, AnswerItem)> = BTreeMap::new();
    for row in table.rows() {
        for column in [columns.id, columns.question, columns.answer] {
            if table.cell(row, column).is_empty() {
                faults.add(table.place(row, column), "this is empty. Fill it in, or delete the item.");
            }
        }
        let id = table.cell(row, columns.id);
        let family = columns.family.map(|column| table.cell(row, column)).filter(|family| !family.is_empty());
        let features = [("question".into(), table.cell(row, columns.question).replace("\r\n", "\n").into())].into();
        let case = Case { id: id.into(), family: family.unwrap_or(id).into(), features };
        // An item with a faulty checker gets a dummy one, so that its id is still checked for repeats.
        let checker = faults.keep(columns.checker(table, row, decimal)).unwrap_or(Checker::Exact { answer: id.into() });
        if let Some((above, _)) = items.insert(id, (row, AnswerItem { case, checker })).filter(|_| !id.is_empty()) {
            let cause = format!("the id {} is also that of {}", quoted(id), table.row_place(above));
            faults.add(table.place(row, columns.id), format!("{cause}. Give each item its own."));
        }
    }
    let items: Vec<AnswerItem> = items.into_values().map(|(_, item)| item).collect();
    let numeric = items.iter().filter(|item| matches!(item.checker, Checker::Numeric { .. })).count();
    let mut summary = table.notes.clone();
    summary.push(format!("{}: {} exact and {numeric} numeric.", count(items.len(), "item"), items.len() - numeric));
    if columns.family.is_none() {
        warnings.push("There is no family column, so each item counts as unrelated to every other.".into());
    }
    let mut source = Source::new(Dataset::new(Answers(items)), summary);
    source.warnings = warnings;
    faults.or(source)
}

impl Columns {
    fn find(table: &Table) -> Result<(Self, Vec<String>), Error> {
        let mut faults = Error::default();
        let required = REQUIRED.map(|name| faults.keep(table.column(name)));
        let optional = OPTIONAL.map(|name| faults.keep(table.find(name)).flatten());
        let [Some(id), Some(question), Some(answer)] = required else { return Err(faults) };
        let mut ignored = Vec::new();
        for (column, name) in table.names.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
            if required.contains(&Some(column)) || optional.contains(&Some(column)) {
                continue;
            }
            // Passing over a misspelt tolerance or family would change scores or the split without a word.
            let absent = OPTIONAL.into_iter().zip(optional).filter(|(_, found)| found.is_none()).map(|(name, _)| name);
            let tolerance = name.to_lowercase().contains("tol").then_some("absolute_tolerance or relative_tolerance");
            match wording::nearest(name, absent).or(tolerance) {
                Some(meant) => faults.add(&table.file, format!("unknown column {}. Name it {meant}.", quoted(name))),
                None => ignored.push(name),
            }
        }
        let warning = (!ignored.is_empty()).then(|| format!("Not used: the columns {}.", wording::some_of(ignored, 8)));
        let [family, checker, absolute, relative, unit] = optional;
        let columns = Self { id, question, answer, family, checker, tolerances: [absolute, relative], unit };
        faults.or((columns, warning.into_iter().collect()))
    }

    fn checker(&self, table: &Table, row: usize, decimal: Option<Decimal>) -> Result<Checker, Error> {
        let filled = |column: Option<usize>| column.filter(|&column| !table.cell(row, column).is_empty());
        let numeric_only = [self.tolerances[0], self.tolerances[1], self.unit].into_iter().find_map(filled);
        let named = filled(self.checker).map(|column| (column, table.cell(row, column).to_lowercase()));
        match (named.as_ref().map(|(column, name)| (*column, name.as_str())), numeric_only) {
            (None | Some((_, "exact")), None) => {
                return Ok(Checker::Exact { answer: table.cell(row, self.answer).replace("\r\n", "\n") });
            }
            (Some((_, "exact")), Some(column)) => {
                let cause = "an exact checker takes no tolerance or unit. Empty this, or make the checker numeric.";
                return Err(Error::new(table.place(row, column), cause));
            }
            (None | Some((_, "numeric")), _) => {}
            (Some((column, name)), _) => {
                let cause = format!("there is no checker {}. Write exact or numeric.", quoted(name));
                return Err(Error::new(table.place(row, column), cause));
            }
        }
        let mut faults = Error::default();
        let value = faults.keep(plain_number(table, row, self.answer, decimal)).unwrap_or(0.0);
        let [absolute_tolerance, relative_tolerance] = self.tolerances.map(|column| {
            let Some(column) = filled(column) else { return 0.0 };
            let tolerance = faults.keep(plain_number(table, row, column, decimal)).unwrap_or(0.0);
            if tolerance < 0.0 {
                faults.add(table.place(row, column), "a tolerance cannot be negative. Write 0 or more.");
            }
            tolerance
        });
        let unit = filled(self.unit).map(|column| table.cell(row, column).to_owned());
        faults.or(Checker::Numeric { value, absolute_tolerance, relative_tolerance, unit })
    }
}

/// Answers of all kinds share a column, so each cell must show its own decimal mark.
fn plain_number(table: &Table, row: usize, column: usize, decimal: Option<Decimal>) -> Result<f64, Error> {
    let cell = table.cell(row, column);
    let read = |decimal| number::parse(cell, decimal).filter(|_| !cell.ends_with('%'));
    let cause = match decimal.map_or_else(|| (read(Decimal::Point), read(Decimal::Comma)), |mark| (read(mark), None)) {
        (Some(_), Some(_)) if cell.contains(',') => {
            "the comma may be for decimals or thousands. Write a decimal point."
        }
        (Some(number), _) | (None, Some(number)) => return Ok(number),
        (None, None) => "this is not a number. Write a plain one: 0.05 for a tolerance of 5%, and a unit under `unit`.",
    };
    Err(Error::new(table.place(row, column), cause))
}
