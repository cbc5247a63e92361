//! Keys of the order in which a group ranks its candidates, which outlasts any monotone map such as a logarithm.
//!
//! Invariant: an order gets a key only if neither the table's other families nor a candidate's numbers foretell it.

use std::collections::{BTreeMap, HashMap};

use super::values::{Outcomes, candidate_keys, mix};
use crate::pool::{Pool, PoolGroup};

pub const KEYS: usize = 5;
/// Rounding after the map ties some outcomes. A part of this many candidates often escapes that.
const PART: usize = 20;
/// In nats. [`is_surprising`] counts about half of what two groups would have to share by chance.
const SURPRISING: f64 = 12.0;
const NEIGHBOURS: usize = 8;
const BLOCK: usize = 32;

/// A candidate's key and one of its outcomes.
type Record = (u64, f64);

/// For each group, up to [`KEYS`] keys.
pub fn keys(pool: &Pool, groups: &[Outcomes]) -> Vec<Vec<u64>> {
    let candidates = candidate_keys(pool);
    let columns = numeric_columns(pool, &candidates);
    let family = |index: usize| &pool.groups[index].case.family;
    let keys_of = |(index, group): (usize, &PoolGroup)| {
        let others = (1..groups.len()).map(|offset| (index + offset) % groups.len()).take(100 * NEIGHBOURS);
        let neighbours = others.filter(|&other| family(other) != family(index)).take(NEIGHBOURS);
        let predictors: Vec<&[Record]> =
            neighbours.map(|other| &groups[other].cells[..]).chain(columns.iter().map(Vec::as_slice)).collect();
        let identifies = |part: &&Vec<Record>| {
            is_surprising(part, |candidate| Some(candidate as f64))
                && predictors.iter().all(|cells| !covers(cells, part) || is_surprising(part, |key| value(cells, key)))
        };
        parts(group, &candidates).iter().filter(identifies).map(|part| key(part)).collect::<Vec<_>>()
    };
    let mut all: Vec<Vec<u64>> = pool.groups.iter().enumerate().map(keys_of).collect();

    // An order that two families share is a trait of the design.
    let mut owners: HashMap<u64, Option<&String>> = HashMap::new();
    for (index, key) in all.iter().enumerate().flat_map(|(index, keys)| keys.iter().map(move |key| (index, *key))) {
        let owner = owners.entry(key).or_insert(Some(family(index)));
        *owner = owner.filter(|owner| *owner == family(index));
    }
    for keys in &mut all {
        keys.retain(|key| owners[key].is_some());
    }
    all
}

fn numeric_columns(pool: &Pool, keys: &[u64]) -> Vec<Vec<Record>> {
    let mut columns: BTreeMap<&str, Vec<Record>> = BTreeMap::new();
    for (candidate, &key) in pool.candidates.iter().zip(keys) {
        for (name, number) in candidate.iter().filter_map(|(name, value)| Some((name, value.as_f64()?))) {
            columns.entry(name).or_default().push((key, number));
        }
    }
    for column in columns.values_mut() {
        column.sort_unstable_by_key(|record| record.0);
    }
    columns.into_values().collect()
}

fn value(cells: &[Record], candidate: u64) -> Option<f64> {
    cells.binary_search_by_key(&candidate, |cell| cell.0).ok().map(|at| cells[at].1)
}

fn covers(cells: &[Record], part: &[Record]) -> bool {
    2 * part.iter().filter(|record| value(cells, record.0).is_some()).count() > part.len()
}

/// Each by rising outcome. Repeats stay apart, since a map changes the order of their means.
fn parts(group: &PoolGroup, candidates: &[u64]) -> [Vec<Record>; KEYS] {
    let cells = group.cells.iter().filter_map(|cell| Some((*candidates.get(cell.0 as usize)?, &cell.1)));
    let mut all: Vec<Record> = cells.flat_map(|(key, outcomes)| outcomes.iter().map(move |&one| (key, one))).collect();
    all.sort_unstable_by(|a, b| a.1.total_cmp(&b.1).then(a.0.cmp(&b.0)));
    let mut own: Vec<u64> = all.iter().map(|record| record.0).collect();
    own.sort_unstable();
    own.dedup();
    let only = |keep: &dyn Fn(&Record) -> bool| all.iter().copied().filter(keep).collect::<Vec<_>>();
    // A logarithm loses the zeros, which may be at either end.
    let without = |end: Option<&Record>| only(&|record| end.is_some_and(|end| end.1 != record.1));
    let part = |keys: Option<&[u64]>| only(&|record| keys.is_some_and(|keys| keys.contains(&record.0)));
    [
        only(&|_| true),
        without(all.first()),
        without(all.last()),
        part(own.chunks(PART).next()),
        part(own.chunks(PART).nth(1)),
    ]
}

/// The same read from either end.
fn key(rising: &[Record]) -> u64 {
    let ties = || rising.chunk_by(|a, b| a.1 == b.1);
    let add = |key: u64, tied: &[Record]| tied.iter().fold(mix(key, 7), |key, record| mix(key, record.0));
    ties().fold(7, add).min(ties().rev().fold(7, add))
}

/// Whether it takes much to describe the order to someone who knows the predictor's, in either direction.
fn is_surprising(rising: &[Record], predictor: impl Fn(u64) -> Option<f64>) -> bool {
    let mut nats = [0.0; 2];
    rising.chunks(BLOCK).any(|block| {
        let known: Vec<(f64, f64)> = block.iter().filter_map(|record| Some((record.1, predictor(record.0)?))).collect();
        for (at, own) in known.iter().enumerate() {
            // Ties on either side contradict nothing.
            let lower = || known[..at].iter().filter(|other| other.0 < own.0);
            nats[0] += (lower().filter(|other| other.1 > own.1).count() as f64).ln_1p();
            nats[1] += (lower().filter(|other| other.1 < own.1).count() as f64).ln_1p();
        }
        nats[0].min(nats[1]) >= SURPRISING
    })
}
