//! An arm's score on the development families against its spending.
//!
//! Invariant: every point of a curve is of the same lineages, and gives what they had really spent by then.

mod curves;
mod doubling;
mod gain_as_budget;
mod levelling;

use rsilab_record::{ArmName, ArmRole, ArmSpec, Chain, Cost, Plan, Resource};
use rsilab_stats::mean;
use serde::Serialize;

pub use self::curves::Curves;
pub use self::gain_as_budget::GainAsBudget;
pub use self::levelling::{Levelling, LevellingKind};
use crate::contrasts::decimals;
use crate::lineage::{Lineage, QUARTERS};
use crate::record::Record;
use crate::scores::Scores;
use crate::sides::Runs;

/// As a share of an arm's attempts.
const OFTEN: f64 = 0.25;

#[derive(Debug, Serialize)]
pub struct Curve {
    /// The same for all arms of a study.
    pub resource: Resource,
    /// All of the arm's, or in an unfinished study those that have come furthest.
    pub lineages: usize,
    pub points: Vec<CurvePoint>,
    /// Then a flat curve may show only that.
    #[serde(skip)]
    often_failed: bool,
}

#[derive(Debug, Serialize)]
pub struct CurvePoint {
    /// The quarters of the budget that had been passed. 0 is the start, and 4 the end, however early that came.
    pub quarter: u32,
    /// The mean of a lineage. Money is in the user's currency.
    pub spent: f64,
    /// In the outcome's unit. At least 80% of the lineages lie from `low` to `high`.
    pub mean: f64,
    pub low: f64,
    pub high: f64,
    /// By lineage, signed so that higher is better.
    #[serde(skip)]
    scores: Vec<f64>,
}

/// One lineage at one point.
#[derive(Clone, Copy, PartialEq)]
struct Reading {
    spent: Cost,
    score: f64,
}

impl Curve {
    /// The `quarter` of the last point.
    pub const END: u32 = QUARTERS;

    /// `None` until something is scored, and where the scores are withheld.
    fn of(record: &Record<'_>, arm: ArmName) -> Option<Self> {
        let plan = record.plan;
        let spec = plan.arm(arm).filter(|_| !record.scores_withheld && !record.has_no_answer)?;
        let progress =
            |lineage: &Lineage<'_>| if lineage.has_ended { u32::MAX } else { lineage.checkpoints.quarters() };
        let furthest = record.arm(arm).map(|(_, lineage)| progress(lineage)).max()?;
        let start = |chain: Chain| {
            let (_, lineage) = chain.arm_and_lineage().filter(|_| starts_from_baseline(spec, plan))?;
            record.scores(Chain::Baseline { lineage })
        };
        let lineages = record.arm(arm).filter(|(_, lineage)| progress(lineage) == furthest);
        let lineages = Vec::from_iter(lineages.map(|(chain, lineage)| (lineage, start(chain))));

        let readings = |quarter| {
            let readings = lineages.iter().map(|(lineage, start)| reading(lineage, *start, quarter));
            Some((quarter, readings.collect::<Option<Vec<_>>>()?))
        };
        let quarters = (0..=QUARTERS).filter(|quarter| plan.checkpoints > 1 || quarter % QUARTERS == 0);
        let mut known = Vec::from_iter(quarters.rev().filter_map(readings));
        // A quarter that every lineage stepped over, or ended before, only repeats the next point.
        known.dedup_by(|(_, earlier), (_, later)| earlier == later);
        let resource = resource(record);
        let point = |(quarter, readings): &(u32, Vec<Reading>)| CurvePoint::of(*quarter, readings, resource, plan);
        let points: Vec<CurvePoint> = known.iter().rev().filter_map(point).collect();
        let often_failed = Runs::of_arm(record, arm).failure_share() >= OFTEN;
        (!points.is_empty()).then_some(Self { resource, lineages: lineages.len(), points, often_failed })
    }

    fn end(&self) -> Option<&CurvePoint> {
        self.points.last().filter(|point| point.quarter == QUARTERS)
    }
}

impl CurvePoint {
    fn of(quarter: u32, readings: &[Reading], resource: Resource, plan: &Plan) -> Option<Self> {
        let scores = Vec::from_iter(readings.iter().map(|reading| reading.score));
        let mut outcomes = Vec::from_iter(scores.iter().map(|score| plan.task.direction.signed(*score)));
        outcomes.sort_by(f64::total_cmp);
        let cut = outcomes.len() / 10;
        let amount = |Reading { spent, .. }: &Reading| match resource {
            Resource::Money => spent.in_currency(),
            _ => spent.get(resource) as f64,
        };
        Some(Self {
            quarter,
            spent: mean(readings.iter().map(amount))?,
            mean: plan.task.direction.signed(mean(&scores)?),
            low: *outcomes.get(cut)?,
            high: *outcomes.iter().nth_back(cut)?,
            scores,
        })
    }

    /// By lineage.
    fn gains_over(&self, other: &Self) -> Vec<f64> {
        self.scores.iter().zip(&other.scores).map(|(ours, theirs)| Scores::difference(*ours, *theirs)).collect()
    }

    fn lead_over(&self, other: &Self) -> f64 {
        mean(self.gains_over(other)).unwrap_or_default()
    }
}

/// Nobody scores another start. An ablation's history only names the parts that it may use.
fn starts_from_baseline(arm: &ArmSpec, plan: &Plan) -> bool {
    let is_ablation = matches!(arm.role, ArmRole::Ablation | ArmRole::Idle);
    arm.shares_program(&plan.start) && (is_ablation || arm.start.history == plan.start.history)
}

/// `None` if the lineage has not come so far, or what it had then was never scored.
fn reading(lineage: &Lineage<'_>, start: Option<&Scores>, quarter: u32) -> Option<Reading> {
    let spent = match lineage.checkpoints.first_after(quarter) {
        _ if quarter == 0 => return Some(Reading { spent: Cost::default(), score: mean(&start?.families)? }),
        Some(checkpoint) if quarter < QUARTERS => checkpoint.is_scored.then_some(checkpoint.spent)?,
        _ => lineage.has_ended.then_some(lineage.spent)?,
    };
    let scores = lineage.scorings.iter().rfind(|scores| scores.after_attempt <= spent.attempts).or(start)?;
    Some(Reading { spent, score: mean(&scores.families)? })
}

/// The first of these that any arm was charged. Money is charged only where it has a cap.
fn resource(record: &Record<'_>) -> Resource {
    let lineages = record.plan.arms.iter().flat_map(|arm| record.arm(arm.name));
    let spent: Cost = lineages.map(|(_, lineage)| lineage.spent).sum();
    let mut resources = [Resource::Money, Resource::Tokens, Resource::Queries].into_iter();
    resources.find(|resource| spent.get(*resource) > 0).unwrap_or(Resource::Attempts)
}

/// Without its unit.
fn amount(spent: f64, resource: Resource) -> String {
    let places = if resource == Resource::Money { decimals(spent).max(2) } else { 0 };
    format!("{spent:.places$}")
}

/// What follows an amount.
fn unit(resource: Resource) -> String {
    if resource == Resource::Money { "in money".to_owned() } else { resource.to_string() }
}
