//! The fingerprint of a pool's group.
//!
//! It holds, in order: keys that settle the matter if two fingerprints share one; keys that only make two worth
//! comparing; the [`Spacing`] that the comparison reads; and for a small group, keys of single cells.
//! A change to anything here needs a new [`crate::leakage::FINGERPRINT_VERSION`].

use std::collections::{BTreeSet, HashMap};

use super::order;
use super::spacing::Spacing;
use super::values::{Outcomes, arrangements, ascending, candidate_keys, distinct, leading_place, mix, smallest_gap};
use crate::leakage::{Fingerprint, hash, sample_of};
use crate::pool::{Pool, PoolGroup};

const LONGEST: usize = 64 + order::KEYS;
/// With this few values, the spacing of a part of them is too little to know a group by.
const SMALL: usize = 40;
pub const CONCLUSIVE: usize = 4 + order::KEYS;
const GAP_KEYS: usize = 11;
pub const KEYS: usize = CONCLUSIVE + GAP_KEYS + 4 + 6;
/// The evidence, in nats, below which two unrelated groups could agree.
const IDENTIFYING: f64 = 16.0;
/// What this many families of one table have in common is a trait of the design, such as the ranks 1 to n.
const COMMON: usize = 3;

pub fn fingerprints(pool: &Pool) -> Vec<Fingerprint> {
    let groups = Outcomes::of_pool(pool);
    let spacings: Vec<Vec<u64>> =
        groups.iter().map(|group| Spacing::of(group).map_or(Vec::new(), Spacing::pack)).collect();
    let mut families: HashMap<u64, BTreeSet<&str>> = HashMap::new();
    for ((group, spacing), stored) in groups.iter().zip(&spacings).zip(&pool.groups) {
        for key in spacing.first().copied().into_iter().chain([values_key(group), spacing_key(group)]) {
            families.entry(key).or_default().insert(&stored.case.family);
        }
    }
    let is_rare = |key: u64| families[&key].len() < COMMON;
    let parts = groups.iter().zip(spacings).zip(order::keys(pool, &groups));
    parts.map(|((group, spacing), order)| of_group(group, spacing, order, is_rare)).collect()
}

/// Of each group's rows, which outlast added replicates and candidates. A value that many rows have would agree by chance.
pub fn samples(pool: &Pool) -> Vec<Vec<Fingerprint>> {
    let candidates = candidate_keys(pool);
    let sample = |group: &PoolGroup| {
        let mut counts = HashMap::<u64, usize>::new();
        group.outcomes().for_each(|outcome| *counts.entry(outcome.to_bits()).or_default() += 1);
        let (name, most) = (hash(group.case.id.as_bytes()), (group.outcomes().count() / 10).max(2));
        let cells = group.cells.iter().filter_map(|cell| Some((mix(name, *candidates.get(cell.0 as usize)?), &cell.1)));
        let rows = cells.flat_map(|(cell, outcomes)| outcomes.iter().map(move |outcome| (cell, outcome.to_bits())));
        Vec::from_iter(sample_of(rows.filter(|(_, outcome)| counts[outcome] <= most).map(|(cell, it)| mix(cell, it))))
    };
    let mut by_family = HashMap::<&str, Vec<f64>>::new();
    pool.groups.iter().for_each(|group| by_family.entry(&group.case.family).or_default().extend(group.outcomes()));
    let with_family = |group: &PoolGroup| {
        let of_family = by_family.remove(&*group.case.family).and_then(|all| family_sample(&group.case.family, all));
        [sample(group), Vec::from_iter(of_family)].concat()
    };
    pool.groups.iter().map(with_family).collect()
}

/// Of a family's outcomes alone, which outlast any other grouping of its rows. `None` if they have so few digits that
/// other rows would give the same ones.
fn family_sample(name: &str, outcomes: Vec<f64>) -> Option<Fingerprint> {
    let count = outcomes.len();
    let values = distinct(&ascending(outcomes.into_iter()));
    let gaps = ascending(values.windows(2).map(|pair| pair[1] - pair[0]));
    let surprise: f64 = gaps.iter().map(|gap| (gap / gaps[0]).ln()).sum();
    // On a grid of any shape, as in a dilution series, values come again and again.
    let is_telling = surprise >= IDENTIFYING.max(gaps.len() as f64) && 4 * values.len() >= 3 * count;
    sample_of(values.iter().map(|value| mix(hash(name.as_bytes()), value.to_bits()))).filter(|_| is_telling)
}

