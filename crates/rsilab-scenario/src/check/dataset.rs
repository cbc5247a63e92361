//! A data set on its own, as a table or as JSON records: reads either into [`Record`]s.

use std::path::Path;

use rsilab_input::Error;
use rsilab_input::document::{Content, Node};
use rsilab_input::table::{Header, Table, is_unnamed};

use super::records::{self, Record, Role};
use super::shapes::placeholders_within;
use super::{CheckKind, Log};
use crate::source::answers;

/// The keys under which an object may list its records.
pub const LIST_KEYS: [&str; 2] = ["records", "items"];

#[derive(Default)]
pub struct Dataset {
    records: Vec<Record>,
    is_answers: bool,
}

impl Dataset {
    pub fn add(&mut self, root: &Node, log: &mut Log) {
        let list = root.any_of(&LIST_KEYS);
        if list.is_some() {
            let others = root.entries().iter().filter(|entry| !LIST_KEYS.contains(&entry.key.as_str())).cloned();
            placeholders_within(
                &Node { place: root.place.clone(), content: Content::Map(others.collect()), is_quoted: false },
                "the data set",
                log,
            );
        }
        for node in list.unwrap_or(root).items() {
            if !node.is_map() {
                log.faults.add(&node.place, "a record must be an object. Write it as {\"id\": ..., \"outcome\": ...}.");
                continue;
            }
            self.is_answers |= node.get("question").is_some() && node.get("answer").is_some();
            let mut record = Record::new(node.place.to_string());
            let mut entries: Vec<_> = node.entries().iter().collect();
            entries.sort_by_key(|entry| &entry.key);
            for entry in entries {
                match Role::of(&entry.key) {
                    Role::DerivedFrom => {
                        entry.value.items().iter().for_each(|origin| record.set(Role::DerivedFrom, &flat(origin)));
                    }
                    // An outcome with a unit or an error beside it.
                    Role::Outcome => record.set(Role::Outcome, &flat(entry.value.get("value").unwrap_or(&entry.value))),
                    role => record.set(role, &flat(&entry.value)),
                }
            }
            self.records.push(record);
        }
    }

    pub fn judge(&self, log: &mut Log) {
        records::judge(&self.records, true, self.is_answers, log);
    }

    pub fn finish(self, path: &Path, log: &mut Log) -> CheckKind {
        if self.records.is_empty() {
            log.faults.add(path.display(), "this is no scenario or run record, and it has no records of data either.");
        }
        self.judge(log);
        if self.is_answers && log.faults.faults.is_empty() {
            let table = log.faults.keep(Table::read(path, None, &Header::default()));
            table.inspect(|table| check_answers(table, log));
        }
        CheckKind::Dataset
    }
}

pub fn check_table(path: &Path, log: &mut Log) -> Result<(), Error> {
    let table = match Table::read(path, None, &Header::default()) {
        Err(error) if error.unreadable => return Err(error),
        other => log.faults.keep(other),
    };
    let Some(table) = table else { return Ok(()) };
    if table.names.len() < 2 {
        log.faults.add(&table.file, "this has one column, so it is no data set. Separate cells by commas or tabs.");
    }
    let roles: Vec<Role> = table.names.iter().map(|name| Role::of(name)).collect();
    let read = |row: usize| {
        let mut record = Record::new(table.row_place(row));
        for (column, role) in roles.iter().enumerate().filter(|(column, _)| !is_unnamed(&table.names[*column])) {
            record.set(*role, table.cell(row, column));
        }
        record
    };
    let is_answers = ["question", "answer"].iter().all(|name| matches!(table.find(name), Ok(Some(_))));
    log.lines.extend(table.notes.iter().cloned());
    records::judge(&table.rows().map(read).collect::<Vec<_>>(), roles.contains(&Role::Id), is_answers, log);
    if is_answers && log.faults.faults.is_empty() {
        check_answers(&table, log);
    }
    Ok(())
}

fn check_answers(table: &Table, log: &mut Log) {
    if let Some(source) = log.faults.keep(answers::from_table(table, None)) {
        log.lines.extend(source.summary.into_iter().chain(source.warnings));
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
