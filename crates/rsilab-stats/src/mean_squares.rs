//! The mean squares of a two-way table, and the error of its grand mean.

use statrs::distribution::{ContinuousCDF, StudentsT};

/// Spread below this share of the largest cell comes from rounding, and would give a spurious p of zero.
const ROUNDING_TOLERANCE: f64 = 1e-12;

/// Rows are lineages and columns are families. In formulas, `r` counts the rows and `g` the columns.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MeanSquares {
    pub lineages: usize,
    pub families: usize,
    pub rows: f64,
    pub columns: f64,
    pub residual: f64,
}

pub(crate) struct Means {
    pub grand: f64,
    pub rows: Vec<f64>,
    pub columns: Vec<f64>,
    /// A smaller difference between them comes from rounding.
    pub tolerance: f64,
}

/// A standard error with its degrees of freedom.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StandardError {
    pub se: f64,
    pub df: f64,
    student: StudentsT,
}

impl MeanSquares {
    /// `None` for an empty, ragged or non-finite table.
    pub fn of(table: &[Vec<f64>]) -> Option<(Means, Self)> {
        let lineages = table.len();
        let families = table.first()?.len();
        if families == 0 || table.iter().any(|row| row.len() != families) {
            return None;
        }
        let r = lineages as f64;
        let g = families as f64;
        let row_means: Vec<f64> = table.iter().map(|row| row.iter().sum::<f64>() / g).collect();
        let column_means: Vec<f64> = (0..families).map(|j| table.iter().map(|row| row[j]).sum::<f64>() / r).collect();
        let mean = row_means.iter().sum::<f64>() / r;

        let sum_of_squares = |means: &[f64]| means.iter().map(|each| (each - mean).powi(2)).sum::<f64>();
        let mut residual = 0.0;
        for (row, row_mean) in table.iter().zip(&row_means) {
            for (cell, column_mean) in row.iter().zip(&column_means) {
                residual += (cell - row_mean - column_mean + mean).powi(2);
            }
        }
        let sums = [g * sum_of_squares(&row_means), r * sum_of_squares(&column_means), residual];
        if !sums.iter().all(|sum| sum.is_finite()) {
            return None;
        }
        let tolerance = ROUNDING_TOLERANCE * table.iter().flatten().fold(0.0, |largest, cell| cell.abs().max(largest));
        let mean_square = |sum: f64, df: f64| {
            if df == 0.0 || (sum / (r * g)).sqrt() <= tolerance { 0.0 } else { sum / df }
        };
        let rows = mean_square(sums[0], r - 1.0);
        let columns = mean_square(sums[1], g - 1.0);
        let residual = mean_square(sums[2], (r - 1.0) * (g - 1.0));
        let means = Means { grand: mean, rows: row_means, columns: column_means, tolerance };
        Some((means, Self { lineages, families, rows, columns, residual }))
    }

    /// `None` with one lineage or no spread: such a table says nothing about its own error.
    pub fn standard_error(&self) -> Option<StandardError> {
        let r = self.lineages as f64;
        let g = self.families as f64;
        // The plain sum can fall below either of its parts, or below zero, by chance.
        let variance = (self.rows + self.columns - self.residual).max(self.rows).max(self.columns);
        if self.lineages < 2 || variance <= 0.0 {
            return None;
        }
        let df = if self.families == 1 {
            r - 1.0
        } else {
            let share = |square: f64, df: f64| (square / variance).powi(2) / df;
            let shares =
                share(self.rows, r - 1.0) + share(self.columns, g - 1.0) + share(self.residual, (r - 1.0) * (g - 1.0));
            shares.recip().clamp(r.min(g) - 1.0, r + g - 2.0)
        };
        Some(StandardError { se: (variance / (r * g)).sqrt(), df, student: StudentsT::new(0.0, 1.0, df).ok()? })
    }
}

impl StandardError {
    /// The chance of an estimate that lies more than `distance` above the truth.
    pub fn upper_tail(&self, distance: f64) -> f64 {
        self.student.sf(distance / self.se)
    }

    /// Half the width of the two-sided interval; `alpha` lies strictly between 0 and 1.
    pub fn half_width(&self, alpha: f64) -> f64 {
        self.se * bisect(|t| self.student.sf(t) <= alpha / 2.0)
    }
}

/// The least positive number at which `reached` holds, for a condition that stays true from there on.
pub(crate) fn bisect(reached: impl Fn(f64) -> bool) -> f64 {
    let mut low = 0.0;
    let mut high = 1.0_f64;
    while high < f64::MAX / 4.0 && !reached(high) {
        low = high;
        high *= 2.0;
    }
    for _ in 0..48 {
        let middle = low.midpoint(high);
        if reached(middle) {
            high = middle;
        } else {
            low = middle;
        }
    }
    high
}

pub(crate) fn is_probability(value: f64) -> bool {
    value > 0.0 && value < 1.0
}
