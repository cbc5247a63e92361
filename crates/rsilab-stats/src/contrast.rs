//! One arm against another.

use serde::{Deserialize, Serialize};

use crate::interval::{Summary, as_rows};
use crate::mean_squares::is_probability;
use crate::sample_size::lineages_for_mean;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Supported,
    NoMeaningfulEffect,
    Harm,
    Inconclusive,
}

/// What a status speaks of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HoldsFor {
    #[serde(rename = "mean")]
    Mean,
    /// There are too few lineages to rule out a rare outcome that turns the mean round.
    #[serde(rename = "most runs")]
    MostRuns,
}

impl std::fmt::Display for HoldsFor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// With no spread there is no interval, and with one lineage no p-value either. `p_equivalence` needs a margin, and
/// enough lineages to speak of the mean.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Contrast {
    pub estimate: f64,
    pub se: Option<f64>,
    pub df: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    /// The largest of those of the tests that a gain, or a loss, has to pass.
    pub p: Option<f64>,
    pub p_equivalence: Option<f64>,
    pub status: Status,
    pub holds_for: HoldsFor,
}

/// Judges a lineages × families table of differences, signed so that positive is better.
///
/// `None` for an empty, ragged or non-finite table, and for an `alpha` that is not strictly between 0 and 1.
pub fn contrast(differences: &[Vec<f64>], margin: Option<f64>, alpha: f64) -> Option<Contrast> {
    let holds_for = if differences.len() >= lineages_for_mean(alpha) { HoldsFor::Mean } else { HoldsFor::MostRuns };
    judge(&Summary::of(differences)?, holds_for, margin, alpha)
}

/// For two fixed programs, which have no lineages to vary: one difference for each family.
pub fn contrast_over_families(differences: &[f64], margin: Option<f64>, alpha: f64) -> Option<Contrast> {
    judge(&Summary::of(&as_rows(differences))?, HoldsFor::Mean, margin, alpha)
}

fn judge(gains: &Summary, holds_for: HoldsFor, margin: Option<f64>, alpha: f64) -> Option<Contrast> {
    if !is_probability(alpha) {
        return None;
    }
    let losses = &gains.negated();
    let leader = if gains.estimate > 0.0 { gains } else { losses };
    let p = leader.p_above(0.0).map(|p| match holds_for {
        HoldsFor::Mean => p,
        HoldsFor::MostRuns => p.max(leader.sign_test_above(&leader.row_means, 0.0)),
    });
    let margin = margin.filter(|margin| margin.is_finite() && holds_for == HoldsFor::Mean);
    let p_equivalence = margin.and_then(|margin| Some(gains.p_above(-margin)?.max(losses.p_above(-margin)?)));
    let significant = |p: Option<f64>| p.is_some_and(|p| p < alpha);
    let status = match (significant(p_equivalence), significant(p)) {
        (true, _) => Status::NoMeaningfulEffect,
        (false, true) if gains.estimate > 0.0 => Status::Supported,
        (false, true) => Status::Harm,
        (false, false) => Status::Inconclusive,
    };
    Some(Contrast {
        estimate: gains.estimate,
        se: gains.error.map(|error| error.se),
        df: gains.error.map(|error| error.df),
        low: gains.lower_bound(alpha),
        high: losses.lower_bound(alpha).map(|bound| -bound),
        p,
        p_equivalence,
        status,
        holds_for,
    })
}
