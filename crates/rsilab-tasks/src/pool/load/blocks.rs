//! Further blocks under titles of their own, which may hold repeats or another quantity, such as standard deviations.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use rsilab_input::table::{Table, number};

use super::labels::Labels;
use super::layout::Layout;
use super::totals::Word;

pub struct Block {
    /// The title's row is the first.
    pub rows: Range<usize>,
    /// Where the title stands.
    pub column: usize,
}

/// The blocks that mostly have the groups and candidates of rows above them. Any other is only more of the table.
pub fn repeating(labels: &Labels, layout: &Layout, is_header: &dyn Fn(usize) -> bool) -> Vec<Block> {
    let keys = layout.keys();
    let titles = titles(labels, layout, is_header);
    let ends = titles.iter().skip(1).map(|title| title.0).chain([labels.table.rows().end]);
    let mut above = HashSet::new();
    let mut read = 0;
    let mut blocks = Vec::new();
    for (&(title, column), end) in titles.iter().zip(ends) {
        above.extend((read..title).map(|row| labels.key(row, &keys)));
        read = title;
        let rows = (title + 1..end).filter(|&row| !is_header(row));
        if 2 * rows.clone().filter(|&row| above.contains(&labels.key(row, &keys))).count() > rows.count() {
            blocks.push(Block { rows: title..end, column });
        }
    }
    blocks
}

/// The row and column of each text that has a row to itself, and after which the table starts afresh.
fn titles(labels: &Labels, layout: &Layout, is_header: &dyn Fn(usize) -> bool) -> Vec<(usize, usize)> {
    let table = labels.table;
    let keys = layout.keys();
    let follows_gap = |row: usize| table.row_number(row) > table.row_number(row - 1) + 1;
    let starts_afresh = |&(row, _): &(usize, usize)| {
        is_header(row + 1) || labels.key(row + 1, &keys) == labels.key(0, &keys) || follows_gap(row) && !follows_gap(1)
    };
    let inner = 1..table.rows().end.saturating_sub(1);
    let mut titles: Vec<_> =
        inner.filter_map(|row| Some((row, lone_text(table, row)?))).filter(starts_afresh).collect();
    // A group that has no outcome also has a row to itself, but is named again with each repeat.
    let mut uses = HashMap::<_, usize>::new();
    for column in titles.iter().map(|title| title.1).collect::<HashSet<_>>() {
        table.cells(column).for_each(|cell| *uses.entry((column, cell)).or_default() += 1);
    }
    titles.retain(|&(row, column)| {
        let text = table.cell(row, column);
        uses[&(column, text)] == 1 || Word::of(text).is_some_and(Word::is_whole)
    });
    titles
}

fn lone_text(table: &Table, row: usize) -> Option<usize> {
    let mut filled = (0..table.names.len()).filter(|&column| !table.cell(row, column).is_empty());
    filled.next().filter(|&column| filled.next().is_none() && !number::is_number(table.cell(row, column)))
}
