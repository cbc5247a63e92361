//! Tables of differences between two entrants, and what the statistics make of them.

use rsilab_record::{ArmName, Chain, EventId, Plan};
use rsilab_stats::{Size, Spread};
use serde::Serialize;

use crate::Record;
use crate::claims::Status;
use crate::planning::POWER;
use crate::record::Scores;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// The families that the lineages were developed on: descriptive only.
    Development,
    Final,
}

#[derive(Clone, Copy)]
pub enum Entrant {
    Start,
    Arm(ArmName),
}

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

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

pub fn differences(a: &Scores, b: &Scores) -> Vec<f64> {
    a.families.iter().zip(&b.families).map(|(a, b)| a - b).collect()
}

/// The differences, with no gain counted on a case where `a` failed and failing scores better than `b` did.
pub fn earned(plan: &Plan, a: &Scores, b: &Scores) -> Vec<f64> {
    let (mut row, failure_score) = (differences(a, b), plan.task.direction.signed(plan.task.failure_score));
    for failed in &a.failed_cases {
        if let (Some(ours), Some(theirs), Some(cell)) =
            (a.cases.get(failed.case), b.cases.get(failed.case), row.get_mut(failed.family))
            && failure_score > *theirs
        {
            *cell -= (ours - theirs).max(0.0) / failed.family_size as f64;
        }
    }
    row
}

impl Entrant {
    /// One for each lineage; `None` until all are there.
    pub fn scores<'r>(self, record: &'r Record<'_>, scope: Scope) -> Option<Vec<&'r Scores>> {
        let arm = if let Self::Arm(arm) = self { Some(arm) } else { None };
        let chain = |lineage| Chain::scoring(arm, lineage, scope == Scope::Final);
        (0..record.plan.lineages).map(|lineage| record.scores(chain(lineage))).collect()
    }

    fn name(&self) -> &str {
        match self {
            Self::Start => "baseline",
            Self::Arm(arm) => arm.as_str(),
        }
    }
}

impl Contrast {
    pub fn between(record: &Record<'_>, a: Entrant, b: Entrant, scope: Scope) -> Option<Self> {
        let (ours, theirs) = (a.scores(record, scope)?, b.scores(record, scope)?);
        let table = ours.iter().zip(&theirs).map(|(a, b)| differences(a, b)).collect();
        let evidence = ours.iter().zip(&theirs).flat_map(|(a, b)| [a.event, b.event]).collect();
        let earned = ours.iter().zip(&theirs).map(|(a, b)| earned(record.plan, a, b)).collect();
        Some(Self::of(record.plan, [a.name(), b.name()], scope, table, evidence)?.held_to(record.plan, earned))
    }

    /// A lead stands only if it also holds on the [`earned`] differences.
    pub(crate) fn held_to(mut self, plan: &Plan, earned: Vec<Vec<f64>>) -> Self {
        if earned != self.differences && self.estimate > 0.0 {
            let fair = rsilab_stats::contrast(&earned, plan.analysis.margin, plan.analysis.alpha);
            // Rounding can leave a trace of a gain that was taken away whole.
            let stands = fair.is_some_and(|fair| {
                fair.estimate > 1e-9 * self.estimate
                    && (self.status != Status::Supported || Status::from(fair.status) == Status::Supported)
            });
            if !stands {
                (self.status, self.rests_on_failures) = (Status::NotSupported, true);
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
        let (margin, alpha) = (plan.analysis.margin, plan.analysis.alpha);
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

    pub fn in_words(&self) -> String {
        let (Self { a, estimate, .. }, places) = (self, self.decimals());
        let b = if self.b == Entrant::Start.name() { "the starting program" } else { &self.b };
        if self.rests_on_failures {
            return format!(
                "{a} leads {b} by {estimate:+.places$}, but it fails on some cases, and a failure scores better than an answer."
            );
        }
        let Some((low, high)) = self.low.zip(self.high) else {
            let why = if self.shape().0 < 2 { "one lineage" } else { "no spread" };
            return format!("{a} against {b} is {estimate:+.places$}, and with {why} there is no interval.");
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
        format!("{a} {verdict} {b}: {estimate:+.places$} ({low:+.places$} to {high:+.places$}).")
    }
}

pub fn decimals(scale: f64) -> usize {
    if scale == 0.0 { 2 } else { (2.0 - scale.abs().log10().floor()).clamp(0.0, 12.0) as usize }
}
