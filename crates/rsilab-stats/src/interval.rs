//! How sure a table makes us that its mean lies above a bound. Every interval and p-value comes from this.

use crate::dirichlet::chance_below;
use crate::mean_squares::{MeanSquares, StandardError, bisect};
use crate::sign_test::sign_test;

/// What the tests need of a table of differences.
pub(crate) struct Summary {
    pub estimate: f64,
    /// `None` with one row or no spread.
    pub error: Option<StandardError>,
    pub row_means: Vec<f64>,
    pub column_means: Vec<f64>,
    /// A smaller difference comes from rounding.
    pub tolerance: f64,
}

impl Summary {
    /// `None` for an empty, ragged or non-finite table.
    pub fn of(table: &[Vec<f64>]) -> Option<Self> {
        let (means, squares) = MeanSquares::of(table)?;
        Some(Self {
            estimate: means.grand,
            error: squares.standard_error(),
            row_means: means.rows,
            column_means: means.columns,
            tolerance: means.tolerance,
        })
    }

    /// The same for the table with every sign turned, whose lower bounds are this one's upper bounds.
    pub fn negated(&self) -> Self {
        let negated = |means: &[f64]| means.iter().map(|mean| -mean).collect();
        Self {
            estimate: -self.estimate,
            row_means: negated(&self.row_means),
            column_means: negated(&self.column_means),
            ..*self
        }
    }

    /// The level at which the two-sided interval just excludes `bound` from above. Without spread there is no interval,
    /// and this is a sign test over the columns, or over the rows if there is one column. `None` with one row.
    pub fn p_above(&self, bound: f64) -> Option<f64> {
        let Some(error) = self.error else {
            let sample = if self.column_means.len() > 1 { &self.column_means } else { &self.row_means };
            return (self.row_means.len() > 1).then(|| self.sign_test_above(sample, bound));
        };
        let student = error.upper_tail(self.estimate - bound);
        Some((2.0 * student.max(self.bootstrap_below(bound))).min(1.0))
    }

    pub fn sign_test_above(&self, sample: &[f64], bound: f64) -> f64 {
        sign_test(sample.iter().filter(|value| **value > bound + self.tolerance).count(), sample.len())
    }

    /// The lower end of Student's interval, or of the bootstrap's where that is lower.
    pub fn lower_bound(&self, alpha: f64) -> Option<f64> {
        let error = self.error?;
        let student = self.estimate - error.half_width(alpha);
        let is_low_enough = |errors: f64| self.bootstrap_below(student - errors * error.se) <= alpha / 2.0;
        Some(if is_low_enough(0.0) { student } else { student - error.se * bisect(is_low_enough) })
    }

    fn bootstrap_below(&self, bound: f64) -> f64 {
        chance_below(&self.row_means, bound).max(chance_below(&self.column_means, bound))
    }
}

/// The one-sided p-value of a plain t test that a sample's mean is above `bound`. It is for raising doubt, so values
/// that are all alike and above the bound give 0. `None` with fewer than two values.
pub fn t_test_above(sample: &[f64], bound: f64) -> Option<f64> {
    let summary = Summary::of(&as_rows(sample)).filter(|_| sample.len() > 1)?;
    let lead = summary.estimate - bound;
    Some(summary.error.map_or(f64::from(lead <= summary.tolerance), |error| error.upper_tail(lead)))
}

pub(crate) fn as_rows(sample: &[f64]) -> Vec<Vec<f64>> {
    sample.iter().map(|value| vec![*value]).collect()
}
