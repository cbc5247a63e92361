//! The stored form of a pool.

use rsilab_record::{Case, Features};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pool {
    /// Every candidate that some group offers.
    pub candidates: Vec<Features>,
    pub groups: Vec<PoolGroup>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PoolGroup {
    pub case: Case,
    pub cells: Vec<Cell>,
}

/// An index into [`Pool::candidates`] and its recorded outcomes, ascending: none if missing, several if repeated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cell(pub u32, pub Vec<f64>);

impl Pool {
    /// A candidate that only other groups offer would tell something of those groups.
    pub(super) fn without_unused_candidates(candidates: &[Features], mut groups: Vec<PoolGroup>) -> Self {
        let mut is_used = vec![false; candidates.len()];
        for Cell(candidate, _) in groups.iter().flat_map(|group| &group.cells) {
            if let Some(is_used) = is_used.get_mut(*candidate as usize) {
                *is_used = true;
            }
        }
        let mut kept = Vec::new();
        let mut new_index = Vec::new();
        for (candidate, is_used) in candidates.iter().zip(is_used) {
            new_index.push(kept.len() as u32);
            if is_used {
                kept.push(candidate.clone());
            }
        }
        for Cell(candidate, _) in groups.iter_mut().flat_map(|group| &mut group.cells) {
            // Only a forged dataset has an index out of range, and it stays so.
            *candidate = new_index.get(*candidate as usize).copied().unwrap_or(u32::MAX);
        }
        Self { candidates: kept, groups }
    }

    /// The most candidates that one group has.
    pub(super) fn max_candidates(&self) -> u64 {
        self.groups.iter().map(|group| group.cells.len() as u64).max().unwrap_or(0)
    }

    pub(super) fn outcomes(&self) -> impl Iterator<Item = f64> {
        self.groups.iter().flat_map(PoolGroup::outcomes)
    }
}

impl PoolGroup {
    pub(super) fn outcomes(&self) -> impl Iterator<Item = f64> {
        self.cells.iter().flat_map(|cell| &cell.1).copied()
    }
}
