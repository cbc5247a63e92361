//! Derived randomness.
//!
//! Invariant: a stream depends on its seed's labels and nothing else. The draws are spelled out here, not taken from
//! a library's distributions, because stored studies must replay after that library changes its algorithms.

use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{Rng, SeedableRng};
use serde::{Deserialize, Serialize};

use crate::ContentId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Seed(ContentId);

impl Seed {
    pub fn new(number: u64) -> Self {
        Self(ContentId::of(&number.to_le_bytes()))
    }

    pub fn named(self, name: &str) -> Self {
        Self(self.0.then(ContentId::of(name.as_bytes())))
    }

    pub fn numbered(self, name: &str, number: u64) -> Self {
        Self(self.named(name).0.then(Self::new(number).0))
    }

    pub fn stream(self) -> Random {
        Random(Xoshiro256PlusPlus::from_seed(self.0.0))
    }
}

#[derive(Clone, Debug)]
pub struct Random(Xoshiro256PlusPlus);

impl Random {
    pub fn bits(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// Uniform in [0, 1).
    pub fn unit(&mut self) -> f64 {
        (self.bits() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Uniform in 0..count; the bias is below count / 2^64.
    pub fn below(&mut self, count: usize) -> usize {
        ((u128::from(self.bits()) * count as u128) >> 64) as usize
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }
}
