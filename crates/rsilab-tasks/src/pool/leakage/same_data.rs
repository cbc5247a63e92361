//! Which fingerprints of groups are of the same data.

use super::fingerprint::{CONCLUSIVE, KEYS};
use super::sieve::Sieve;
use super::spacing::Spacing;
use crate::leakage::{Holders, Listed, Match, sharing};

/// What a fingerprint with a spacing holds. Without one, all is empty.
#[derive(Default)]
struct Parts<'a> {
    keys: &'a [u64],
    spacing: Option<Spacing>,
    cells: &'a [u64],
}

impl<'a> Parts<'a> {
    fn of(fingerprint: &&'a [u64]) -> Self {
        let unpack = |(keys, packed)| {
            Spacing::unpack(packed).map(|(spacing, cells)| Self { keys, spacing: Some(spacing), cells })
        };
        fingerprint.split_at_checked(KEYS).and_then(unpack).unwrap_or_default()
    }
}

/// A pair may come more than once.
pub fn same_data(a: &Listed<'_>, b: &Listed<'_>) -> Vec<Match> {
    let mut matches = sharing(a, b, |keys| keys.get(..CONCLUSIVE).unwrap_or(keys), |_, _| true);
    let (a, b) = (Vec::from_iter(a.iter().map(Parts::of)), Vec::from_iter(b.iter().map(Parts::of)));
    let (cells_a, cells_b) = (Vec::from_iter(a.iter().map(|a| a.cells)), Vec::from_iter(b.iter().map(|b| b.cells)));
    matches.extend(sharing(&cells_a, &cells_b, |cells| cells, share_cells));
    matches.extend(fitting(&a, &b, |few, many| few.size() <= many.size()));
    matches.extend(fitting(&b, &a, |few, many| few.size() < many.size()).into_iter().map(|(in_b, in_a)| (in_a, in_b)));
    matches
}

/// Both lists are the lowest of their group's keys, so they can be compared only as far as both reach.
fn share_cells(a: &[u64], b: &[u64]) -> bool {
    let reach = a.last().min(b.last());
    let comparable = |keys: &[u64]| keys.iter().filter(|&key| Some(key) <= reach).count();
    let shared = a.iter().filter(|key| b.contains(key)).count();
    shared >= 7 && 4 * shared >= 3 * comparable(a).min(comparable(b))
}

/// The pairs with a key in common, in which the first spacing is the smaller and fits into the second.
fn fitting(smaller: &[Parts<'_>], larger: &[Parts<'_>], is_smaller: impl Fn(&Spacing, &Spacing) -> bool) -> Vec<Match> {
    let mut holders = Holders::new(smaller.iter().map(|parts| parts.keys));
    let mut matches = Vec::new();
    for (in_larger, Parts { keys, spacing, .. }) in larger.iter().enumerate() {
        let Some(many) = spacing else { continue };
        let mut sieve = None;
        for in_smaller in holders.of_any(keys) {
            let few = smaller[in_smaller].spacing.as_ref().filter(|few| is_smaller(few, many));
            if few.is_some_and(|few| sieve.get_or_insert_with(|| Sieve::new(many)).admits(few)) {
                matches.push((in_smaller, in_larger));
            }
        }
    }
    matches
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rsilab_record::{Case, Random, Seed};

    use super::super::fingerprints;
    use super::*;
    use crate::pool::{Cell, Pool, PoolGroup};

    const SIZES: [usize; 6] = [6, 14, 30, 60, 110, 200];

    /// Tries every way of laying one on the other.
    fn is_same_data(a: &[u64], b: &[u64]) -> bool {
        let share = |count: usize| a.iter().take(count).any(|key| b.iter().take(count).any(|other| other == key));
        let (a, b) = (Parts::of(&a), Parts::of(&b));
        let Some((ours, theirs)) = a.spacing.as_ref().zip(b.spacing.as_ref()) else { return share(CONCLUSIVE) };
        let (few, many) = if ours.size() <= theirs.size() { (ours, theirs) } else { (theirs, ours) };
        let fits = |many: &Spacing| {
            few.is_rounding_of(many)
                || few.spans().any(|own| many.spans().any(|span| few.is_drawn_from(many, own, span)))
        };
        share(CONCLUSIVE) || share_cells(a.cells, b.cells) || share(KEYS) && (fits(many) || fits(&many.negated()))
    }

    fn pool(name: &str, groups: &[Vec<f64>]) -> Pool {
        let candidates = (0..200).map(|number| [(name.to_owned(), number.into())].into()).collect();
        let group = |(number, outcomes): (usize, &Vec<f64>)| PoolGroup {
            case: Case { id: format!("{name}{number}"), family: format!("{name}{number}"), features: [].into() },
            cells: outcomes.iter().zip(0..).map(|(outcome, candidate)| Cell(candidate, vec![*outcome])).collect(),
        };
        Pool { candidates, groups: groups.iter().enumerate().map(group).collect() }
    }

    /// In another unit, rounded, and with so many values lost or changed that it may or may not be known again.
    fn disguised(outcomes: &[f64], random: &mut Random) -> Vec<f64> {
        let (unit, places) = ([1.0, -1.0, 2.54][random.below(3)], 10f64.powi(random.below(6) as i32));
        let (lost, changed) = (random.below(2) as f64 * 0.4 * random.unit(), random.below(2) as f64 * random.unit());
        let disguise = |outcome: &f64| {
            let outcome = outcome + if random.unit() < changed { random.unit() } else { 0.0 };
            (random.unit() >= lost).then(|| (outcome * unit * places).round() / places)
        };
        outcomes.iter().filter_map(disguise).collect()
    }

    #[test]
    fn it_finds_what_comparing_every_pair_in_every_way_finds() {
        let mut random = Seed::new(1).stream();
        let mut known_by_spacing = 0;
        for round in 0..60 {
            let outcome = |random: &mut Random| 100.0 * (random.unit() + random.unit()).powi(1 + round % 4);
            let group = |size| Vec::from_iter((0..size).map(|_| outcome(&mut random)));
            let originals = SIZES.map(group);
            let copies = originals.each_ref().map(|outcomes| disguised(outcomes, &mut random));
            let [a, b] = [pool("a", &originals), pool("b", &copies)].map(|pool| fingerprints(&pool));
            // A key in common leaves every pair to the spacings.
            let with_common_key = |mut fingerprint: Vec<u64>| {
                fingerprint.get_mut(KEYS - 1).into_iter().for_each(|key| *key = 1);
                fingerprint
            };
            let [a, b] = [a, b].map(|side| Vec::from_iter(side.into_iter().map(with_common_key)));
            let [a, b] = [&a, &b].map(|side| Vec::from_iter(side.iter().map(Vec::as_slice)));
            let (a, b) = if round % 3 == 0 { (a, b) } else { (b, a) };
            let pairs = (0..a.len()).flat_map(|in_a| (0..b.len()).map(move |in_b| (in_a, in_b)));
            let plain = BTreeSet::from_iter(pairs.filter(|&(in_a, in_b)| is_same_data(a[in_a], b[in_b])));
            assert_eq!(BTreeSet::from_iter(same_data(&a, &b)), plain, "round {round}");
            known_by_spacing += plain.iter().filter(|&&(in_a, in_b)| a[in_a][3] != b[in_b][3]).count();
        }
        assert!((100..300).contains(&known_by_spacing), "{known_by_spacing}");
    }
}
