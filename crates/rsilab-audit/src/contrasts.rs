//! Tables of differences between two sides, and what the statistics make of them.

use std::fmt;

use rsilab_record::{ArmName, ArmSpec, EventId, Plan};
use rsilab_stats::{HoldsFor, Size, Spread, mean};
use serde::Serialize;

use crate::gains::{self, FailureFault, Gain, Sample};
use crate::record::Record;
use crate::scores::{Scope, Scores};
use crate::status::Status;

/// The share of studies in which a size that is advised finds its effect.
pub const POWER: f64 = 0.8;
/// The starting program's name as a side of a contrast.
const BASELINE: &str = "baseline";

/// `a` less `b`, signed so that positive means that `a` is better.
#[derive(Clone, Debug, Serialize)]
pub struct Contrast {
    pub a: String,
    pub b: String,
    pub scope: Scope,
    pub status: Status,
    pub holds_for: HoldsFor,
    pub estimate: f64,
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub p: Option<f64>,
    pub margin: Option<f64>,
    /// The study that would detect an effect of the margin's size, given the spread seen here.
    pub size_to_settle: Option<Size>,
    /// A side leads only where it failed, or the two are equal since both mostly failed or earned nothing.
    pub rests_on_failures: bool,
    /// The status holds with every lead over a failure cut down to this, the largest lead where nothing failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failures_capped_at: Option<f64>,
    pub differences: Vec<Vec<f64>>,
    /// Where it compares an arm with another, or with the starting program.
    #[serde(skip)]
    pub(crate) arms: Option<(ArmName, Option<ArmName>)>,
    #[serde(skip)]
    pub(crate) failure_fault: Option<FailureFault>,
    #[serde(skip)]
    gains: Vec<Vec<Gain>>,
    #[serde(skip)]
    sample: Sample,
    #[serde(skip)]
    pub evidence: Vec<EventId>,
}

impl Contrast {
    /// A `b` of `None` is the starting program. The result is `None` until both sides are scored.
    pub(crate) fn between(record: &Record<'_>, a: ArmName, b: Option<ArmName>, scope: Scope) -> Option<Self> {
        let ours = record.arm_scores(Some(a), scope)?;
        let theirs = record.arm_scores(b, scope)?;
        let pairs: Vec<_> = ours.into_iter().zip(theirs).collect();
        let names = [a.as_str(), b.as_ref().map_or(BASELINE, ArmName::as_str)];
        let mut contrast = Self::of_pairs(record.plan, names, scope, &pairs)?;
        // A start that scores otherwise shows that the cases work, and 0 may then be the best score of all.
        let start = || record.arm_scores(None, scope).unwrap_or_default();
        if contrast.failure_fault == Some(FailureFault::NothingEarned)
            && start().iter().zip(&pairs).any(|(start, (ours, _))| start.families != ours.families)
        {
            let gains = gains::table_of(&contrast.gains, |gain| Gain { is_at_floor: false, ..*gain });
            contrast = Self::of_gains(record.plan, names, scope, gains, contrast.evidence)?;
        }
        let (_, families) = contrast.shape();
        if families > 1
            && [Some(a), b].into_iter().flatten().all(|arm| record.plan.arm(arm).is_some_and(ArmSpec::is_fixed))
        {
            let column = |family: usize| Gain::mean(&Vec::from_iter(contrast.gains.iter().map(|row| row[family])));
            let row = (0..families).map(column).collect();
            contrast = Self::of_sample(record.plan, names, scope, Sample::Families, vec![row], contrast.evidence)?;
        }
        Some(Self { arms: Some((a, b)), ..contrast })
    }

    /// Each pair is a row of the table.
    pub(crate) fn of_pairs(plan: &Plan, names: [&str; 2], scope: Scope, pairs: &[(&Scores, &Scores)]) -> Option<Self> {
        let gains = pairs.iter().map(|(a, b)| a.gains_over(b, plan)).collect();
        let evidence = pairs.iter().flat_map(|(a, b)| [a.event, b.event]).collect();
        Self::of_gains(plan, names, scope, gains, evidence)
    }

