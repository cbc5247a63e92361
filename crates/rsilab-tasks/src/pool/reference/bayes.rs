//! Bayesian optimisation over a finite pool, with a prior fitted to earlier cases.
//!
//! A case's outcomes are jointly Gaussian. The mean and most of the covariance are those of the earlier cases; the rest
//! is a kernel on the candidates' columns, which also covers candidates that were never seen. Outcomes are often far
//! from Gaussian, so one acquisition rule takes the earlier cases themselves as the prior's samples.

use std::collections::HashMap;

use rsilab_record::{Features, Outcome};
use rsilab_stats::mean;
use serde::{Deserialize, Serialize};

/// The weight of the kernel against the sample covariance.
const SHRINKAGE: f64 = 0.25;
const NOISE: f64 = 0.02;
/// Later results count towards the recommendation only, which keeps the cost linear in the queries.
const MAX_CONDITIONED: usize = 200;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Acquisition {
    ExpectedImprovement,
    PosteriorMean,
    /// Expected improvement over the earlier cases, each weighted by its likeness to this one, this sharply.
    Sampled(f64),
}

impl Acquisition {
    pub const ALL: [Self; 5] =
        [Self::ExpectedImprovement, Self::PosteriorMean, Self::Sampled(0.0), Self::Sampled(0.5), Self::Sampled(2.0)];
}

