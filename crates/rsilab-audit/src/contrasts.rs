//! Tables of differences between two sides, and what the statistics make of them.

use std::fmt;

use rsilab_record::{Analysis, ArmName, EventId, Plan};
use rsilab_stats::{Size, Spread};
use serde::Serialize;

use crate::planning::POWER;
use crate::record::Record;
use crate::scores::{Scope, Scores};
use crate::status::Status;

/// The starting program's name as a side of a contrast.
const BASELINE: &str = "baseline";

/// `a` less `b`, signed so that positive means that `a` is better.
#[derive(Clone, Debug, Serialize)]
pub struct Contrast {
    pub a: String,
    pub b: String,
    pub scope: Scope,
    pub status: Status,
    pub estimate: f64,
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub p: Option<f64>,
    pub margin: Option<f64>,
    /// The study that would detect an effect of the margin's size, given the spread seen here.
    pub size_to_settle: Option<Size>,
    /// `a` leads only through cases on which it failed, and where the failure score is better than what `b` scored.
    pub rests_on_failures: bool,
    pub differences: Vec<Vec<f64>>,
    /// The differences without what `a` gained by failing.
    #[serde(skip)]
    pub(crate) earned: Vec<Vec<f64>>,
    #[serde(skip)]
    pub evidence: Vec<EventId>,
}

impl Contrast {
    /// A `b` of `None` is the starting program. The result is `None` until both sides are scored.
    pub(crate) fn between(record: &Record<'_>, a: ArmName, b: Option<ArmName>, scope: Scope) -> Option<Self> {
        let ours = record.arm_scores(Some(a), scope)?;
        let theirs = record.arm_scores(b, scope)?;
        let pairs: Vec<_> = ours.into_iter().zip(theirs).collect();
        Self::of_pairs(record.plan, [a.as_str(), b.as_ref().map_or(BASELINE, ArmName::as_str)], scope, &pairs)
    }

    /// Each pair is a row of the table.
    pub(crate) fn of_pairs(plan: &Plan, names: [&str; 2], scope: Scope, pairs: &[(&Scores, &Scores)]) -> Option<Self> {
        let table = pairs.iter().map(|(a, b)| a.gains_over(b)).collect();
        let earned = pairs.iter().map(|(a, b)| a.earned_gains_over(b, plan)).collect();
        let evidence = pairs.iter().flat_map(|(a, b)| [a.event, b.event]).collect();
        Some(Self::of(plan, names, scope, table, evidence)?.with_earned(plan, earned))
    }

    /// A lead stands only if it also holds without what was gained by failing.
    pub(crate) fn with_earned(mut self, plan: &Plan, earned: Vec<Vec<f64>>) -> Self {
        if earned != self.differences && self.estimate > 0.0 {
            let retest = rsilab_stats::contrast(&earned, plan.analysis.margin, plan.analysis.alpha);
            // Rounding can leave a trace of a gain that was taken away whole.
            let stands = retest.is_some_and(|retest| {
                retest.estimate > 1e-9 * self.estimate
                    && (self.status != Status::Supported || Status::from(retest.status) == Status::Supported)
            });
            if !stands {
                self.status = Status::NotSupported;
                self.rests_on_failures = true;
            }
        }
        Self { earned, ..self }
    }

    pub fn of(
        plan: &Plan,
        names: [&str; 2],
        scope: Scope,
        table: Vec<Vec<f64>>,
        evidence: Vec<EventId>,
    ) -> Option<Self> {
        let Analysis { margin, alpha, .. } = plan.analysis;
        let found = rsilab_stats::contrast(&table, margin, alpha)?;
        let status = Status::from(found.status);
        let size = || Spread::of(&table)?.rough_size_for(margin?, table.first()?.len(), alpha, POWER);
        let [a, b] = names.map(str::to_owned);
        Some(Self {
            a,
            b,
            scope,
            status,
            estimate: found.estimate,
            low: found.low,
            high: found.high,
            p: found.p,
            margin,
            size_to_settle: (status == Status::Inconclusive && found.p.is_some()).then(size).flatten(),
            rests_on_failures: false,
            earned: table.clone(),
            differences: table,
            evidence,
        })
    }

    /// Rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        (self.differences.len(), self.differences.first().map_or(0, Vec::len))
    }

    /// Decimal places that show the margin, or failing that the estimate, to two or three digits.
    pub fn decimals(&self) -> usize {
        decimals(self.margin.unwrap_or(self.estimate))
    }
}

/// One sentence.
impl fmt::Display for Contrast {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { a, estimate, .. } = self;
        let b = if self.b == BASELINE { "the starting program" } else { &self.b };
        let places = self.decimals();
        if self.rests_on_failures {
            let caveat = "it fails on some cases, and a failure scores better than an answer";
            return write!(f, "{a} leads {b} by {estimate:+.places$}, but {caveat}.");
        }
        let Some((low, high)) = self.low.zip(self.high) else {
            let why = if self.shape().0 < 2 { "one lineage" } else { "no spread" };
            return write!(f, "{a} against {b} is {estimate:+.places$}, and with {why} there is no interval.");
        };
        let verdict = match self.status {
            Status::Supported if self.margin.is_some_and(|margin| *estimate < margin) => {
                "beats, by less than the margin,"
            }
            Status::Supported => "beats",
            Status::Harm => "is worse than",
            Status::NotSupported => "leads",
            Status::NoMeaningfulEffect => "is within the margin of",
            _ => "cannot be told from",
        };
        write!(f, "{a} {verdict} {b}: {estimate:+.places$} ({low:+.places$} to {high:+.places$}).")
    }
}

pub fn decimals(scale: f64) -> usize {
    if scale == 0.0 { 2 } else { (2.0 - scale.abs().log10().floor()).clamp(0.0, 12.0) as usize }
}
