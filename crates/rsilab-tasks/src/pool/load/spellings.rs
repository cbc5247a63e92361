//! Labels that are one number in two spellings, such as `3.1` and `3.10`: one dose, or two compounds.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use rsilab_input::Error;
use rsilab_input::table::Decimal;
use rsilab_input::wording::quoted;

use super::column::exact_number;
use super::labels::Labels;
use super::layout::Layout;
use super::rulings::{Rulings, shell_word};

pub struct Spellings<'a> {
    pub labels: &'a Labels<'a>,
    pub layout: &'a Layout,
    pub rows: &'a [usize],
    pub rulings: &'a Rulings,
    pub decimal: Decimal,
}

impl Spellings<'_> {
    /// The columns whose numbers the user keeps as names.
    pub fn columns_of_names(&self, warnings: &mut Vec<String>) -> Result<Vec<usize>, Error> {
        let table = self.labels.table;
        let mut columns = Vec::new();
        let mut faults = Error::default();
        for column in self.layout.labels() {
            let alike = self.alike(column);
            let is_candidate = self.layout.candidate.iter().any(|candidate| candidate.1 == column);
            let remark = |(above, row): (usize, usize)| {
                let (first, second) = (self.labels.get(above, column), self.labels.get(row, column));
                let word = shell_word(&format!("{}={second}", table.label(column)));
                let pair = format!("{} and {} in row {}", quoted(second), quoted(first), table.row_number(above));
                (table.place(row, column), pair, format!("Give --keep {word} if they are two names"))
            };
            if alike.keys().any(|cell| self.rulings.has_cell(column, cell)) {
                columns.push(column);
            } else if let Some(rows) = self.meeting(column, &alike, &self.layout.group).filter(|_| is_candidate) {
                let (place, pair, hint) = remark(rows);
                let cause = format!("{pair} are one number, so they would count as repeats");
                faults.add(place, format!("{cause}. {hint} (`keep` in a scenario), or else spell them alike."));
            } else if let Some(rows) = self.meeting(column, &alike, &[]) {
                // Files that were joined may each spell a number in their own way.
                let (place, pair, hint) = remark(rows);
                warnings.push(format!("{place}: {pair} are read as one number. {hint}."));
            }
        }
        faults.or(columns)
    }

    /// In a column of numbers, those that have several spellings: the bits of each, by its spellings.
    fn alike(&self, column: usize) -> IndexMap<&str, u64> {
        let cells: IndexSet<&str> = self.rows.iter().map(|&row| self.labels.get(row, column)).collect();
        let read = |cell| Some((cell, exact_number(cell, self.decimal)?.to_bits()));
        let numbers: Option<IndexMap<_, _>> = cells.into_iter().filter(|cell| !cell.is_empty()).map(read).collect();
        let mut numbers = numbers.unwrap_or_default();
        let mut counts = HashMap::<u64, usize>::new();
        numbers.values().for_each(|&number| *counts.entry(number).or_default() += 1);
        numbers.retain(|_, number| counts[number] > 1);
        numbers
    }

    /// The first two rows that spell a number differently, and have the same labels in the columns `shared`.
    fn meeting(&self, column: usize, alike: &IndexMap<&str, u64>, shared: &[usize]) -> Option<(usize, usize)> {
        let mut first = HashMap::new();
        self.rows.iter().find_map(|&row| {
            let cell = self.labels.get(row, column);
            let above = *first.entry((*alike.get(cell)?, self.labels.key(row, shared))).or_insert(row);
            (self.plain(self.labels.get(above, column)) != self.plain(cell)).then_some((above, row))
        })
    }

    /// Programs write 87 as `87.0` or `87.00`, and zero with a sign, so those are no spellings of their own.
    fn plain<'b>(&self, cell: &'b str) -> &'b str {
        let mark = if self.decimal == Decimal::Point { '.' } else { ',' };
        let whole = cell.trim_end_matches('0').strip_suffix(mark).unwrap_or(cell);
        if whole == "-0" { "0" } else { whole }
    }
}
