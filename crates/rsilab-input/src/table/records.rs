//! JSON or YAML records as a table: a key is a column, and a list or a mapping is a cell of JSON.

use std::borrow::Cow;
use std::path::Path;

use indexmap::IndexSet;
use serde_json::Value;

use super::Grid;
use crate::document::{self, Content, Entry, Node};
use crate::{Error, bounds};

/// The keys under which a whole file may list its records.
const LIST_KEYS: [&str; 8] = ["records", "items", "examples", "data", "questions", "problems", "rows", "instances"];

/// The first row of the result names the columns.
pub fn read(path: &Path, text: &str) -> Result<Grid, Error> {
    let mut records = Records::default();
    let mut faults = Error::default();
    // Only a file's one value can wrap its records, so the first waits until it is known to be alone or not.
    let (mut first, mut count) = (None, 0);
    document::each_value(path, text, &mut faults, |value, faults| {
        count += 1;
        match first.take() {
            None if count == 1 => first = Some(value),
            earlier => earlier.iter().chain([&value]).for_each(|value| records.add_all(listed(value, 2), faults)),
        }
    })?;
    if let Some(only) = first {
        match transposed(&only) {
            Some(rows) => records.add_all(&rows, &mut faults),
            None => records.add_all(listed(&only, LIST_KEYS.len()), &mut faults),
        }
    }
    faults.or(records.into_grid().map_err(|cause| Error::unreadable(path.display(), cause))?)
}

/// `keys` is how many of [`LIST_KEYS`] count.
fn listed(value: &Node, keys: usize) -> &[Node] {
    let lists_records = |list: &&Node| !list.is_map() && list.items().first().is_some_and(Node::is_map);
    LIST_KEYS[..keys].iter().filter_map(|key| value.get(key)).find(lists_records).unwrap_or(value).items()
}

/// The records of a mapping from ids to records, or from names to whole columns, as pandas writes by default.
fn transposed(value: &Node) -> Option<Vec<Node>> {
    let entries = value.entries();
    let first = &entries.first()?.value;
    let record =
        |place: &Node, entries| Node { place: place.place.clone(), content: Content::Map(entries), is_quoted: false };
    let is_numbered = first.is_map() && first.entries().iter().all(|cell| cell.key.parse::<u64>().is_ok());
    if !is_numbered && entries.iter().all(|entry| entry.value.is_map()) {
        let with_id = |entry: &Entry| {
            let id = Node { content: Content::Scalar(entry.key.clone()), ..record(&entry.value, Vec::new()) };
            let id = entry.value.get("id").is_none().then(|| Entry { key: "id".into(), value: id, ..entry.clone() });
            record(&entry.value, id.into_iter().chain(entry.value.entries().iter().cloned()).collect())
        };
        return Some(entries.iter().map(with_id).collect());
    }
    let columns = entries.iter().map(|entry| match &entry.value.content {
        Content::List(cells) if !cells.first()?.is_map() || entries.len() > 2 => Some(Vec::from_iter(cells)),
        Content::Map(cells) if cells.iter().map(|it| &it.key).eq(first.entries().iter().map(|it| &it.key)) => {
            Some(cells.iter().map(|cell| &cell.value).collect())
        }
        _ => None,
    });
    let columns: Vec<Vec<&Node>> = columns.collect::<Option<_>>()?;
    let row = |row: usize| {
        let cell = |(entry, cells): (&Entry, &Vec<&Node>)| Entry {
            key: entry.key.clone(),
            place: entry.place.clone(),
            value: cells[row].clone(),
        };
        record(columns[0][row], entries.iter().zip(&columns).map(cell).collect())
    };
    columns.iter().all(|cells| cells.len() == columns[0].len()).then(|| (0..columns[0].len()).map(row).collect())
}

#[derive(Default)]
pub struct Records {
    names: IndexSet<String>,
    body: Grid,
    /// Why no more fit.
    full: Option<String>,
}

impl Records {
    fn add_all(&mut self, records: &[Node], faults: &mut Error) {
        for record in records.iter().take(bounds::ROWS + 1) {
            if !record.is_map() {
                faults.add(&record.place, "a record must be an object. Write it as {\"column\": value, ...}.");
            }
            self.add(record.place.line, record.entries().iter().map(|entry| (&entry.key, cell(&entry.value))));
        }
    }

    pub fn add<'a>(&mut self, number: u32, fields: impl Iterator<Item = (&'a String, Cow<'a, str>)>) {
        if self.is_full() {
            return;
        }
        let mut cells = Vec::new();
        for (name, cell) in fields {
            let column = self.names.get_index_of(name).unwrap_or_else(|| self.names.insert_full(name.clone()).0);
            cells.resize(cells.len().max(column + 1), Cow::default());
            cells[column] = cell;
        }
        self.full = self.body.push(number, cells).err();
    }

    pub fn is_full(&self) -> bool {
        self.full.is_some()
    }

    pub fn into_grid(self) -> Result<Grid, String> {
        self.full.map_or(Ok(()), Err)?;
        let mut grid = Grid::default();
        grid.push(0, &self.names)?;
        for row in 0..self.body.rows.len() {
            grid.push(self.body.rows[row].0, self.body.row(row))?;
        }
        Ok(grid)
    }
}

fn cell(node: &Node) -> Cow<'_, str> {
    match &node.content {
        Content::Null => "".into(),
        Content::Scalar(text) => text.into(),
        Content::List(_) | Content::Map(_) => as_json(node).to_string().into(),
    }
}

/// Unlike [`Node::free_form`], it keeps every digit of a number.
fn as_json(node: &Node) -> Value {
    match &node.content {
        Content::Scalar(text) if !node.is_quoted => serde_json::from_str(text).unwrap_or_else(|_| text.as_str().into()),
        Content::List(items) => items.iter().map(as_json).collect(),
        Content::Map(entries) => entries.iter().map(|entry| (&*entry.key, as_json(&entry.value))).collect(),
        Content::Null | Content::Scalar(_) => node.free_form(),
    }
}
