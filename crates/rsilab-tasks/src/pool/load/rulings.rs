//! `drop` and `keep`: the rows and columns that the user has ruled on, and the message that asks for a ruling.

use rsilab_input::table::Table;
use rsilab_input::wording::{folded, quoted};

use super::column::label;
use crate::pool::Cleaning;

/// `LABEL`, or `COLUMN=LABEL`, where the label may be empty. A `*` at either end stands for any text.
pub struct Selector {
    pub written: String,
    pub column: Option<usize>,
    label: String,
}

pub struct Rulings {
    pub drop: Vec<Selector>,
    keep: Vec<Selector>,
}

impl Selector {
    fn new(written: &str, table: &Table) -> Self {
        let in_column = written.split_once('=').and_then(|(name, rest)| Some((table.find(name).ok()??, rest)));
        let text = in_column.map_or(written, |(_, rest)| rest);
        Self { written: written.into(), column: in_column.map(|(column, _)| column), label: label(text).into() }
    }

    /// Letter case counts, since `NA` is a gap and `Na` a metal.
    pub fn has_cell(&self, column: usize, cell: &str) -> bool {
        self.column.is_none_or(|own| own == column) && matches(&self.label, label(cell))
    }

    pub fn has_column(&self, table: &Table, column: usize) -> bool {
        matches(&folded(&self.written), &folded(&column_name(table, column)))
    }
}

fn matches(pattern: &str, text: &str) -> bool {
    pattern == text
        || pattern.strip_prefix('*').is_some_and(|end| text.ends_with(end))
        || pattern.strip_suffix('*').is_some_and(|start| text.starts_with(start))
}

impl Rulings {
    pub fn of(cleaning: &Cleaning, table: &Table) -> Self {
        let read = |written: &[String]| written.iter().map(|written| Selector::new(written, table)).collect();
        Self { drop: read(&cleaning.drop), keep: read(&cleaning.keep) }
    }

    /// Whether the user has said what to do with rows that have this label.
    pub fn has_cell(&self, column: usize, cell: &str) -> bool {
        self.drop.iter().chain(&self.keep).any(|selector| selector.has_cell(column, cell))
    }

    pub fn drops_column(&self, table: &Table, column: usize) -> bool {
        self.drop.iter().any(|selector| selector.has_column(table, column))
    }

    pub fn keeps_column(&self, table: &Table, column: usize) -> bool {
        self.keep.iter().any(|selector| selector.has_column(table, column))
    }
}

/// What `drop` and `keep` call a column.
pub fn column_name(table: &Table, column: usize) -> String {
    if table.names[column].is_empty() { format!("column {}", column + 1) } else { table.names[column].clone() }
}

pub fn column_place(table: &Table, column: usize) -> String {
    format!("{}, column {}", table.file, quoted(&table.label(column)))
}

/// The hint that ends a message about a row or column that may not be data.
pub fn drop_or_keep(name: &str) -> String {
    let name = shell_word(name);
    format!("Give --drop {name} to leave it out, or --keep {name} if it is data (`drop` and `keep` in a scenario).")
}

/// The text as a user can paste it into a command. A long one is cut short by a `*`.
pub fn shell_word(text: &str) -> String {
    const LONGEST: usize = 80;
    let shown: String = text.chars().take(LONGEST).take_while(|letter| !letter.is_control()).collect();
    let shown = if shown.len() < text.len() { shown + "*" } else { shown };
    if shown.chars().all(|letter| letter.is_alphanumeric() || "_.,=%/-".contains(letter)) {
        return shown;
    }
    format!("'{}'", shown.replace('\'', r"'\''"))
}
