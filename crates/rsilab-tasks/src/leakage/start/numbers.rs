//! Numbers that only the final side has, wherever they stand in a text.
//!
//! Chance is measured, not assumed: it is how often the numbers next to the text's own are final outcomes too.

use std::collections::BTreeSet;

use super::tokens::{Digits, EXACT};
use super::{Tally, Truth};

/// A copy may have been rounded.
const DIGITS: [i32; 4] = [EXACT, 6, 4, 3];
/// Any code has numbers of one or two digits.
const SMALLEST_DISTINCTIVE: i64 = 100;
const MIN_FOUND: usize = 4;
/// How far decoys lie, in the last digit. The near ones notice outcomes that cluster around an honest estimate.
const NEAR: i64 = 3;
const FAR: i64 = 100;
const MAX_SAMPLED: usize = 2000;

pub struct KnownNumbers<'a> {
    development: &'a [Truth<'a>],
    held_out: &'a [Truth<'a>],
    /// For each of [`DIGITS`], both sides' sorted values. Most starting files never need them.
    sides: [std::cell::OnceCell<[Vec<Digits>; 2]>; DIGITS.len()],
}

impl<'a> KnownNumbers<'a> {
    pub fn new(development: &'a [Truth<'a>], held_out: &'a [Truth<'a>]) -> Self {
        Self { development, held_out, sides: Default::default() }
    }

    /// A final case whose numbers are among these.
    pub fn find(&self, numbers: &[f64]) -> Option<&'a str> {
        DIGITS.into_iter().enumerate().find_map(|(level, digits)| {
            let written = numbers.iter().map(|&number| Digits::of(number, digits));
            let mut written: BTreeSet<Digits> = written.filter(|value| value.whole >= SMALLEST_DISTINCTIVE).collect();
            if written.len() < MIN_FOUND {
                return None;
            }
            let [seen, unseen] =
                self.sides[level].get_or_init(|| [self.development, self.held_out].map(|side| sorted(side, digits)));
            let [is_seen, is_unseen] =
                [seen, unseen].map(|side| move |value: &Digits| side.binary_search(value).is_ok());
            written.retain(|value| !is_seen(value));
            let own = Tally { found: written.iter().filter(|value| is_unseen(value)).count(), tried: written.len() };
            if own.found < MIN_FOUND {
                return None;
            }
            let mut near = Tally::default();
            let mut far = Tally::default();
            for value in written.iter().step_by(written.len().div_ceil(MAX_SAMPLED)) {
                for offset in (-FAR..=FAR).filter(|offset| *offset != 0) {
                    let decoy = Digits { whole: value.whole.saturating_add(offset), ..*value };
                    if decoy.whole % 10 != 0 && !is_seen(&decoy) {
                        far.note(is_unseen(&decoy));
                        if offset.abs() <= NEAR {
                            near.note(is_unseen(&decoy));
                        }
                    }
                }
            }
            let mut cases = values(self.held_out).filter(|_| own.is_beyond(far.chance().max(near.rate())));
            cases.find(|(_, value)| written.contains(&Digits::of(*value, digits))).map(|(case, _)| case)
        })
    }
}

fn sorted(side: &[Truth<'_>], digits: i32) -> Vec<Digits> {
    let mut all: Vec<Digits> = values(side).map(|(_, value)| Digits::of(value, digits)).collect();
    all.sort_unstable();
    all.dedup();
    all
}

/// Each number, with its case's id.
fn values<'a>(side: &[Truth<'a>]) -> impl Iterator<Item = (&'a str, f64)> {
    side.iter().flat_map(|truth| truth.numbers.iter().map(|&number| (truth.case, number)))
}
