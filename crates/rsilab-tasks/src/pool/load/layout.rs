//! Which column of a pool's table plays which part.

use rsilab_input::Error;
use rsilab_input::table::{Decimal, Table, is_unnamed, number};
use rsilab_input::wording::{quoted, some_of};

use crate::pool::PoolSource;

/// A column under the name that the scenario gives it, so that the header's letter case does not matter.
pub type Named = (String, usize);

pub struct Layout {
    pub group: Vec<usize>,
    pub family: Option<usize>,
    pub features: Vec<Named>,
    /// In the order of their names. A wide table has none.
    pub candidate: Vec<Named>,
    /// One column, or in a wide table one for each candidate, in the order of their names.
    pub outcomes: Vec<usize>,
}

impl Layout {
    pub fn of(table: &Table, pool: &PoolSource) -> Result<Self, Error> {
        let mut faults = Error::default();
        let mut find = |names: &[String]| -> Vec<Named> {
            names.iter().filter_map(|name| Some((name.clone(), faults.keep(table.column(name))?))).collect()
        };
        let columns = |named: Vec<Named>| named.into_iter().map(|(_, column)| column).collect::<Vec<_>>();
        let mut layout = Self {
            group: columns(find(&pool.group)),
            family: columns(find(pool.family.as_slice())).pop(),
            features: find(&pool.features),
            candidate: find(&pool.candidate),
            outcomes: if pool.wide { Vec::new() } else { columns(find(pool.outcome.as_slice())) },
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
            layout.widen(table)?;
        }
        layout.check_overlap(table).map(|()| layout)
    }

    pub fn labels(&self) -> Vec<usize> {
        self.features.iter().chain(&self.candidate).map(|(_, column)| *column).collect()
    }

    fn widen(&mut self, table: &Table) -> Result<(), Error> {
        let labels = self.labels();
        let is_free = |column: &usize| !labels.contains(column) && self.family != Some(*column);
        let mut free: Vec<usize> = (0..table.names.len()).filter(is_free).collect();
        free.retain(|&column| !table.names[column].is_empty() || table.cells(column).any(|cell| !cell.is_empty()));
        if self.group.is_empty() {
            self.group.push(id_column(table, &free)?);
        }
        free.retain(|column| !self.group.contains(column));
        // Only the first column can be a row index; elsewhere, passing over a column would lose outcomes.
        free.retain(|&column| column > 0 || !is_unnamed(&table.names[column]));
        free.sort_by_key(|&column| super::column::label(&table.names[column]));
        let name = |column: usize| super::column::label(&table.names[column]);
        let cause = if let Some(column) = free.iter().find(|&&column| name(column).is_empty()) {
            format!("column {} has outcomes but no name. Name it or delete it.", column + 1)
        } else if let Some(pair) = free.windows(2).find(|pair| name(pair[0]) == name(pair[1])) {
            format!("columns {} and {} have the same name. Rename one.", pair[0] + 1, pair[1] + 1)
        } else if free.is_empty() {
            "the table has no column of outcomes. Check its separator.".into()
        } else if let Some(&column) = free.iter().find(|&&column| holds_text(table, column)) {
            let hint = "Name it with --group, --family or --features, or delete it.";
            format!("the column {} holds text, so it is not a candidate. {hint}", quoted(name(column)))
        } else {
            self.outcomes = free;
            return Ok(());
        };
        Err(Error::new(&table.file, cause))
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

fn holds_text(table: &Table, column: usize) -> bool {
    let filled = table.cells(column).filter(|cell| !number::is_missing(cell));
    2 * filled.clone().filter(|cell| !number::is_number(cell)).count() > filled.count()
}

/// The column that names a wide table's rows: the first with text or without a name, or else the first of all.
fn id_column(table: &Table, free: &[usize]) -> Result<usize, Error> {
    let is_whole =
        |cell: &str| cell.is_empty() || number::parse(cell, Decimal::Point).is_some_and(|n| n.fract() == 0.0);
    let found = (free.iter().find(|&&column| holds_text(table, column)))
        .or_else(|| free.iter().find(|&&column| is_unnamed(&table.names[column])))
        .or_else(|| free.first().filter(|&&column| table.cells(column).all(is_whole)));
    found.copied().ok_or_else(|| Error::new(&table.file, "no column looks like the rows' names. Name it with --group."))
}
