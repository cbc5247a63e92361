//! Reads groups of candidates with their outcomes, from a long or a wide table.
//!
//! Invariant: no outcome is invented or dropped. A blank stays a missing cell, a repeat stays a repeat, and the summary
//! names each row and column that is left out.

mod blocks;
mod column;
mod ditto;
mod fill_down;
mod labels;
mod layout;
mod outcomes;
mod rows;
mod rulings;
mod settings_row;
mod spellings;
mod summary;
mod totals;
mod wide;

use std::path::Path;

use indexmap::IndexMap;
use rsilab_input::table::{Decimal, Header, Table, number};
use rsilab_input::wording::{count, quoted, some_of};
use rsilab_input::{Error, bounds};
use rsilab_record::{Case, Features};

use self::column::{Levels, label, look_alike_warning, look_alikes};
use self::labels::Labels;
use self::layout::{Layout, Named};
use self::outcomes::{Markers, Outcomes};
use self::rows::Rows;
use self::rulings::Rulings;
use self::spellings::Spellings;
use super::{Cell, Pool, PoolGroup, PoolSource};
use crate::{Dataset, Source};

/// The id of the one group of a table that has no group column.
const ONLY_GROUP: &str = "all";

struct Group {
    /// Its first row, as an index into the rows that are records.
    first: usize,
    /// A candidate and an outcome for each cell.
    records: Vec<(u32, Option<f64>)>,
}

pub fn read(path: &Path, pool: &PoolSource) -> Result<Source, Error> {
    let markers = &Markers::of(pool)?;
    let table = &read_table(path, pool, markers)?;
    let rulings = &Rulings::of(&pool.cleaning, table);
    let mut notes = table.notes.clone();
    let mut layout = Layout::of(&wide::Columns { table, markers, rulings }, pool, &mut notes)?;
    if table.rows().len() * layout.outcomes.len() > bounds::ROWS {
        let cause = format!("the table has over {} outcomes, which is the limit. Use a part of it.", bounds::ROWS);
        return Err(Error::unreadable(&table.file, cause));
    }
    let decimal =
        pool.table.decimal.map_or_else(|| number::decimal_mark(table, &layout.outcomes, &layout.labels()), Ok)?;

    let mut labels = Labels::read(table, &layout, rulings, &mut notes)?;
    ditto::fill(&mut labels, &layout, &pool.cleaning.fill_down, rulings)?;
    let filled = fill_down::apply(&mut labels, &layout, &pool.cleaning.fill_down, rulings, &mut notes)?;
    let labels = &labels;
    let Rows { mut records, controls } = rows::select(labels, &layout, &filled, rulings, &mut notes)?;
    if pool.wide && pool.cleaning.data_row.is_none() {
        settings_row::check(labels, &layout, &records, rulings, decimal)?;
    }
    totals::Search { labels, markers, rulings, decimal }.remove(&mut layout, &mut records, &mut notes)?;
    if pool.wide {
        wide::sort_by_name(table, &mut layout.outcomes)?;
    }

    let mut warnings = Vec::new();
    let spellings = Spellings { labels, layout: &layout, rows: &records, rulings, decimal };
    let names = spellings.columns_of_names(&mut warnings)?;
    let mut reader = Reader { table, labels, layout: &layout, rows: &records, decimal, names, warnings };
    let mut outcomes = Outcomes::new(table, markers, decimal);
    let (candidates, candidate_of_row) = reader.candidates();
    let features = reader.levels(&layout.features);
    let groups = reader.groups(&mut outcomes, &candidate_of_row, &features)?;
    let groups = reader.finish(groups, &features)?;
    let pool = Pool::without_unused_candidates(&candidates, groups);
    let summary = [notes, summary::of_pool(&pool, controls, outcomes.censored_cells)].concat();
    let mut source = Source::new(Dataset::new(pool), summary);
    source.set_data_file(path, table.file_id);
    source.censored_cells = outcomes.censored_cells as u64;
    source.warnings = reader.warnings;
    if layout.group.is_empty() {
        source.why_one_case = Some("The table has no group column, so it is one problem and nothing can be held back");
    }
    Ok(source)
}

fn read_table(path: &Path, pool: &PoolSource, markers: &Markers) -> Result<Table, Error> {
    let outcome = pool.outcome.iter().filter(|_| !pool.wide);
    let expected = pool.group.iter().chain(&pool.family).chain(&pool.candidate).chain(outcome).map(String::as_str);
    let header =
        Header { row: pool.table.header_row, expected: expected.collect(), wide: pool.wide, holds_numbers: true };
    let mut table = Table::read(path, pool.table.sheet.as_deref(), &header)?;
    table.extend_header(&header, pool.cleaning.data_row, &|cell| markers.find(cell).is_some())?;
    Ok(table)
}

struct Reader<'a> {
    table: &'a Table,
    labels: &'a Labels<'a>,
    layout: &'a Layout,
    /// The rows that are records.
    rows: &'a [usize],
    decimal: Decimal,
    /// The columns whose labels are text, even if all look like numbers.
    names: Vec<usize>,
    warnings: Vec<String>,
}

impl<'a> Reader<'a> {
    fn levels(&mut self, columns: &[Named]) -> Vec<Levels> {
        let read = |(_, column): &Named| {
            let decimal = Some(self.decimal).filter(|_| !self.names.contains(column));
            Levels::read(self.labels, *column, self.rows, decimal, &mut self.warnings)
        };
        columns.iter().map(read).collect()
    }

