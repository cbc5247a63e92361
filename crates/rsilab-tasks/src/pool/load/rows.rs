//! Which rows of a pool's table are records.

use rsilab_input::Error;
use rsilab_input::wording::{count, quoted};

use super::blocks::{self, Block};
use super::labels::Labels;
use super::layout::Layout;
use super::rulings::{Rulings, Selector, drop_or_keep};
use super::totals::Word;

pub struct Rows {
    pub records: Vec<usize>,
    /// How many have no group.
    pub controls: usize,
}

/// `filled` are the columns whose labels stand only on their first rows.
pub fn select(
    labels: &Labels,
    layout: &Layout,
    filled: &[usize],
    rulings: &Rulings,
    notes: &mut Vec<String>,
) -> Result<Rows, Error> {
    let table = labels.table;
    let mut records: Vec<usize> = table.rows().collect();
    let mut leave_out = |test: &dyn Fn(usize) -> bool| {
        let before = records.len();
        records.retain(|&row| !test(row));
        before - records.len()
    };
    let keys = layout.keys();
    let used = [&keys[..], &layout.outcomes].concat();
    // Files that were joined end to end.
    let is_header = |row: usize| used.iter().all(|&column| table.cell(row, column) == table.names[column]);
    match leave_out(&is_header) {
        0 => {}
        headers => notes.push(format!("Left out {} of the header.", count(headers, "copy"))),
    }
    let mut faults = Error::default();
    let mut titles = Vec::new();
    for Block { rows, column } in blocks::repeating(labels, layout, &is_header) {
        let title = table.cell(rows.start, column);
        titles.push((rows.start, column));
        if rulings.drop.iter().any(|selector| selector.has_cell(column, title)) {
            let left_out = count(leave_out(&|row| row > rows.start && rows.contains(&row)), "row");
            notes.push(format!("Left out {left_out} under {} as asked.", quoted(title)));
        } else if !rulings.has_cell(column, title) {
            let cause = "the block under this title has the labels of rows above, but may hold no repeats of them.";
            faults.add(table.row_place(rows.start), format!("{cause} {}", drop_or_keep(title)));
        }
    }
    leave_out(&|row| titles.binary_search_by_key(&row, |title| title.0).is_ok());
    let others: Vec<usize> = (0..table.names.len()).filter(|column| !used.contains(column)).collect();
    for selector in &rulings.drop {
        let is_selected = |row: usize| selects(selector, labels, row, &keys, &others);
        match leave_out(&is_selected) {
            0 if titles.iter().any(|&(row, column)| selector.has_cell(column, table.cell(row, column))) => {}
            0 if table.rows().any(is_selected) => {}
            0 if (0..table.names.len()).any(|column| selector.has_column(table, column) && !used.contains(&column)) => {
            }
            0 => {
                let cause = format!("{} is no row's label and no spare column's name", quoted(&selector.written));
                faults
                    .add(&table.file, format!("{cause}, so it cannot be dropped. Check its spelling and letter case."));
            }
            rows => notes.push(format!("Left out {} as asked: {}.", count(rows, "row"), quoted(&selector.written))),
        }
    }
    if layout.group.iter().any(|column| filled.contains(column)) {
        // In an outline, a group's name has a row to itself.
        let rest: Vec<usize> = used.iter().copied().filter(|column| !layout.group.contains(column)).collect();
        leave_out(&|row| rest.iter().all(|&column| labels.get(row, column).is_empty()));
    }
    let controls = leave_out(&|row| layout.group.iter().any(|&column| labels.get(row, column).is_empty()));
    faults.or(Rows { records, controls })
}

/// Outside the group and candidate columns, a bare label is only ever a word such as `mean`: `3` is not a row number.
fn selects(selector: &Selector, labels: &Labels, row: usize, keys: &[usize], others: &[usize]) -> bool {
    let has = |&column: &usize| selector.has_cell(column, labels.get(row, column));
    let counts = |&column: &usize| selector.column.is_some() || Word::of(labels.get(row, column)).is_some();
    keys.iter().any(has) || others.iter().any(|column| has(column) && counts(column))
}
