//! A row of numbers under a wide table's header that describes the candidates, such as their loadings.

use rsilab_input::Error;
use rsilab_input::table::{Decimal, is_unit, number};
use rsilab_input::wording::folded;

use super::labels::Labels;
use super::layout::Layout;
use super::rulings::{Rulings, drop_or_keep};

/// How many rows at the top are tried.
const TOP_ROWS: usize = 3;
/// Fewer outcomes can be round and alike by chance.
const ENOUGH: usize = 4;
const QUANTITIES: [&str; 7] = ["concentration", "dose", "equiv", "loading", "pressure", "temp", "temperature"];

/// Asks about the first rows if their labels or their numbers look like settings, and those of the others do not.
pub fn check(
    labels: &Labels,
    layout: &Layout,
    rows: &[usize],
    rulings: &Rulings,
    decimal: Decimal,
) -> Result<(), Error> {
    let table = labels.table;
    let Some(&column) = layout.group.last() else { return Ok(()) };
    let numbers = |row: usize| -> Vec<f64> {
        layout.outcomes.iter().filter_map(|&column| number::parse(table.cell(row, column), decimal)).collect()
    };
    let is_named_so = |row: &&usize| names_quantity(labels.get(**row, column));
    let has_settings = |row: &&usize| are_settings(numbers(**row));
    let top = rows.iter().take(TOP_ROWS).take_while(|row| is_named_so(row) || has_settings(row)).count();
    let (top, rest) = rows.split_at(top);
    let stands_out = |row: &&usize| {
        let by_name = is_named_so(row) && !rest.iter().any(|other| is_named_so(&other));
        let are_others_measured = || rest.len() >= ENOUGH && !rest.iter().any(|&other| are_round(&numbers(other)));
        by_name || has_settings(row) && are_others_measured()
    };
    let is_open = |row: &&usize| !rulings.has_cell(column, labels.get(**row, column));
    let doubtful: Vec<usize> = top.iter().filter(stands_out).filter(is_open).copied().collect();
    let Some(&below) = doubtful.last().and_then(|last| rows.iter().find(|row| *row > last)) else { return Ok(()) };
    let mut faults = Error::default();
    for row in doubtful {
        let cause = format!(
            "these numbers may describe the candidates. If so, --data-row {} makes the row part of the header. {}",
            table.row_number(below),
            drop_or_keep(labels.get(row, column))
        );
        faults.add(table.row_place(row), cause);
    }
    faults.or(())
}

/// Such as `Loading` or `time (h)`.
fn names_quantity(label: &str) -> bool {
    let bracketed = label.strip_suffix([')', ']']).and_then(|rest| rest.rsplit_once(" (").or(rest.rsplit_once(" [")));
    let mut words = label.split(|letter: char| !letter.is_alphanumeric());
    bracketed.is_some_and(|(_, unit)| is_unit(unit)) || words.any(|word| QUANTITIES.contains(&folded(word).as_str()))
}

fn are_round(numbers: &[f64]) -> bool {
    numbers.len() >= ENOUGH && numbers.iter().all(|number| (2.0 * number).fract() == 0.0)
}

/// A few round values that recur. Outcomes do so too where they reach an end of their scale.
fn are_settings(mut numbers: Vec<f64>) -> bool {
    let (all, are_round) = (numbers.len(), are_round(&numbers));
    numbers.sort_unstable_by(f64::total_cmp);
    numbers.dedup();
    let is_at_end = numbers.contains(&0.0) || numbers.last().is_some_and(|most| [1.0, 100.0].contains(most));
    are_round && 2 * numbers.len() <= all && !is_at_end
}