    /// Of a table of differences by lineage and family.
    pub fn of(plan: &Plan, names: [&str; 2], scope: Scope, table: &[Vec<f64>]) -> Option<Self> {
        let gains = table.iter().map(|row| row.iter().copied().map(Gain::without_failures).collect()).collect();
        Self::of_gains(plan, names, scope, gains, Vec::new())
    }

    /// Of two fixed programs, with one difference for each family.
    pub fn over_families(plan: &Plan, names: [&str; 2], scope: Scope, differences: &[f64]) -> Option<Self> {
        let row = differences.iter().copied().map(Gain::without_failures).collect();
        Self::of_sample(plan, names, scope, Sample::Families, vec![row], Vec::new())
    }

    pub(crate) fn of_gains(
        plan: &Plan,
        names: [&str; 2],
        scope: Scope,
        gains: Vec<Vec<Gain>>,
        evidence: Vec<EventId>,
    ) -> Option<Self> {
        Self::of_sample(plan, names, scope, Sample::LineagesAndFamilies, gains, evidence)
    }

    fn of_sample(
        plan: &Plan,
        names: [&str; 2],
        scope: Scope,
        sample: Sample,
        gains: Vec<Vec<Gain>>,
        evidence: Vec<EventId>,
    ) -> Option<Self> {
        let (found, cap) = gains::test(plan, sample, &gains)?;
        let differences = gains::table_of(&gains, |gain| gain.value);
        let size = || {
            let spread = Spread::of(&differences)?;
            spread.rough_size_for(plan.analysis.margin?, gains.first()?.len(), plan.analysis.tested_alpha(), POWER)
        };
        let mut contrast = Self::without_table(plan, names, scope, &found);
        contrast.size_to_settle = (contrast.status == Status::Inconclusive).then(size).flatten();
        contrast.failure_fault = gains::failure_fault(plan, sample, &gains, &found);
        contrast.rests_on_failures = contrast.failure_fault.is_some();
        if contrast.rests_on_failures {
            let is_own_lead = contrast.failure_fault == Some(FailureFault::FailingPays) && found.estimate > 0.0;
            contrast.status = if is_own_lead { Status::NotSupported } else { Status::Inconclusive };
        }
        Some(Self { failures_capped_at: cap, differences, gains, sample, evidence, ..contrast })
    }

    fn without_table(plan: &Plan, names: [&str; 2], scope: Scope, found: &rsilab_stats::Contrast) -> Self {
        let [a, b] = names.map(str::to_owned);
        Self {
            a,
            b,
            scope,
            status: found.status.into(),
            holds_for: found.holds_for,
            estimate: found.estimate,
            low: found.low,
            high: found.high,
            p: found.p,
            margin: plan.analysis.margin,
            size_to_settle: None,
            rests_on_failures: false,
            failures_capped_at: None,
            differences: Vec::new(),
            arms: None,
            failure_fault: None,
            gains: Vec::new(),
            sample: Sample::LineagesAndFamilies,
            evidence: Vec::new(),
        }
    }

    /// The same on the columns that are to be kept.
    pub(crate) fn on_columns(&self, plan: &Plan, keep: &[bool]) -> Option<Self> {
        let kept = |row: &Vec<Gain>| row.iter().zip(keep).filter_map(|(gain, keep)| keep.then_some(*gain)).collect();
        let gains = self.gains.iter().map(kept).collect();
        let contrast =
            Self::of_sample(plan, [&self.a, &self.b], self.scope, self.sample, gains, self.evidence.clone())?;
        Some(Self { arms: self.arms, ..contrast })
    }

    /// The same where the marked rows count as ties.
    pub(crate) fn with_ties(&self, plan: &Plan, are_ties: &[bool]) -> Option<Self> {
        let rows = self.gains.iter().zip(are_ties);
        let gains = rows.map(|(row, is_tie)| if *is_tie { vec![Gain::default(); row.len()] } else { row.clone() });
        Self::of_sample(plan, [&self.a, &self.b], self.scope, self.sample, gains.collect(), Vec::new())
    }

