//! Which column of a pool's table plays which part.

use rsilab_input::Error;
use rsilab_input::table::{Table, is_unnamed, number};
use rsilab_input::wording::{count, quoted, some_of};

use super::wide::Columns;
use crate::pool::PoolSource;

/// A column under the name that the scenario gives it, so that the header's letter case does not matter.
pub type Named = (String, usize);

pub struct Layout {
    pub group: Vec<usize>,
    pub family: Option<usize>,
    pub features: Vec<Named>,
    /// In the order of their names. A wide table has none.
    pub candidate: Vec<Named>,
    /// One column, or in a wide table one for each candidate.
    pub outcomes: Vec<usize>,
}

impl Layout {
    pub fn of(columns: &Columns, pool: &PoolSource, notes: &mut Vec<String>) -> Result<Self, Error> {
        let table = columns.table;
        let mut faults = Error::default();
        let mut find = |names: &[String]| -> Vec<Named> {
            names.iter().filter_map(|name| Some((name.clone(), faults.keep(table.column(name))?))).collect()
        };
        let positions = |named: Vec<Named>| named.into_iter().map(|(_, column)| column).collect::<Vec<_>>();
        let mut layout = Self {
            group: positions(find(&pool.group)),
            family: positions(find(pool.family.as_slice())).pop(),
            features: find(&pool.features),
            candidate: find(&pool.candidate),
            outcomes: if pool.wide { Vec::new() } else { positions(find(pool.outcome.as_slice())) },
        };
        layout.candidate.sort();
        let mut refuse = |cause: &str| faults.add(&table.file, cause);
        if pool.wide && !pool.candidate.is_empty() {
            refuse("a wide table's candidates are its columns. Leave --candidate out.");
        } else if !pool.wide && (pool.candidate.is_empty() || pool.outcome.is_none()) {
            let named = (0..table.names.len()).filter(|&column| !number::is_number(&table.names[column]));
            let names = some_of(named.map(|column| table.label(column)), 60);
            let names = if names.is_empty() { format!("1 to {}", table.names.len()) } else { names };
            refuse(&format!("a pool needs --candidate and --outcome, or --wide. The columns are {names}."));
        } else if !pool.wide && pool.group.is_empty() && pool.family.is_some() {
            refuse("a family is a set of groups. Name the group column with --group.");
        }
        faults.or(())?;
        if pool.wide {
            layout.widen(columns, notes)?;
        }
        layout.check_overlap(table).map(|()| layout)
    }

    pub fn labels(&self) -> Vec<usize> {
        self.features.iter().chain(&self.candidate).map(|(_, column)| *column).collect()
    }

    /// The group and candidate columns, from left to right.
    pub fn keys(&self) -> Vec<usize> {
        let mut keys: Vec<usize> =
            self.group.iter().copied().chain(self.candidate.iter().map(|(_, column)| *column)).collect();
        keys.sort_unstable();
        keys
    }

    /// Every column that has a part and holds no outcomes, from left to right.
    pub fn all_labels(&self) -> Vec<usize> {
        let mut columns = [&self.group[..], self.family.as_slice(), &self.labels()].concat();
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    fn widen(&mut self, columns: &Columns, notes: &mut Vec<String>) -> Result<(), Error> {
        let table = columns.table;
        let taken = self.all_labels();
        let mut free: Vec<usize> = (0..table.names.len()).filter(|column| !taken.contains(column)).collect();
        free.retain(|&column| !is_unnamed(&table.names[column]) || table.cells(column).any(|cell| !cell.is_empty()));
        let (dropped, mut free): (Vec<usize>, Vec<usize>) =
            free.into_iter().partition(|&column| columns.rulings.drops_column(table, column));
        if !dropped.is_empty() {
            let names = some_of(dropped.iter().map(|&column| table.label(column)), 5);
            notes.push(format!("Left out {} as asked: {names}.", count(dropped.len(), "column")));
        }
        if self.group.is_empty() {
            self.group.push(columns.find_names(&free)?);
        }
        free.retain(|column| !self.group.contains(column));
        self.outcomes = columns.candidates(free, &self.group, notes)?;
        Ok(())
    }

    fn check_overlap(&self, table: &Table) -> Result<(), Error> {
        let mut used = [&self.group[..], &self.labels(), &self.outcomes].concat();
        // A group or family may be shown to the program, but neither may be a choice or give the outcome away.
        used.retain(|column| !self.features.iter().any(|feature| feature.1 == *column && self.group.contains(column)));
        used.extend(self.family.filter(|column| self.outcomes.contains(column)));
        used.sort_unstable();
        let Some(pair) = used.windows(2).find(|pair| pair[0] == pair[1]) else { return Ok(()) };
        let name = quoted(&table.label(pair[0]));
        Err(Error::new(&table.file, format!("the column {name} is given two parts. Name it once.")))
    }
}
