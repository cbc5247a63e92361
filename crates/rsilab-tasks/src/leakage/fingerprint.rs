//! Fingerprints, by which the exposure ledger knows a case again whatever it is called.

use std::collections::{BTreeMap, BTreeSet};

use rsilab_record::ContentId;

use super::{Duplicate, Listed, Match, sample, sharing};
use crate::{Dataset, KINDS, TaskKind};

/// Ledgers store fingerprints, so a change to those of any kind needs a new version.
pub const FINGERPRINT_VERSION: u32 = 1;

/// At most 69 numbers, whose order matters. Most kinds have one: the hash of the problem that the case poses.
pub type Fingerprint = Vec<u64>;

/// For each family, one fingerprint for each of its cases.
pub fn fingerprints(dataset: &Dataset) -> BTreeMap<String, Vec<Fingerprint>> {
    let mut by_family: BTreeMap<String, Vec<Fingerprint>> = BTreeMap::new();
    for (case, fingerprint) in dataset.cases().into_iter().zip(dataset.fingerprints()) {
        by_family.entry(case.family.clone()).or_default().push(fingerprint);
    }
    by_family
}

/// What a ledger stores: those, and the ones that know a case after an edit.
pub fn ledger_fingerprints(dataset: &Dataset) -> BTreeMap<String, Vec<Fingerprint>> {
    let mut by_family = fingerprints(dataset);
    for (case, partial) in dataset.cases().into_iter().zip(dataset.partial_fingerprints()) {
        by_family.entry(case.family.clone()).or_default().extend(partial);
    }
    by_family
}

/// Those of its numbers that two fingerprints of one case share some of.
pub fn keys(fingerprint: &[u64]) -> &[u64] {
    sample::keys(fingerprint).unwrap_or(fingerprint)
}

/// Whether two fingerprints are of one case.
pub fn is_same_data(a: &[u64], b: &[u64]) -> bool {
    !same_data(&[a], &[b]).is_empty()
}

/// The pairs of fingerprints that are of one case. A ledger does not note their kind, so each kind is asked.
pub fn same_data<'a>(a: &Listed<'a>, b: &Listed<'a>) -> BTreeSet<Match> {
    let samples = sharing(a, b, |fingerprint| sample::keys(fingerprint).unwrap_or_default(), sample::mostly_shared);
    let unless_sample = |fingerprint: &&'a [u64]| if sample::keys(fingerprint).is_none() { *fingerprint } else { &[] };
    let [a, b] = [a, b].map(|side| Vec::from_iter(side.iter().map(unless_sample)));
    KINDS.iter().flat_map(|kind| (kind.same_data)(&a, &b)).chain(samples).collect()
}

pub fn equal_fingerprints<'a, T: TaskKind>(
    sides: &[&'a T],
    fingerprints: fn(&T) -> Vec<Fingerprint>,
    cause: &'static str,
) -> Vec<Duplicate<'a>> {
    let mut cases = Vec::new();
    // Each fingerprint's first case on each side. Linking to those finds every repeat without listing every pair.
    let mut firsts: BTreeMap<Fingerprint, BTreeMap<usize, &str>> = BTreeMap::new();
    for (side, data) in sides.iter().enumerate() {
        for (case, fingerprint) in data.cases().into_iter().zip(fingerprints(data)) {
            firsts.entry(fingerprint.clone()).or_default().entry(side).or_insert(&case.id);
            cases.push((case.id.as_str(), fingerprint));
        }
    }
    let mut duplicates = Vec::new();
    for (id, fingerprint) in cases {
        let others = firsts[&fingerprint].values().filter(|first| **first != id);
        duplicates.extend(others.map(|first| (*first, id, cause)));
    }
    duplicates
}

pub fn hash(bytes: &[u8]) -> u64 {
    ContentId::of(bytes).0[..8].iter().fold(0, |word, &byte| word << 8 | u64::from(byte))
}
