//! The self-avoiding walk of Bošković, Brglez and Brest: always step to the best neighbour not yet visited.

use std::collections::HashSet;

use rsilab_ctx::{Answer, AttemptInput, CaseInput, Choice, Host, RunSettings};
use rsilab_record::{Failure, History, Outcome};

use crate::builtin::{ReferenceMethod, unknown_method};

const WALK: &str = "self-avoiding walk, version 1\n";
const IDLE: &str = "nothing to fit\n";
/// A walk's length, in multiples of the sequence's.
const WALK_LENGTH: usize = 8;

pub struct SelfAvoidingWalk;

impl ReferenceMethod for SelfAvoidingWalk {
    fn names(&self) -> (&'static str, &'static str) {
        (WALK, IDLE)
    }

    fn solve(&mut self, name: &str, input: CaseInput<'_>, _: &RunSettings, host: &mut dyn Host) -> Outcome<Choice> {
        if name == WALK { walk(input, host) } else { Err(unknown_method(name)) }
    }

    fn improve(&mut self, _: &AttemptInput, _: &History, _: &RunSettings, _: &mut dyn Host) -> Outcome<Answer> {
        Ok(Answer::default())
    }
}

fn walk(mut input: CaseInput<'_>, host: &mut dyn Host) -> Outcome<Choice> {
    let length = input
        .case
        .features
        .get("length")
        .and_then(|length| length.as_u64())
        .ok_or_else(|| Failure::error("the case has no length"))?;
    let mut fresh = || -> Vec<i8> { (0..length).map(|_| if input.random.below(2) == 0 { 1 } else { -1 }).collect() };
    let mut signs = fresh();
    let mut visited = HashSet::new();
    let mut best = (u64::MAX, signs.clone());
    while host.remaining().queries >= length {
        visited.insert(signs.clone());
        let mut neighbours: Vec<(u64, usize)> =
            host.neighbours(&Choice::Signs(signs.clone()))?.iter().copied().zip(0..).collect();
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