/// Everything is relative to a case's own level, in units of `scale`.
pub struct Prior {
    scale: f64,
    level: f64,
    level_variance: f64,
    mean: Vec<f64>,
    /// The standard deviation of the kernel's part.
    own: Vec<f64>,
    /// By candidate and earlier case; 0 where there is no record.
    residuals: Vec<Vec<f64>>,
    /// Each earlier case's level, less the mean level.
    levels: Vec<f64>,
    columns: Vec<Vec<Coordinate>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Coordinate {
    Level(usize),
    /// As a fraction of the column's range.
    Position(f64),
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl Prior {
    /// Each row holds one earlier case's outcomes by candidate, higher being better.
    pub fn fit(candidates: &[Features], rows: &[&Vec<(usize, f64)>]) -> Self {
        let centres: Vec<f64> = rows.iter().map(|row| mean(row.iter().map(|cell| cell.1)).unwrap_or(0.0)).collect();
        let centred = || {
            rows.iter()
                .zip(&centres)
                .enumerate()
                .flat_map(|(case, (row, centre))| row.iter().map(move |(at, x)| (case, *at, x - centre)))
        };
        let scale = Some(mean(centred().map(|(.., x)| x * x)).unwrap_or(0.0).sqrt())
            .filter(|scale| *scale > 0.0)
            .unwrap_or(1.0);
        let mut seen = vec![Vec::new(); candidates.len()];
        centred().for_each(|(case, at, x)| seen[at].push((case, x / scale)));

        let columns = coordinates(candidates);
        let mut effects: HashMap<String, Vec<f64>> = HashMap::new();
        let levels_of = |at: usize| candidates[at].iter().map(|level| format!("{level:?}"));
        for (at, cells) in seen.iter().enumerate().filter(|(_, cells)| !cells.is_empty()) {
            levels_of(at).for_each(|level| {
                effects.entry(level).or_default().push(mean(cells.iter().map(|cell| cell.1)).unwrap_or(0.0))
            });
        }
        let effects: HashMap<String, f64> =
            effects.into_iter().map(|(level, means)| (level, mean(means).unwrap_or(0.0))).collect();

        let level = mean(&centres).unwrap_or(0.0);
        let levels: Vec<f64> = centres.iter().map(|centre| (centre - level) / scale).collect();
        let level_variance =
            if rows.len() > 1 { SHRINKAGE * mean(levels.iter().map(|x| x * x)).unwrap_or(0.0) + NOISE } else { 100.0 };
        let mut prior =
            Self { scale, level, level_variance, mean: vec![], own: vec![], residuals: vec![], levels, columns };
        for (at, cells) in seen.iter().enumerate() {
            let by_parts = levels_of(at).filter_map(|level| effects.get(&level)).sum();
            let usual = if cells.is_empty() { by_parts } else { mean(cells.iter().map(|cell| cell.1)).unwrap_or(0.0) };
            let mut residuals = vec![0.0; rows.len()];
            cells.iter().for_each(|(case, x)| residuals[*case] = x - usual);
            // The less of a candidate that was seen, the more of its variance is the kernel's.
            let unseen = 1.0 / (1.0 + cells.len() as f64 * cells.len() as f64);
            prior.own.push(
                (SHRINKAGE * mean(cells.iter().map(|(_, x)| (x - usual) * (x - usual))).unwrap_or(0.0) + unseen).sqrt(),
            );
            prior.mean.push(usual);
            prior.residuals.push(residuals);
        }
        prior
    }

    fn covariance(&self, a: usize, b: usize) -> f64 {
        let closeness = |(a, b): (&Coordinate, &Coordinate)| match (a, b) {
            (Coordinate::Position(a), Coordinate::Position(b)) => libm::exp(-3.0 * (a - b) * (a - b)),
            _ if a == b => 1.0,
            _ => 0.4,
        };
        let kernel: f64 = self.columns[a].iter().zip(&self.columns[b]).map(closeness).product();
        let sample = mean(
            self.residuals[a]
                .iter()
                .zip(&self.residuals[b])
                .zip(&self.levels)
                .map(|((a, b), level)| (a + level) * (b + level)),
        )
        .unwrap_or(0.0);
        self.level_variance + (1.0 - SHRINKAGE) * sample + self.own[a] * self.own[b] * kernel
    }

    /// Returns the position, among those offered, of the best outcome that it met.
    pub fn optimise(
        &self,
        acquisition: Acquisition,
        offered: &[usize],
        queries: u64,
        mut query: impl FnMut(usize) -> Outcome<Option<f64>>,
    ) -> Outcome<usize> {
        let mut expected: Vec<f64> = offered.iter().map(|&at| self.mean[at]).collect();
        let mut variance: Vec<f64> = offered.iter().map(|&at| self.covariance(at, at)).collect();
        let (mut directions, mut untried) = (vec![Vec::<f64>::new(); offered.len()], vec![true; offered.len()]);
        let mut results: Vec<(usize, f64)> = Vec::new();
        for _ in 0..queries.min(offered.len() as u64) {
            let best = results.iter().map(|result| result.1).reduce(f64::max);
            let values = match (acquisition, best) {
                (Acquisition::Sampled(sharpness), Some(_)) => self.sampled_improvement(offered, &results, sharpness),
                (Acquisition::ExpectedImprovement, Some(best)) => {
                    expected.iter().zip(&variance).map(|(mean, variance)| improvement(mean - best, *variance)).collect()
                }
                _ => expected.clone(),
            };
            let order =
                |a: &usize, b: &usize| values[*a].total_cmp(&values[*b]).then(expected[*a].total_cmp(&expected[*b]));
            let Some(chosen) = (0..offered.len()).filter(|&position| untried[position]).max_by(order) else { break };
            untried[chosen] = false;
            let Some(outcome) = query(chosen)?.map(|outcome| (outcome - self.level) / self.scale) else { continue };
            results.push((chosen, outcome));
            if results.len() <= MAX_CONDITIONED {
                let spread = (variance[chosen].max(0.0) + NOISE).sqrt();
                let (surprise, theirs) = ((outcome - expected[chosen]) / spread, directions[chosen].clone());
                for (position, &at) in offered.iter().enumerate() {
                    let share = (self.covariance(at, offered[chosen]) - dot(&directions[position], &theirs)) / spread;
                    expected[position] += share * surprise;
                    variance[position] -= share * share;
                    directions[position].push(share);
                }
            }
        }
        Ok(results.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |best| best.0))
    }

    fn sampled_improvement(&self, offered: &[usize], results: &[(usize, f64)], sharpness: f64) -> Vec<f64> {
        let past =
            |position: usize, case: usize| self.mean[offered[position]] + self.residuals[offered[position]][case];
        let cases = 0..self.levels.len();
        let distance = |case: usize| {
            let gaps = || results.iter().map(|&(position, outcome)| outcome - past(position, case));
            let offset = mean(gaps()).unwrap_or(0.0);
            gaps().map(|gap| (gap - offset) * (gap - offset)).sum::<f64>()
        };
        let distances: Vec<f64> = cases.clone().map(distance).collect();
        let mut sorted = distances.clone();
        sorted.sort_by(f64::total_cmp);
        let typical = sorted.get(sorted.len() / 2).map_or(1.0, |median| median.max(1e-9));
        let weights: Vec<f64> = distances.iter().map(|distance| libm::exp(-sharpness * distance / typical)).collect();
        let tops: Vec<f64> = cases
            .clone()
            .map(|case| results.iter().map(|result| past(result.0, case)).fold(f64::MIN, f64::max))
            .collect();
        (0..offered.len())
            .map(|position| {
                cases.clone().map(|case| weights[case] * (past(position, case) - tops[case]).max(0.0)).sum()
            })
            .collect()
    }
}

/// The expectation of max(0, X) for a normal X.
fn improvement(mean: f64, variance: f64) -> f64 {
    let spread = variance.max(1e-12).sqrt();
    let z = mean / spread;
    mean * 0.5 * libm::erfc(-z / std::f64::consts::SQRT_2)
        + spread * libm::exp(-0.5 * z * z) / std::f64::consts::TAU.sqrt()
}

fn coordinates(candidates: &[Features]) -> Vec<Vec<Coordinate>> {
    let mut ranges: HashMap<&String, (f64, f64)> = HashMap::new();
    for (column, number) in candidates.iter().flatten().filter_map(|(column, value)| Some((column, value.as_f64()?))) {
        let (low, high) = ranges.entry(column).or_insert((number, number));
        (*low, *high) = (low.min(number), high.max(number));
    }
    let mut levels = HashMap::new();
    let mut locate = |(column, value): (&String, &serde_json::Value)| match value.as_f64().zip(ranges.get(column)) {
        Some((number, (low, high))) if high > low => Coordinate::Position((number - low) / (high - low)),
        _ => {
            let next = levels.len();
            Coordinate::Level(*levels.entry(value.to_string()).or_insert(next))
        }
    };
    candidates.iter().map(|candidate| candidate.iter().map(&mut locate).collect()).collect()
}
