//! A fingerprint that samples a case's parts, and so still knows the case once more parts have been added.

use std::collections::BTreeSet;

/// Opens a sample, and tells it from other fingerprints.
const TAG: u64 = 0x5a3d_1e5a_3d1e_0001;
const SIZE: usize = 32;
const FEWEST_SHARED: usize = 2;

/// `parts` are hashes that unrelated cases are unlikely to have. `None` if they are too few to know a case by.
pub fn sample_of(parts: impl Iterator<Item = u64>) -> Option<Vec<u64>> {
    let parts: BTreeSet<u64> = parts.collect();
    (parts.len() >= FEWEST_SHARED).then(|| [TAG].into_iter().chain(parts.into_iter().take(SIZE)).collect())
}

pub fn keys(fingerprint: &[u64]) -> Option<&[u64]> {
    fingerprint.strip_prefix(&[TAG])
}

/// Whether three quarters of the smaller case are in the other. A full sample says nothing of keys beyond its last.
pub fn mostly_shared(a: &[u64], b: &[u64]) -> bool {
    let reach = [a, b].into_iter().filter_map(|keys| keys.get(SIZE - 1)).min();
    let comparable = |keys: &[u64]| keys.iter().filter(|key| reach.is_none_or(|reach| *key <= reach)).count();
    let shared = a.iter().filter(|key| b.contains(key)).count();
    shared >= FEWEST_SHARED && 4 * shared >= 3 * comparable(a).min(comparable(b))
}
