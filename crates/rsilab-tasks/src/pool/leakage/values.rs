//! Small statistics of a group's outcomes, shared by the leak check and the fingerprints.

use rsilab_stats::mean;

use crate::leakage::hash;
use crate::pool::{Pool, PoolGroup};

/// A group's outcomes, with repeats averaged.
pub struct Outcomes<'a> {
    pub id: &'a str,
    /// By a hash of the candidate, which is the same on both sides of the split.
    pub cells: Vec<(u64, f64)>,
    pub sorted: Vec<f64>,
    pub distinct: Vec<f64>,
    /// The last decimal place that the outcomes use.
    pub step: f64,
    pub mean: f64,
    pub deviation: f64,
}

impl<'a> Outcomes<'a> {
    pub fn of_pool(pool: &'a Pool) -> Vec<Self> {
        let keys = candidate_keys(pool);
        pool.groups.iter().map(|group| Self::new(group, &keys)).collect()
    }

    fn new(group: &'a PoolGroup, keys: &[u64]) -> Self {
        let recorded = group.cells.iter().filter(|cell| !cell.1.is_empty());
        let mut cells: Vec<(u64, f64)> =
            recorded.filter_map(|cell| Some((*keys.get(cell.0 as usize)?, mean(&cell.1).unwrap_or(0.0)))).collect();
        cells.sort_unstable_by_key(|cell| cell.0);
        let sorted = ascending(cells.iter().map(|cell| cell.1));
        let distinct = distinct(&sorted);
        let mean = mean(&sorted).unwrap_or(0.0);
        let squares: f64 = sorted.iter().map(|value| (value - mean) * (value - mean)).sum();
        let deviation = (squares / sorted.len().max(1) as f64).sqrt();
        Self { id: &group.case.id, step: decimal_step(&distinct), cells, sorted, distinct, mean, deviation }
    }

    /// The spacing that the values tend to lie on: their last decimal, or a fraction such as one in 37.
    pub fn grid(&self) -> f64 {
        let gaps = ascending(self.distinct.windows(2).map(|pair| pair[1] - pair[0]));
        let divides_most = |unit: &f64| {
            2 * gaps.iter().filter(|&gap| *gap > unit / 2.0 && (gap / unit - (gap / unit).round()).abs() < 1e-4).count()
                > gaps.len()
        };
        let units = gaps.chunk_by(|a, b| b - a <= 1e-4 * b).map(|same| same[0]);
        units.take(32).find(divides_most).unwrap_or(0.0).max(self.step)
    }

    /// The mean of a function of the standardised outcomes.
    pub fn moment(&self, of: impl Fn(f64) -> f64) -> f64 {
        self.sorted.iter().map(|value| of((value - self.mean) / self.deviation)).sum::<f64>() / self.sorted.len() as f64
    }
}

pub fn candidate_keys(pool: &Pool) -> Vec<u64> {
    pool.candidates.iter().map(|features| hash(&serde_json::to_vec(features).unwrap_or_default())).collect()
}

/// The SplitMix64 finaliser: stored fingerprints need a mix that no library update can change.
pub fn mix(a: u64, b: u64) -> u64 {
    let mut x = a.rotate_left(23).wrapping_add(b).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 31
}

pub fn ascending(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_unstable_by(f64::total_cmp);
    values
}

fn nearly_equal(a: f64, b: f64) -> bool {
    (a - b).abs() <= 1e-11 * a.abs().max(b.abs())
}

/// Sorted values without those that differ only by the error of arithmetic.
pub fn distinct(sorted: &[f64]) -> Vec<f64> {
    sorted.chunk_by(|&a, &b| nearly_equal(a, b)).map(|same| same[0]).collect()
}

pub fn smallest_gap(distinct: &[f64]) -> f64 {
    distinct.windows(2).map(|pair| pair[1] - pair[0]).fold(f64::INFINITY, f64::min)
}

/// The power of ten at or below the largest magnitude.
pub fn leading_place(values: &[f64]) -> f64 {
    let largest = values.iter().fold(f64::MIN_POSITIVE, |largest, value| value.abs().max(largest));
    10f64.powi(largest.log10().floor() as i32)
}

/// The coarsest of the first ten decimal places of which every value is a multiple.
pub fn decimal_step(values: &[f64]) -> f64 {
    let leading = leading_place(values);
    let fits = |step: &f64| values.iter().all(|value| (value / step - (value / step).round()).abs() < 1e-5);
    (0..9).map(|place| leading / 10f64.powi(place)).find(fits).unwrap_or(leading / 1e9)
}

/// The logarithm of the number of ways to arrange these sorted values: how unlikely it is that two groups agree on
/// which candidate has which.
pub fn arrangements(sorted: &[f64]) -> f64 {
    ln_factorial(sorted.len()) - sorted.chunk_by(|a, b| a == b).map(|same| ln_factorial(same.len())).sum::<f64>()
}

pub fn ln_factorial(count: usize) -> f64 {
    (2..=count).map(|factor| (factor as f64).ln()).sum()
}

/// What a straight line leaves unexplained of the pairs' spread: 0 for a rescaled copy, 1 for unrelated values.
pub fn misfit(pairs: &[(f64, f64)]) -> f64 {
    let Some(&(x0, y0)) = pairs.first() else { return 1.0 };
    let mut x = 0.0;
    let mut y = 0.0;
    let mut xx = 0.0;
    let mut yy = 0.0;
    let mut xy = 0.0;
    for pair in pairs {
        let a = pair.0 - x0;
        let b = pair.1 - y0;
        (x, y, xx, yy, xy) = (x + a, y + b, xx + a * a, yy + b * b, xy + a * b);
    }
    let count = pairs.len() as f64;
    let correlation = (xy - x * y / count) / (xx - x * x / count).sqrt() / (yy - y * y / count).sqrt();
    if correlation.is_finite() { (1.0 - correlation * correlation).max(0.0).sqrt() } else { 1.0 }
}
