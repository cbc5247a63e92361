//! One arm against another.

use serde::{Deserialize, Serialize};

use crate::mean_squares::{MeanSquares, is_probability};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Supported,
    NoMeaningfulEffect,
    Harm,
    Inconclusive,
}

/// With one lineage or no spread there is only an estimate. `p_equivalence` also needs a margin.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Contrast {
    pub estimate: f64,
    pub se: Option<f64>,
    pub df: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub p: Option<f64>,
    pub p_equivalence: Option<f64>,
    pub status: Status,
}

/// Judges a lineages × families table of differences, signed so that positive is better.
///
/// `None` for an empty, ragged or non-finite table, and for an `alpha` that is not strictly between 0 and 1.
pub fn contrast(differences: &[Vec<f64>], margin: Option<f64>, alpha: f64) -> Option<Contrast> {
    if !is_probability(alpha) {
        return None;
    }
    let (estimate, squares) = MeanSquares::of(differences)?;
    let error = squares.standard_error();
    let half_width = error.map(|error| error.half_width(alpha));
    let p = error.map(|error| 2.0 * error.upper_tail(estimate.abs()));
    // Of the two one-sided tests, the one against the nearer edge has the larger p.
    let margin = margin.filter(|margin| margin.is_finite());
    let p_equivalence = error.zip(margin).map(|(error, margin)| error.upper_tail(margin - estimate.abs()));
    let significant = |p: Option<f64>| p.is_some_and(|p| p < alpha);
    let status = match (significant(p_equivalence), significant(p)) {
        (true, _) => Status::NoMeaningfulEffect,
        (false, true) if estimate > 0.0 => Status::Supported,
        (false, true) => Status::Harm,
        (false, false) => Status::Inconclusive,
    };
    Some(Contrast {
        estimate,
        se: error.map(|error| error.se),
        df: error.map(|error| error.df),
        low: half_width.map(|half| estimate - half),
        high: half_width.map(|half| estimate + half),
        p,
        p_equivalence,
        status,
    })
}
