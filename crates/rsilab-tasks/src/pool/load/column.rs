//! A column of labels as levels: its distinct values in order, whatever the order or spelling of its rows.

use std::collections::HashMap;

use indexmap::IndexSet;
use rsilab_input::table::{Decimal, number};
use rsilab_input::wording::{folded, quoted};
use serde_json::Value;

use super::labels::Labels;

pub struct Levels {
    /// Numbers, and null for an empty cell, if every cell is a number; otherwise text.
    pub values: Vec<Value>,
    /// For each row that was asked for, an index into `values`.
    pub of_row: Vec<u32>,
}

impl Levels {
    /// Without a decimal mark, no cell is a number.
    pub fn read(
        labels: &Labels,
        column: usize,
        rows: &[usize],
        decimal: Option<Decimal>,
        warnings: &mut Vec<String>,
    ) -> Self {
        let table = labels.table;
        let mut spellings: IndexSet<&str> = IndexSet::new();
        let spelling_of_row: Vec<u32> =
            rows.iter().map(|&row| spellings.insert_full(labels.get(row, column)).0 as u32).collect();
        let place = |spelling: usize| {
            let first = spelling_of_row.iter().position(|&other| other as usize == spelling).unwrap_or(0);
            table.place(rows[first], column)
        };
        let numbers: Vec<Option<f64>> = spellings.iter().map(|cell| exact_number(cell, decimal?)).collect();
        let texts = || (0..spellings.len()).filter(|&index| numbers[index].is_none() && !spellings[index].is_empty());
        let numeric_count = numbers.iter().flatten().count();
        let numeric = numeric_count > 0 && texts().next().is_none();
        if let Some(odd) = texts().next().filter(|_| numeric_count > texts().count()) {
            let text = quoted(spellings[odd]);
            warnings.push(format!("{}: {text} is not a number, so the whole column is read as text.", place(odd)));
        } else if spellings.iter().all(|cell| cell.is_empty()) {
            warnings.push(format!("The column {} has no values.", quoted(&table.label(column))));
        } else if let Some((first, second)) = look_alikes(texts().map(|index| spellings[index])) {
            let at = place(spellings.get_index_of(second).unwrap_or(0));
            warnings.push(format!("{at}: {}", look_alike_warning(first, second)));
        }

        let compare = |a: usize, b: usize| {
            if numeric {
                numbers[a].unwrap_or(f64::MIN).total_cmp(&numbers[b].unwrap_or(f64::MIN))
            } else {
                label(spellings[a]).cmp(label(spellings[b]))
            }
        };
        let mut order: Vec<usize> = (0..spellings.len()).collect();
        order.sort_unstable_by(|&a, &b| compare(a, b));
        let mut values = Vec::new();
        let mut level = vec![0; order.len()];
        for same in order.chunk_by(|&a, &b| compare(a, b).is_eq()) {
            for &spelling in same {
                level[spelling] = values.len() as u32;
            }
            values.push(if numeric {
                numbers[same[0]].map_or(Value::Null, json)
            } else {
                label(spellings[same[0]]).into()
            });
        }
        Self { values, of_row: spelling_of_row.into_iter().map(|spelling| level[spelling as usize]).collect() }
    }
}

/// The text as written, except that `87.0` is `87`: a workbook cannot tell them apart.
pub fn label(cell: &str) -> &str {
    let is_whole = |digits: &str| digits.parse::<i64>().is_ok();
    cell.strip_suffix(".0").or(cell.strip_suffix(",0")).filter(|whole| is_whole(whole)).unwrap_or(cell)
}

/// A long run of digits is a serial number, which would lose its last digits as a float.
pub fn exact_number(cell: &str, decimal: Decimal) -> Option<f64> {
    number::parse(cell, decimal).filter(|_| cell.len() <= 15 || !cell.bytes().all(|byte| byte.is_ascii_digit()))
}

fn json(number: f64) -> Value {
    if number.fract() == 0.0 && number.abs() < 1e15 { (number as i64).into() } else { number.into() }
}

/// Two labels that are probably one, typed in two ways. They stay apart, since case matters in a formula.
pub fn look_alikes<'a>(labels: impl Iterator<Item = &'a str>) -> Option<(&'a str, &'a str)> {
    let mut seen = HashMap::new();
    labels.into_iter().find_map(|label| {
        let first = *seen.entry(folded(label.trim_end_matches('.'))).or_insert(label);
        (first != label).then_some((first, label))
    })
}

pub fn look_alike_warning(first: &str, second: &str) -> String {
    let first = quoted(first);
    let second = quoted(second);
    format!("{first} and {second} differ only in case, spacing or a full stop, and count as two. Respell one if not.")
}