    /// The same with the other's columns too.
    pub(crate) fn joined(&self, other: &Self, plan: &Plan) -> Option<Self> {
        let gains = self.gains.iter().zip(&other.gains).map(|(ours, theirs)| [&ours[..], theirs].concat()).collect();
        Self::of_sample(plan, [&self.a, &self.b], self.scope, self.sample, gains, Vec::new())
    }

    /// Whether it is of final tasks whose own programs neither side was ever given to develop.
    pub(crate) fn is_of_undeveloped_programs(&self, plan: &Plan) -> bool {
        let shares_start = |arm: ArmName| plan.arm(arm).is_some_and(|arm| arm.shares_program(&plan.start));
        let is_from_start = self.arms.is_some_and(|(a, b)| shares_start(a) && b.is_none_or(shares_start));
        self.scope == Scope::Final && plan.task.has_own_final_programs && is_from_start
    }

    /// How many times the largest of the families' differences is the smallest, if all have the same sign.
    pub(crate) fn range_of_scales(&self) -> Option<f64> {
        let sizes = || self.by_family().map(|difference| difference * self.estimate.signum());
        let (smallest, largest) = sizes().reduce(f64::min).zip(sizes().reduce(f64::max))?;
        (smallest > 0.0).then(|| largest / smallest)
    }

    pub(crate) fn by_family(&self) -> impl Iterator<Item = f64> {
        (0..self.shape().1).filter_map(|family| mean(self.differences.iter().map(move |row| row[family])))
    }

    pub(crate) fn is_of_fixed_programs(&self) -> bool {
        self.sample == Sample::Families
    }

    /// Whether its interval leaves out zero, or it has none and the sides differ.
    pub(crate) fn leans(&self) -> bool {
        self.low.zip(self.high).map_or(self.estimate != 0.0, |(low, high)| low > 0.0 || high < 0.0)
    }

    /// Rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        (self.differences.len(), self.differences.first().map_or(0, Vec::len))
    }

    /// With its interval.
    pub(crate) fn estimate_in_words(&self) -> String {
        let places = self.decimals();
        let interval = match self.low.zip(self.high) {
            Some((low, high)) => format!("{low:+.places$} to {high:+.places$}"),
            None if self.shape().0 < 2 && !self.is_of_fixed_programs() => "one lineage gives no interval".to_owned(),
            None => "with no spread".to_owned(),
        };
        format!("{:+.places$} ({interval})", self.estimate)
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
        if let Some(fault) = self.failure_fault {
            let caveat = "fails on some cases, and a failure scores better than an answer";
            return match fault {
                FailureFault::BothFail => write!(f, "{a} and {b} score alike since both fail in most runs."),
                FailureFault::NothingEarned => {
                    write!(
                        f,
                        "{a} and {b} score alike, but neither earns anything above 0 or the failure score on any case."
                    )
                }
                _ if *estimate > 0.0 => write!(f, "{a} leads {b} by {estimate:+.places$}, but it {caveat}."),
                _ => write!(f, "{a} trails {b} by {estimate:+.places$}, but that one {caveat}."),
            };
        }
        let runs = if self.holds_for == HoldsFor::MostRuns { " in most runs" } else { "" };
        let verdict = match self.status {
            Status::Supported if self.margin.is_some_and(|margin| *estimate < margin) => {
                format!("beats {b}{runs}, by less than the margin")
            }
            Status::Supported => format!("beats {b}{runs}"),
            Status::Harm => format!("is worse than {b}{runs}"),
            Status::NoMeaningfulEffect => format!("is within the margin of {b}"),
            _ if self.leans() && *estimate > 0.0 => format!("leads {b}, on too little evidence for a verdict"),
            _ if self.leans() => format!("trails {b}, on too little evidence for a verdict"),
            _ => format!("cannot be told from {b}"),
        };
        write!(f, "{a} {verdict}: {}.", self.estimate_in_words())
    }
}

pub fn decimals(scale: f64) -> usize {
    if scale == 0.0 { 2 } else { (2.0 - scale.abs().log10().floor()).clamp(0.0, 12.0) as usize }
}
