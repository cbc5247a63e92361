//! A data set on its own, as a table or as JSON records: reads either into [`Record`]s.

use std::path::Path;

use rsilab_input::Error;
use rsilab_input::document::{Content, Node};
use rsilab_input::table::{Header, Origin, Table, is_unnamed};
use rsilab_tasks::answers;

use super::lenient::placeholders_within;
use super::records::{self, ColumnRole, Record};
use super::{CheckKind, Findings};

/// The keys under which an object may list its records.
pub const LIST_KEYS: [&str; 2] = ["records", "items"];

#[derive(Default)]
pub struct RecordSet {
    records: Vec<Record>,
    is_answers: bool,
}

impl RecordSet {
    pub fn add(&mut self, root: &Node, findings: &mut Findings) {
        let list = root.any_of(&LIST_KEYS);
        if list.is_some() {
            let others = root.entries().iter().filter(|entry| !LIST_KEYS.contains(&entry.key.as_str())).cloned();
            placeholders_within(
                &Node { place: root.place.clone(), content: Content::Map(others.collect()), is_quoted: false },
                "the data set",
                findings,
            );
        }
        for node in list.unwrap_or(root).items() {
            if !node.is_map() {
                findings
                    .faults
                    .add(&node.place, "a record must be an object. Write it as {\"id\": ..., \"outcome\": ...}.");
                continue;
            }
            self.is_answers |= node.get("question").is_some() && node.get("answer").is_some();
            let mut record = Record::new(node.place.to_string());
            let mut entries: Vec<_> = node.entries().iter().collect();
            entries.sort_by_key(|entry| &entry.key);
            for entry in entries {
                match ColumnRole::of(&entry.key) {
                    ColumnRole::DerivedFrom => {
                        for origin in entry.value.items() {
                            record.set(ColumnRole::DerivedFrom, &flat(origin));
                        }
                    }
                    // An outcome with a unit or an error beside it.
                    ColumnRole::Outcome => {
                        record.set(ColumnRole::Outcome, &flat(entry.value.get("value").unwrap_or(&entry.value)))
                    }
                    role => record.set(role, &flat(&entry.value)),
                }
            }
            self.records.push(record);
        }
    }

    pub fn check_records(&self, findings: &mut Findings) {
        let needs_ids = !self.is_answers || self.records.iter().any(Record::has_id);
        records::check(&self.records, needs_ids, self.is_answers, findings);
    }

    pub fn finish(self, path: &Path, findings: &mut Findings) -> CheckKind {
        if self.records.is_empty() {
            findings
                .faults
                .add(path.display(), "this is no scenario or run record, and it has no records of data either.");
        }
        self.check_records(findings);
        if self.is_answers && findings.faults.faults.is_empty() {
            check_answers_file(path, findings);
        }
        CheckKind::Dataset
    }
}

pub fn check_table(path: &Path, findings: &mut Findings) -> Result<(), Error> {
    let table = match Table::read(path, None, &Header::default()).and_then(without_total) {
        Err(error) if error.unreadable => return Err(error),
        other => findings.faults.keep(other),
    };
    let Some(table) = table else { return Ok(()) };
    if table.names.len() < 2 {
        findings
            .faults
            .add(&table.file, "this has one column, so it is no data set. Separate cells by commas or tabs.");
    }
    let roles: Vec<ColumnRole> = table.names.iter().map(|name| ColumnRole::of(name)).collect();
    let read = |row: usize| {
        let mut record = Record::new(table.row_place(row));
        for (column, role) in roles.iter().enumerate().filter(|(column, _)| !is_unnamed(&table.names[*column])) {
            record.set(*role, table.cell(row, column));
        }
        record
    };
    let is_answers = ["question", "answer"].iter().all(|name| matches!(table.find(name), Ok(Some(_))));
    findings.lines.extend(table.notes.iter().cloned());
    records::check(&table.rows().map(read).collect::<Vec<_>>(), roles.contains(&ColumnRole::Id), is_answers, findings);
    if is_answers && findings.faults.faults.is_empty() {
        check_answers(&table, findings);
    }
    Ok(())
}

fn without_total(table: Table) -> Result<Table, Error> {
    let Some(last) = table.rows().next_back().filter(|_| table.origin != Origin::Records) else { return Ok(table) };
    let cells = || (0..table.names.len()).map(|column| table.cell(last, column));
    let label = cells().find(|cell| !cell.is_empty()).unwrap_or("").trim_end_matches(':').to_lowercase();
    let is_summary = ["sum", "average", "mean"].contains(&label.as_str()) && cells().any(str::is_empty);
    if is_summary || ["total", "totals", "grand total"].contains(&label.as_str()) {
        let cause = "the last row looks like a row of totals. Delete it, or move it up if it is a record.";
        return Err(Error::new(table.row_place(last), cause));
    }
    Ok(table)
}

fn check_answers_file(path: &Path, findings: &mut Findings) {
    if let Some(table) = findings.faults.keep(Table::read(path, None, &Header::default())) {
        check_answers(&table, findings);
    }
}

fn check_answers(table: &Table, findings: &mut Findings) {
    if let Some(source) = findings.faults.keep(answers::from_table(table)) {
        findings.lines.extend(source.summary.into_iter().chain(source.warnings));
    }
}

/// Any value as text that is equal for equal values.
fn flat(node: &Node) -> String {
    match &node.content {
        Content::Null => String::new(),
        Content::Scalar(text) => text.trim().into(),
        Content::List(items) => items.iter().map(flat).collect::<Vec<_>>().join("\u{1f}"),
        Content::Map(entries) => {
            let mut pairs: Vec<String> =
                entries.iter().map(|entry| format!("{}={}", entry.key, flat(&entry.value))).collect();
            pairs.sort();
            pairs.join("\u{1f}")
        }
    }
}
