//! One round of a search: its randomness, its walker and its counters.

use std::sync::atomic::Ordering::Relaxed;

use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

use super::{Search, SharedState};
use crate::Walker;
use crate::signs::skew_factor;

/// Long enough for a population to mature, and short enough that an interruption loses little.
const STEPS_PER_ROUND: u64 = 1 << 22;
/// Workers update the shared counter only this often, to avoid contention.
const PROBES_BETWEEN_REPORTS: u64 = 1 << 20;

pub(super) struct Round<'a> {
    pub walker: Walker,
    search: &'a Search,
    shared: &'a SharedState,
    random: Xoshiro256PlusPlus,
    start: Vec<i8>,
    lowest: u64,
    steps: u64,
    reported_steps: u64,
}

impl<'a> Round<'a> {
    pub fn new(search: &'a Search, shared: &'a SharedState, number: u64) -> Self {
        // Hashing the seed first keeps round 1 of one seed from being round 0 of the next.
        let base = Xoshiro256PlusPlus::seed_from_u64(search.seed).next_u64();
        let mut start = vec![1; search.length];
        complete_skew(&mut start, search.skew);
        Self {
            walker: Walker::with_kernel(&start, search.skew, search.kernel),
            search,
            shared,
            random: Xoshiro256PlusPlus::seed_from_u64(base.wrapping_add(number)),
            start,
            lowest: u64::MAX,
            steps: 0,
            reported_steps: 0,
        }
    }

    pub fn bits(&mut self) -> u64 {
        self.random.next_u64()
    }

    pub fn below(&mut self, count: usize) -> usize {
        ((u128::from(self.bits()) * count as u128) >> 64) as usize
    }

    /// One sign for each move.
    pub fn random_signs(&mut self) -> Vec<i8> {
        (0..self.walker.moves()).map(|_| [1, -1][self.below(2)]).collect()
    }

    /// `signs` has one for each move.
    pub fn start_from(&mut self, signs: &[i8]) {
        self.start[..signs.len()].copy_from_slice(signs);
        complete_skew(&mut self.start, self.search.skew);
        self.walker.reset(&self.start);
        self.record_if_best();
    }

    #[inline]
    pub fn step(&mut self, position: usize, energy: u64) {
        self.walker.apply_move(position, energy);
        self.steps += 1;
        self.record_if_best();
    }

    /// Called after each walk. It also adds to the shared count of probes.
    pub fn is_over(&mut self) -> bool {
        let over = self.steps >= STEPS_PER_ROUND || self.shared.stop.load(Relaxed);
        let probes = (self.steps - self.reported_steps) * self.walker.moves() as u64;
        if over || probes >= PROBES_BETWEEN_REPORTS {
            self.shared.probes.fetch_add(probes, Relaxed);
            self.reported_steps = self.steps;
        }
        over
    }

    #[inline]
    fn record_if_best(&mut self) {
        if self.walker.energy() < self.lowest {
            self.lowest = self.walker.energy();
            self.shared.offer(self.lowest, self.walker.signs());
            if self.search.is_reached_by(self.lowest) {
                self.shared.stop.store(true, Relaxed);
            }
        }
    }
}

/// Writes the second half of a skew-symmetric sequence.
fn complete_skew(signs: &mut [i8], skew: bool) {
    if !skew {
        return;
    }
    let centre = signs.len() / 2;
    for distance in 1..=centre {
        signs[centre + distance] = skew_factor(distance) * signs[centre - distance];
    }
}
