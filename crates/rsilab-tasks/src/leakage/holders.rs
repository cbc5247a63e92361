//! Finds, among many fingerprints, those that have a key in common with another.

use std::collections::HashMap;

/// Fingerprints, or their keys.
pub type Listed<'a> = [&'a [u64]];
/// Positions in two lists of fingerprints.
pub type Match = (usize, usize);

pub struct Holders {
    by_key: HashMap<u64, Vec<usize>>,
    /// For each holder, the last search that found it.
    found_by: Vec<u64>,
    searches: u64,
}

impl Holders {
    pub fn new<'a>(keys: impl Iterator<Item = &'a [u64]>) -> Self {
        let mut holders = Self { by_key: HashMap::new(), found_by: Vec::new(), searches: 0 };
        for (position, keys) in keys.enumerate() {
            keys.iter().for_each(|key| holders.by_key.entry(*key).or_default().push(position));
            holders.found_by.push(0);
        }
        holders
    }

    pub fn have_any(&self, keys: &[u64]) -> bool {
        keys.iter().any(|key| self.by_key.contains_key(key))
    }

    /// The positions of those that hold any of the keys, each once.
    pub fn of_any(&mut self, keys: &[u64]) -> Vec<usize> {
        self.searches += 1;
        let holders = keys.iter().filter_map(|key| self.by_key.get(key)).flatten().copied();
        holders.filter(|&at| std::mem::replace(&mut self.found_by[at], self.searches) != self.searches).collect()
    }
}

/// The pairs that have a key in common, and whose keys pass the test.
pub fn sharing<'a>(
    a: &Listed<'a>,
    b: &Listed<'a>,
    keys: impl Fn(&'a [u64]) -> &'a [u64],
    test: impl Fn(&[u64], &[u64]) -> bool,
) -> Vec<Match> {
    let a = Vec::from_iter(a.iter().map(|fingerprint| keys(fingerprint)));
    let mut holders = Holders::new(a.iter().copied());
    let mut matches = Vec::new();
    for (in_b, theirs) in b.iter().map(|fingerprint| keys(fingerprint)).enumerate() {
        let same = holders.of_any(theirs).into_iter().filter(|&in_a| test(a[in_a], theirs));
        matches.extend(same.map(|in_a| (in_a, in_b)));
    }
    matches
}
