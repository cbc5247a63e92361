//! Which columns of a wide table are candidates, and which name or number its rows.

use std::collections::HashSet;

use rsilab_input::Error;
use rsilab_input::table::{Decimal, Table, is_unnamed, number};
use rsilab_input::wording::{folded, quoted};

use super::column::label;
use super::outcomes::Markers;
use super::rulings::{Rulings, column_name, column_place, drop_or_keep, shell_word};

/// What pandas, R, Polars, Spark and people call a column of row numbers.
#[rustfmt::skip]
const ROW_NUMBERS: [&str; 24] = [
    "", "#", "__index_level_0__", "_c0", "level_0", "entry", "idx", "index", "line", "no", "nr", "number", "n°", "obs", "row",
    "row id", "row names", "row no", "row nr", "row number", "rowid", "rowname", "s no", "x",
];
/// The last word of a name such as `dataset_id`.
const IDS: [&str; 7] = ["did", "id", "index", "key", "no", "nr", "number"];
/// Fewer rows can count up by chance.
const ROWS_TO_COUNT: usize = 4;

pub struct Columns<'a> {
    pub table: &'a Table,
    pub markers: &'a Markers,
    pub rulings: &'a Rulings,
}

impl Columns<'_> {
    /// The column that names the rows: one of text, or else of ids, or else of row numbers.
    pub fn find_names(&self, free: &[usize]) -> Result<usize, Error> {
        let table = self.table;
        let is_whole = |cell: &str| cell.is_empty() || whole(cell).is_some();
        let find = |test: &dyn Fn(usize) -> bool| free.iter().copied().find(|&column| test(column));
        let first = find(&|column| !self.numbers_rows(column));
        // Further right, a text that repeats is more likely a candidate that mostly failed.
        let found =
            find(&|column| self.holds_text(column) && (Some(column) == first || self.is_mostly_distinct(column)))
                .or_else(|| first.filter(|&column| is_id(&table.names[column]) && table.cells(column).all(is_whole)))
                .or_else(|| find(&|column| is_unnamed(&table.names[column]) && table.cells(column).all(is_whole)))
                .or_else(|| free.first().copied().filter(|&column| is_unnamed(&table.names[column])))
                .or_else(|| free.first().copied().filter(|&column| table.cells(column).all(is_whole)));
        found.ok_or_else(|| Error::new(&table.file, "no column looks like the rows' names. Name it with --group."))
    }

    /// The columns that have no other part, without those that number the rows.
    pub fn candidates(
        &self,
        mut free: Vec<usize>,
        group: &[usize],
        notes: &mut Vec<String>,
    ) -> Result<Vec<usize>, Error> {
        let table = self.table;
        // Among the outcomes, passing over a column on the strength of its name could lose a candidate.
        let leading = free.iter().take_while(|&&column| self.is_index(column, group)).count();
        for column in free.drain(..leading) {
            notes.push(format!("Left out column {}, which numbers the rows.", column + 1));
        }
        let mut faults = Error::default();
        for &column in &free {
            let name = column_name(table, column);
            if self.holds_text(column) {
                let hint = format!(
                    "Name it with --group, --family or --features, or give --drop {}. If the text stands for outcomes, \
                     give --missing TEXT or --censored TEXT=NUMBER.",
                    shell_word(&name)
                );
                faults.add(
                    &table.file,
                    format!("the column {} holds text, so it is not a candidate. {hint}", quoted(&table.label(column))),
                );
            } else if !self.rulings.keeps_column(table, column) && self.may_describe_rows(column, &free) {
                let cause =
                    "these whole numbers may number or describe the rows. If so, --group or --features can name them.";
                faults.add(column_place(table, column), format!("{cause} {}", drop_or_keep(&name)));
            }
        }
        faults.or(free)
    }

    fn is_index(&self, column: usize, group: &[usize]) -> bool {
        let is_unnamed = is_unnamed(&self.table.names[column]);
        let is_outside = group.iter().any(|&names| column < names) || counts_up(self.table, column);
        !self.rulings.keeps_column(self.table, column)
            && (column == 0 && is_unnamed && self.holds_text(column)
                || is_unnamed
                    && is_outside
                    && self.table.cells(column).all(|cell| number::is_missing(cell) || whole(cell).is_some())
                || is_outside && self.numbers_rows(column))
    }

    fn numbers_rows(&self, column: usize) -> bool {
        let name = &self.table.names[column];
        // R and pandas number the names that repeat: `X`, `X.1`.
        let stem = name.rsplit_once('.').filter(|(_, copy)| whole(copy).is_some()).map_or(&name[..], |(stem, _)| stem);
        let is_listed = ROW_NUMBERS.contains(&stem) || ROW_NUMBERS.contains(&words(stem).as_str());
        let is_named_so = is_unnamed(name) || !number::is_number(name) && is_listed;
        // A letter such as `x` is also a name for a candidate.
        let is_sure = is_unnamed(name) || stem.len() > 1 || counts_up(self.table, column);
        is_named_so && is_sure && self.is_distinct_and_whole(column)
    }

    fn may_describe_rows(&self, column: usize, free: &[usize]) -> bool {
        let table = self.table;
        let filled = || table.cells(column).filter(|cell| !number::is_missing(cell));
        if !filled().all(|cell| whole(cell).is_some()) || filled().next().is_none() {
            return false;
        }
        if self.numbers_rows(column) || is_id(&table.names[column]) {
            return true;
        }
        // Two neighbours stand for the other columns, so that the cost does not grow with their number.
        let position = free.binary_search(&column).unwrap_or(0);
        let middle = free.len() / 2;
        let others = [middle, free.len() - 1, 0].into_iter().filter(|&other| other != position).take(2);
        let others: Vec<usize> = others.map(|other| free[other]).collect();
        let numbers = |column: usize| table.cells(column).filter_map(any_number);
        let has_fractions = |other: usize| numbers(other).any(|number| number.fract() != 0.0);
        if counts_up(table, column) {
            let is_at_edge = position == 0 || position + 1 == free.len();
            let stands_out =
                is_at_edge && numbers(column).is_sorted() || others.iter().all(|&other| has_fractions(other));
            return table.rows().len() >= ROWS_TO_COUNT
                && stands_out
                && !others.iter().any(|&other| has_even_steps(numbers(other)));
        }
        // Such as a year or a size beside error rates.
        let least = numbers(column).fold(f64::INFINITY, f64::min);
        let is_far_below =
            |&other: &usize| has_fractions(other) && numbers(other).all(|number| 2.0 * number.abs() <= least);
        table.rows().len() >= ROWS_TO_COUNT && !others.is_empty() && others.iter().all(is_far_below)
    }

    fn holds_text(&self, column: usize) -> bool {
        let filled = self.table.cells(column).filter(|cell| !number::is_missing(cell));
        let is_text = |cell: &&str| !number::is_number(cell) && self.markers.find(cell).is_none();
        2 * filled.clone().filter(is_text).count() > filled.count()
    }

    fn is_mostly_distinct(&self, column: usize) -> bool {
        2 * self.table.cells(column).collect::<HashSet<_>>().len() > self.table.rows().len()
    }

    /// A row of totals may have a word or nothing there.
    fn is_distinct_and_whole(&self, column: usize) -> bool {
        let numbers = || self.table.cells(column).filter(|cell| number::is_number(cell));
        let mut seen = HashSet::new();
        numbers().all(|cell| whole(cell).is_some_and(|number| seen.insert(number)))
            && 2 * seen.len() > self.table.rows().len()
    }
}