fn of_group(group: &Outcomes, spacing: Vec<u64>, order: Vec<u64>, is_rare: impl Fn(u64) -> bool) -> Vec<u64> {
    let cells = group.cells.iter().fold(1, |key, cell| mix(mix(key, cell.0), cell.1.to_bits()));
    // With its name, even a constant group is known again without being taken for another.
    let named = mix(cells, hash(group.id.as_bytes()));
    let grid = group.grid();
    let has_digits = surprise(group, grid) >= IDENTIFYING;
    let has_spacing = surprise(group, grid.max(smallest_gap(&group.distinct))) >= IDENTIFYING;
    let or_named = |key: u64, identifies: bool| if identifies && is_rare(key) { key } else { named };
    let mut fingerprint = vec![
        named,
        if has_digits || arrangements(&group.sorted) >= IDENTIFYING { cells } else { named },
        or_named(values_key(group), has_digits),
        or_named(spacing_key(group), has_spacing),
    ];
    fingerprint.extend(order);
    fingerprint.resize(CONCLUSIVE, named);
    if spacing.first().is_some_and(|&key| is_rare(key)) {
        fingerprint.extend(gap_keys(group).into_iter().chain(moment_keys(group)).chain(leading_keys(group)));
        fingerprint.resize(KEYS, named);
        fingerprint.extend(spacing);
        if group.distinct.len() <= SMALL {
            fingerprint.extend(cell_keys(group).into_iter().take(LONGEST - fingerprint.len()));
        }
    }
    fingerprint
}

/// A candidate with its outcome's digits. Values that many cells share, such as zero, would agree by chance.
fn cell_keys(group: &Outcomes) -> BTreeSet<u64> {
    let holders =
        |value: f64| group.sorted.partition_point(|&v| v <= value) - group.sorted.partition_point(|&v| v < value);
    let telling = group.cells.iter().filter(|cell| holders(cell.1) <= 2);
    telling.map(|&(candidate, value)| mix(candidate, (value.abs() / group.step).round() as u64)).collect()
}

fn values_key(group: &Outcomes) -> u64 {
    group.sorted.iter().fold(2, |key, value| mix(key, value.to_bits()))
}

/// Every outcome's place between the lowest and the highest, read from either end.
fn spacing_key(group: &Outcomes) -> u64 {
    let [low, .., high] = group.distinct[..] else { return 0 };
    let rising = group.sorted.iter().fold(6, |key, value| mix(key, bin((value - low) / (high - low))));
    let falling = group.sorted.iter().rev().fold(6, |key, value| mix(key, bin((high - value) / (high - low))));
    rising.min(falling)
}

/// The odd scale and offset keep simple fractions away from the edges of the bins.
fn bin(fraction: f64) -> u64 {
    (fraction * 9973.0 + 0.37) as u64
}

/// Roughly how many nats it takes to describe these values on a grid. An even run such as 1 to n takes none.
fn surprise(group: &Outcomes, grid: f64) -> f64 {
    let runs: Vec<&[f64]> = group.sorted.chunk_by(|a, b| b - a < grid / 2.0).collect();
    let step = |pair: &[&[f64]]| {
        let gap = ((pair[1][0] - pair[0][0]) / grid).min(1e4);
        (if gap > 1.5 { gap.ln() + 1.0 } else { 0.0 }) + (pair[0].len().abs_diff(pair[1].len()).min(2) as f64).ln_1p()
    };
    runs.windows(2).map(step).sum()
}

/// Ratios of neighbouring gaps outlast any change of unit, and most of them outlast the loss of some candidates.
fn gap_keys(group: &Outcomes) -> Vec<u64> {
    let key = |four: &[f64]| {
        let span = four[3] - four[0];
        let left = bin((four[1] - four[0]) / span);
        let right = bin((four[3] - four[2]) / span);
        // Equal gaps are what any grid gives.
        (left != right).then(|| mix(mix(3, left.min(right)), left.max(right)))
    };
    group.distinct.windows(4).filter_map(key).collect::<BTreeSet<_>>().into_iter().take(GAP_KEYS).collect()
}

/// Skew and flatness outlast rounding. Naming the four nearest bins makes close values share one.
fn moment_keys(group: &Outcomes) -> [u64; 4] {
    let skew = group.moment(|z| z * z * z).abs().asinh() / 0.08;
    let flatness = group.moment(f64::abs) / 0.02;
    let key = |(a, b): (u64, u64)| mix(mix(mix(4, group.sorted.len() as u64), skew as u64 + a), flatness as u64 + b);
    [(0, 0), (0, 1), (1, 0), (1, 1)].map(key)
}

/// The largest and smallest magnitudes, to two digits, outlast rounding and dropped candidates together.
fn leading_keys(group: &Outcomes) -> Vec<u64> {
    let place = leading_place(&group.distinct) / 10.0;
    let digits: BTreeSet<u64> = group.distinct.iter().map(|value| (value.abs() / place + 0.55) as u64).collect();
    let top: Vec<u64> = digits.iter().rev().take(3).copied().collect();
    let pairs = (0..top.len()).flat_map(|a| (0..a).map(move |b| (a, b))).map(|(a, b)| mix(mix(5, top[a]), top[b]));
    pairs.flat_map(|pair| digits.iter().take(2).map(move |&low| mix(pair, low))).collect()
}
