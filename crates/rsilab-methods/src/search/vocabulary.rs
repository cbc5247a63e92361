//! A program as a row of choices, which is how a policy reads and writes one.
//!
//! A policy writes programs of two stages. It reads any program's first and last stage, and rounds the share and the
//! tabu tenure to the nearest option.

use std::sync::LazyLock;

use super::{Acceptance, Neighbourhood, Order, Restart, SearchProgram, Stage, Start};
use crate::wire::Int;

const PER_STAGE: usize = 6;
pub(super) const CHOICES: usize = 1 + 2 * PER_STAGE;
/// The first stage's sixteenths of the budget.
const FIRST_SHARES: [u32; 3] = [2, 8, 14];
const TENURES: [u32; 3] = [0, 2, 8];

/// For each choice, the number of the option taken.
pub(super) type Row = [u8; CHOICES];

/// Each choice's name, with the names of its options.
pub(super) fn names() -> Vec<(String, Vec<String>)> {
    fn texts<T: ToString>(options: &[T]) -> Vec<String> {
        options.iter().map(T::to_string).collect()
    }
    let of_stage = |stage: &str| {
        let choices = [
            ("start", texts(Start::ALL)),
            ("neighbourhood", texts(Neighbourhood::ALL)),
            ("order", texts(Order::ALL)),
            ("acceptance", texts(Acceptance::ALL)),
            ("tabu", texts(&TENURES)),
            ("restart", texts(Restart::ALL)),
        ];
        choices.map(|(choice, options)| (format!("{stage}.{choice}"), options))
    };
    [("first.share".into(), texts(&FIRST_SHARES))]
        .into_iter()
        .chain(of_stage("first"))
        .chain(of_stage("last"))
        .collect()
}

pub(super) fn option_counts() -> impl Iterator<Item = usize> {
    static COUNTS: LazyLock<Vec<usize>> = LazyLock::new(|| names().iter().map(|(_, options)| options.len()).collect());
    COUNTS.iter().copied()
}

pub(super) fn read(program: &SearchProgram) -> Row {
    let nearest = |options: [u32; 3], value: u32| (0..3).min_by_key(|&i| options[usize::from(i)].abs_diff(value));
    let mut row = [0; CHOICES];
    let Some((first, last)) = program.stages.first().zip(program.stages.last()) else { return row };
    let shares: u32 = program.stages.iter().map(|stage| *stage.share).sum();
    row[0] = nearest(FIRST_SHARES, 16 * *first.share / shares).unwrap_or(0);
    for (stage, choices) in [first, last].into_iter().zip(row[1..].chunks_exact_mut(PER_STAGE)) {
        choices.copy_from_slice(&[
            stage.start as u8,
            stage.neighbourhood as u8,
            stage.order as u8,
            stage.acceptance as u8,
            nearest(TENURES, *stage.tabu).unwrap_or(0),
            stage.restart as u8,
        ]);
    }
    row
}

pub(super) fn write(row: Row, seed: u32) -> SearchProgram {
    let row = row.map(usize::from);
    let stage = |share: u32, choices: &[usize]| Stage {
        share: Int::clamped(share),
        start: Start::ALL[choices[0]],
        neighbourhood: Neighbourhood::ALL[choices[1]],
        order: Order::ALL[choices[2]],
        acceptance: Acceptance::ALL[choices[3]],
        tabu: Int::clamped(TENURES[choices[4]]),
        restart: Restart::ALL[choices[5]],
    };
    let share = FIRST_SHARES[row[0]];
    SearchProgram { seed, stages: vec![stage(share, &row[1..]), stage(16 - share, &row[1 + PER_STAGE..])] }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_option_is_read_as_it_was_written() {
        assert_eq!(names().len(), CHOICES);
        for (choice, (_, options)) in names().iter().enumerate() {
            for option in 0..options.len() {
                let mut row = [0; CHOICES];
                row[choice] = option as u8;
                assert_eq!(read(&write(row, 0)), row);
            }
        }
    }
}