    /// The distinct candidates in order, and each row's first.
    fn candidates(&mut self) -> (Vec<Features>, Vec<u32>) {
        let layout = self.layout;
        let mut of_row = vec![0; self.rows.len()];
        if layout.candidate.is_empty() {
            let named = |&column: &usize| [("candidate".into(), label(&self.table.names[column]).into())].into();
            return (layout.outcomes.iter().map(named).collect(), of_row);
        }
        let levels = self.levels(&layout.candidate);
        let key = |index: usize| levels.iter().map(move |levels| levels.of_row[index]);
        let mut order: Vec<usize> = (0..self.rows.len()).collect();
        order.sort_unstable_by(|&a, &b| key(a).cmp(key(b)));
        let mut candidates = Vec::new();
        for same in order.chunk_by(|&a, &b| key(a).eq(key(b))) {
            for &index in same {
                of_row[index] = candidates.len() as u32;
            }
            candidates.push(features(&layout.candidate, &levels, same[0]));
        }
        (candidates, of_row)
    }

    fn labels(&self, index: usize, columns: &'a [usize]) -> impl Iterator<Item = &'a str> + use<'a> {
        let labels = self.labels;
        let row = self.rows[index];
        columns.iter().map(move |&column| label(labels.get(row, column)))
    }

    fn groups(
        &self,
        outcomes: &mut Outcomes,
        candidate_of_row: &[u32],
        features: &[Levels],
    ) -> Result<IndexMap<String, Group>, Error> {
        let table = self.table;
        let layout = self.layout;
        let mut groups = IndexMap::<String, Group>::new();
        let mut faults = Error::default();
        for (index, &row) in self.rows.iter().enumerate() {
            let parts: Vec<&str> = self.labels(index, &layout.group).collect();
            let id = if parts.is_empty() { ONLY_GROUP.into() } else { parts.join("/") };
            let group = groups.entry(id).or_insert(Group { first: index, records: Vec::new() });
            for (offset, &column) in layout.outcomes.iter().enumerate() {
                group.records.push((candidate_of_row[index] + offset as u32, outcomes.read(row, column, &mut faults)));
            }
            let first = table.row_number(self.rows[group.first]);
            if !self.labels(group.first, &layout.group).eq(parts) {
                let cause = format!("this group and that of row {first} get one id when joined by `/`. Rename one.");
                faults.add(table.row_place(row), cause);
            }
            let family = layout.family.as_slice();
            let other_family =
                layout.family.filter(|_| !self.labels(index, family).eq(self.labels(group.first, family)));
            let varying = features.iter().position(|levels| levels.of_row[index] != levels.of_row[group.first]);
            if let Some(column) = other_family.or(varying.map(|feature| layout.features[feature].1)) {
                let cause = format!("this differs from row {first}, which is in the same group");
                let hint = "A family or feature is the same throughout a group: correct it, or choose other columns.";
                faults.add(table.place(row, column), format!("{cause}. {hint}"));
            }
        }
        faults.or(groups)
    }

    fn finish(&mut self, mut groups: IndexMap<String, Group>, levels: &[Levels]) -> Result<Vec<PoolGroup>, Error> {
        groups.sort_unstable_keys();
        let mut finished = Vec::new();
        let mut empty = Vec::new();
        let mut orphans = Vec::new();
        for (id, Group { first, mut records }) in groups {
            // Every arm would fail alike on it, which would pull each contrast towards zero.
            if records.iter().all(|record| record.1.is_none()) {
                empty.push(id);
                continue;
            }
            let family = self.labels(first, self.layout.family.as_slice()).next();
            if family == Some("") {
                orphans.push(id.clone());
            }
            let family = family.filter(|family| !family.is_empty()).unwrap_or(&id).to_owned();
            records.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.unwrap_or(0.0).total_cmp(&b.1.unwrap_or(0.0))));
            let cell =
                |same: &[(u32, Option<f64>)]| Cell(same[0].0, same.iter().filter_map(|record| record.1).collect());
            let cells = records.chunk_by(|a, b| a.0 == b.0).map(cell).collect();
            let features = features(&self.layout.features, levels, first);
            finished.push(PoolGroup { case: Case { id, family, features }, cells });
        }
        if finished.is_empty() {
            let name = quoted(&self.table.label(self.layout.outcomes[0]));
            let cause = format!("no row has both a group and an outcome under {name}. Check the choice of columns.");
            return Err(Error::new(&self.table.file, cause));
        }
        for (ids, remark) in
            [(empty, "left out for having no outcome"), (orphans, "without a family, each now its own")]
        {
            if !ids.is_empty() {
                self.warnings.push(format!("{} {remark}: {}.", count(ids.len(), "group"), some_of(&ids, 5)));
            }
        }
        let alike = look_alikes(finished.iter().map(|group| group.case.id.as_str()))
            .or_else(|| look_alikes(finished.iter().map(|group| group.case.family.as_str())));
        self.warnings.extend(alike.map(|(first, second)| look_alike_warning(first, second)));
        Ok(finished)
    }
}

fn features(columns: &[Named], levels: &[Levels], index: usize) -> Features {
    let value = |levels: &Levels| levels.values[levels.of_row[index] as usize].clone();
    columns.iter().zip(levels).map(|((name, _), levels)| (name.clone(), value(levels))).collect()
}
