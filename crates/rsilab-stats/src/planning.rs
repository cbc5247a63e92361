//! How large a study must be.
//!
//! The usual formula, which plugs in expected mean squares, promises too much here: `contrast` takes the largest of
//! three variances, and its degrees of freedom vary. So power is integrated over the mean squares that a study may
//! draw. Outcomes are taken to be Gaussian.

use serde::{Deserialize, Serialize};
use statrs::distribution::{ChiSquared, ContinuousCDF, Normal};

use crate::dirichlet::gaussian_half_width;
use crate::mean_squares::{MeanSquares, bisect, is_probability};
use crate::sample_size::{lineages_for_mean, samples_for_sign_test};
use crate::sign_test::sign_test_power;

/// The most lineages, and the most further families, that a recommendation asks for.
pub const MAX_SIZE: usize = 10_000;

const INTEGRATION_POINTS: usize = 256;
/// Steps of a low-discrepancy sequence in the unit square (inverse powers of the plastic number).
const SEQUENCE_STEPS: [f64; 2] = [0.754_877_666_246_692_7, 0.569_840_290_998_053_2];

/// Variance components of a table of differences.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spread {
    pub lineage: f64,
    pub family: f64,
    pub cell: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    pub lineages: usize,
    pub families: usize,
}

impl Spread {
    /// `None` for a table that `contrast` refuses, or one with a single lineage. With a single family the components
    /// cannot be told apart, and all spread counts as the lineages'.
    pub fn of(table: &[Vec<f64>]) -> Option<Self> {
        if table.len() < 2 {
            return None;
        }
        let (_, squares) = MeanSquares::of(table)?;
        let above_residual = |square: f64, cells: usize| (square - squares.residual).max(0.0) / cells as f64;
        Some(Self {
            lineage: above_residual(squares.rows, squares.families),
            family: above_residual(squares.columns, squares.lineages),
            cell: squares.residual,
        })
    }

    /// The smallest true effect that gets p < `alpha`, in its own direction, in a share `power` of studies.
    ///
    /// `None` where such a study would get no interval, or no verdict. With one family the effect is that family's own.
    pub fn detectable_effect(&self, lineages: usize, families: usize, alpha: f64, power: f64) -> Option<f64> {
        let is_valid = [self.lineage, self.family, self.cell].iter().all(|part| part.is_finite() && *part >= 0.0);
        if !is_valid || families == 0 || !is_probability(alpha) || !is_probability(power) {
            return None;
        }
        if lineages < samples_for_sign_test(alpha).max(2) {
            return None;
        }
        let r = lineages as f64;
        let g = families as f64;
        let family = if families == 1 { 0.0 } else { self.family };
        let true_se = (self.lineage / r + family / g + self.cell / (r * g)).sqrt();
        let thresholds = (0..INTEGRATION_POINTS).map(|point| {
            let index = point as f64 + 0.5;
            let squares = MeanSquares {
                lineages,
                families,
                rows: (self.cell + g * self.lineage) * mean_square_quantile(r - 1.0, index / INTEGRATION_POINTS as f64),
                columns: (self.cell + r * family) * mean_square_quantile(g - 1.0, (index * SEQUENCE_STEPS[0]).fract()),
                residual: self.cell * mean_square_quantile((r - 1.0) * (g - 1.0), (index * SEQUENCE_STEPS[1]).fract()),
            };
            Some(half_width(&squares, alpha)? / true_se)
        });
        let thresholds: Vec<f64> = thresholds.collect::<Option<_>>()?;
        let normal = Normal::standard();
        let lineage_sd = (self.lineage + (family + self.cell) / g).sqrt();
        let power_at = |effect: f64| {
            let of_interval = thresholds.iter().map(|threshold| normal.cdf(effect - threshold)).sum::<f64>();
            // The two tests tend to pass together, so their product errs on the safe side.
            let of_signs = if lineages < lineages_for_mean(alpha) {
                sign_test_power(lineages, normal.cdf(effect * true_se / lineage_sd), alpha)
            } else {
                1.0
            };
            of_signs * of_interval / thresholds.len() as f64
        };
        Some(true_se * bisect(|effect| power_at(effect) >= power))
    }

    /// The fewest lineages that can speak of the mean, and detect `effect` with the families available. If no number up
    /// to [`MAX_SIZE`] will do, families and lineages grow together until they suffice, and then the lineages are cut back.
    pub fn size_for(&self, effect: f64, families_available: usize, alpha: f64, power: f64) -> Option<Size> {
        smallest_size(families_available, alpha, |lineages, families| {
            self.detectable_effect(lineages, families, alpha, power).is_some_and(|least| least <= effect.abs())
        })
    }

    /// [`Spread::size_for`] by the usual t approximation at the expected mean squares: a little optimistic for small
    /// studies, and a thousand times faster.
    pub fn rough_size_for(&self, effect: f64, families_available: usize, alpha: f64, power: f64) -> Option<Size> {
        smallest_size(families_available, alpha, |lineages, families| {
            let rows = self.cell + families as f64 * self.lineage;
            let columns = self.cell + lineages as f64 * self.family;
            let expected = MeanSquares { lineages, families, rows, columns, residual: self.cell };
            let for_power = expected.standard_error().map(|error| error.half_width(2.0 * (1.0 - power)));
            half_width(&expected, alpha).zip(for_power).is_some_and(|(interval, more)| interval + more <= effect.abs())
        })
    }
}

/// Of the interval that `contrast` gives a Gaussian table with these mean squares.
fn half_width(squares: &MeanSquares, alpha: f64) -> Option<f64> {
    let cells = (squares.lineages * squares.families) as f64;
    let bootstrap = |size: usize, square: f64| gaussian_half_width(size, alpha) * (square / cells).sqrt();
    let student = squares.standard_error()?.half_width(alpha);
    Some(student.max(bootstrap(squares.lineages, squares.rows)).max(bootstrap(squares.families, squares.columns)))
}

fn smallest_size(families_available: usize, alpha: f64, suffices: impl Fn(usize, usize) -> bool) -> Option<Size> {
    let fewest = lineages_for_mean(alpha);
    let size_with = |families: usize| {
        smallest_sufficient(fewest, |lineages| suffices(lineages, families)).map(|lineages| Size { lineages, families })
    };
    size_with(families_available).or_else(|| {
        // At least two families: with one, the interval describes that family alone.
        let least = families_available.saturating_add(1).max(2);
        size_with(smallest_sufficient(least, |count| suffices(count.max(fewest), count))?)
    })
}

/// A mean square with expectation 1, at the given quantile.
fn mean_square_quantile(df: f64, quantile: f64) -> f64 {
    if df > 200.0 {
        // Wilson and Hilferty's cube: good to four digits here, where the exact series is slow.
        let variance = 2.0 / (9.0 * df);
        return (1.0 - variance + variance.sqrt() * Normal::standard().inverse_cdf(quantile)).powi(3);
    }
    ChiSquared::new(df).map_or(0.0, |squared| bisect(|ratio| squared.cdf(ratio * df) >= quantile))
}

fn smallest_sufficient(least: usize, suffices: impl Fn(usize) -> bool) -> Option<usize> {
    let mut low = least;
    let mut high = least;
    while !suffices(high) {
        if high >= MAX_SIZE {
            return None;
        }
        low = high + 1;
        high = (2 * high).min(MAX_SIZE);
    }
    while low < high {
        let middle = low.midpoint(high);
        if suffices(middle) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    Some(high)
}
