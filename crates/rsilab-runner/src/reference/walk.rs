//! The self-avoiding walk of Bošković, Brglez and Brest: always step to the best neighbour not yet visited.

use std::collections::HashSet;

use rsilab_record::{Choice, Failure};
use rsilab_sandbox::{CaseInput, Oracle};

use super::error;

/// A walk's length, in multiples of the sequence's.
const WALK_LENGTH: usize = 8;

pub fn solve(mut input: CaseInput<'_>, oracle: &mut dyn Oracle) -> Result<Choice, Failure> {
    let length = input
        .case
        .features
        .get("length")
        .and_then(|length| length.as_u64())
        .ok_or_else(|| error("the case has no length"))?;
    let mut fresh = || -> Vec<i8> { (0..length).map(|_| if input.random.below(2) == 0 { 1 } else { -1 }).collect() };
    let (mut signs, mut visited) = (fresh(), HashSet::new());
    let mut best = (u64::MAX, signs.clone());
    while oracle.remaining().queries >= length {
        visited.insert(signs.clone());
        let mut neighbours: Vec<(u64, usize)> =
            oracle.neighbours(&Choice::Signs(signs.clone()))?.iter().copied().zip(0..).collect();
        neighbours.sort_unstable();
        let mut flipped = neighbours.into_iter().map(|(energy, position)| {
            let mut next = signs.clone();
            next[position] *= -1;
            (energy, next)
        });
        let step = flipped.find(|(_, next)| !visited.contains(next));
        best = step.clone().filter(|step| step.0 < best.0).unwrap_or(best);
        signs = match step {
            Some((_, next)) if visited.len() < WALK_LENGTH * signs.len() => next,
            _ => {
                visited.clear();
                fresh()
            }
        };
    }
    Ok(Choice::Signs(best.1))
}