/// Puts the candidates in the order of their names, which must be distinct.
pub fn sort_by_name(table: &Table, columns: &mut [usize]) -> Result<(), Error> {
    let name = |column: usize| label(&table.names[column]);
    columns.sort_by_key(|&column| name(column));
    let second_row = || match table.rows().nth(1) {
        Some(row) => format!(" If the header has a second row, give --data-row {}.", table.row_number(row)),
        None => String::new(),
    };
    let cause = if let Some(&column) = columns.iter().find(|&&column| is_unnamed(name(column))) {
        let word = shell_word(&column_name(table, column));
        format!("column {} has outcomes but no name. Name it, or give --drop {word}.{}", column + 1, second_row())
    } else if let Some(pair) = columns.windows(2).find(|pair| name(pair[0]) == name(pair[1])) {
        format!("columns {} and {} have the same name. Rename one.{}", pair[0] + 1, pair[1] + 1, second_row())
    } else if columns.is_empty() {
        "the table has no column of outcomes. Check its separator.".into()
    } else {
        return Ok(());
    };
    Err(Error::new(&table.file, cause))
}

fn words(name: &str) -> String {
    folded(&name.replace(['_', '.', '-'], " "))
}

fn is_id(name: &str) -> bool {
    words(name).rsplit(' ').next().is_some_and(|last| IDS.contains(&last)) && name != "NO" || name.ends_with("Id")
}

fn any_number(cell: &str) -> Option<f64> {
    number::parse(cell, Decimal::Point).or_else(|| number::parse(cell, Decimal::Comma))
}

fn whole(cell: &str) -> Option<i64> {
    any_number(cell).filter(|number| number.fract() == 0.0).map(|number| number as i64)
}

/// Whether the column holds 0, 1, 2 or 1, 2, 3 and so on, in any order.
fn counts_up(table: &Table, column: usize) -> bool {
    let mut numbers: Vec<i64> = table.cells(column).map_while(whole).collect();
    numbers.sort_unstable();
    let from = |start: i64| numbers.iter().zip(start..).all(|(number, expected)| *number == expected);
    2 * numbers.len() > table.rows().len() && (from(0) || from(1))
}

fn has_even_steps(numbers: impl Iterator<Item = f64>) -> bool {
    let first: Vec<f64> = numbers.take(ROWS_TO_COUNT).collect();
    first.windows(3).all(|three| (three[0] + three[2] - 2.0 * three[1]).abs() < 1e-9)
}
