//! One side of a comparison, as the runs that it is made of.

use rsilab_record::{ArmName, ArmRole, Chain, Plan, Start};
use rsilab_stats::mean;

use crate::lineage::Lineage;
use crate::record::Record;

/// A side that fails in this share of its attempts did not search.
pub const BROKEN_FAILURE_SHARE: f64 = 0.75;
/// A side fails more than another if the share of its attempts that failed is this much higher.
const FAILURE_GAP: f64 = 0.25;

pub struct Runs<'a> {
    /// As the subject of a sentence.
    pub name: String,
    /// Whether it is a system of its own, and no variant of the scenario's.
    pub is_system: bool,
    /// Whether its improver and its program run outside Starlark, where a loop counts no steps.
    pub sandboxed: [bool; 2],
    pub has_fixed_seed: bool,
    /// The rows of two sides are paired. In the ability test a row has a run for each workspace, and elsewhere one.
    rows: Vec<Vec<&'a Lineage<'a>>>,
}

impl<'a> Runs<'a> {
    pub fn new(record: &'a Record<'a>, name: &str, rows: impl Iterator<Item = Vec<Chain>>) -> Self {
        let lineages = |chains: Vec<Chain>| {
            chains.iter().filter_map(|chain| record.lineages.get(chain)).map(Box::as_ref).collect()
        };
        Self {
            name: name.to_owned(),
            is_system: false,
            sandboxed: sandboxed(&record.plan.start),
            has_fixed_seed: record.plan.fixed_seeds.contains(&record.plan.start.improver.code),
            rows: rows.map(lineages).collect(),
        }
    }

    pub fn of_arm(record: &'a Record<'a>, arm: ArmName) -> Self {
        let spec = record.plan.arm(arm);
        let start = spec.map_or(&record.plan.start, |spec| &spec.start);
        Self {
            name: arm.to_string(),
            is_system: spec.is_some_and(|spec| spec.role == ArmRole::System),
            sandboxed: sandboxed(start),
            has_fixed_seed: record.plan.fixed_seeds.contains(&start.improver.code),
            rows: record.arm(arm).map(|(_, lineage)| vec![lineage]).collect(),
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &'a Lineage<'a>> {
        self.rows.iter().flatten().copied()
    }

    pub fn by_row(&self, amount: impl Fn(&Lineage<'_>) -> f64) -> Vec<f64> {
        self.rows.iter().map(|row| row.iter().map(|lineage| amount(lineage)).sum()).collect()
    }

    pub fn total(&self, amount: impl Fn(&Lineage<'_>) -> f64) -> f64 {
        self.all().fold(0.0, |total, lineage| total + amount(lineage))
    }

    /// How many of them this is true of, if that is at least half.
    pub fn most(&self, holds: impl Fn(&Lineage<'_>) -> bool) -> Option<usize> {
        Some(self.all().filter(|lineage| holds(lineage)).count()).filter(|count| 2 * count >= self.all().count())
    }

    /// The standard deviation of one run's score, where two or more kept their first program.
    pub fn noise(&self, plan: &Plan) -> Option<f64> {
        // They scored the same program, each on its own seeds.
        let scores =
            Vec::from_iter(self.all().filter_map(|lineage| lineage.unimproved_scores()?.cases.first().copied()));
        let squares = mean(&scores).map(|centre| scores.iter().map(|score| (score - centre).powi(2)).sum::<f64>());
        let variance = squares.filter(|_| scores.len() > 1).map(|squares| squares / (scores.len() - 1) as f64);
        variance.map(|variance| (variance * f64::from(plan.analysis.repeats)).sqrt())
    }

    /// For each row, what it would have gained by installing the better programs that it had when the budget stopped it.
    pub fn lost_to_cut_off(&self, plan: &Plan) -> Vec<f64> {
        let noise = self.noise(plan);
        let lost =
            |run: &&Lineage<'_>| run.was_cut_off().then(|| run.lead_in_hand(noise)).flatten().unwrap_or_default();
        self.rows.iter().map(|row| mean(row.iter().map(lost)).unwrap_or_default()).collect()
    }

    /// For each row, the mean of its runs' last scores.
    pub fn last_means(&self) -> Vec<f64> {
        let last = |run: &&Lineage<'_>| mean(&run.scorings.last()?.cases);
        self.rows.iter().map(|row| mean(row.iter().filter_map(last)).unwrap_or_default()).collect()
    }

    /// Whether there are several, and all have two of their first candidates in common, or their only one.
    pub fn begin_alike(&self) -> bool {
        let Some(first) = self.all().next().map(|lineage| lineage.effort.candidates()) else { return false };
        let shared = first.iter().filter(|id| self.all().all(|lineage| lineage.effort.candidates().contains(id)));
        self.rows.len() > 1 && shared.count() >= first.len().clamp(1, 2)
    }

    /// A caveat, if there are several, and all tested the same programs and ended with the same one.
    pub fn are_one_run(&self) -> Option<String> {
        let course = |it: &Lineage<'_>| (it.effort.fingerprint, it.system.map(|system| system.program));
        let courses = Vec::from_iter(self.all().map(course));
        let (name, all) = (&self.name, courses.len());
        let has_searched = self.most(|lineage| lineage.effort.has_tested).is_some();
        (all > 1 && has_searched && !self.has_fixed_seed && courses.iter().all(|course| *course == courses[0])).then(|| {
            format!("All {all} lineages of {name} were the same run, so if it fixes its own seed, this holds for that seed only.")
        })
    }

    /// Whether at least half of them tried this many candidates or more, up to three.
    pub fn have_tried(&self, candidates: usize) -> bool {
        self.most(|lineage| lineage.effort.candidates().len() >= candidates).is_some()
    }

    /// Whether each run began with the same candidates as its partner, and ended with the same program and scores.
    pub fn acted_like(&self, other: &Self) -> bool {
        let course = |lineage: &'a Lineage<'a>| {
            let scores = lineage.scorings.last().map(|scores| &scores.cases);
            (lineage.effort.candidates(), lineage.system.map(|system| system.program), scores)
        };
        self.all().map(course).eq(other.all().map(course))
    }

    pub fn have_worked(&self) -> bool {
        self.have_tried(1) && self.failure_share() < BROKEN_FAILURE_SHARE
    }

    pub fn fails_more_than(&self, other: &Self) -> bool {
        self.failure_share() > other.failure_share() + FAILURE_GAP
    }

    /// A fixed optimiser takes too few of its arm's attempts to show in the share of them all.
    pub fn has_failing_optimizer(&self, other: &Self) -> bool {
        let attempts = self.total(|lineage| lineage.effort.optimizer_attempts as f64).max(1.0);
        let share = self.total(|lineage| lineage.effort.optimizer_failures as f64) / attempts;
        share >= BROKEN_FAILURE_SHARE && share > other.failure_share() + FAILURE_GAP
    }

    /// Idle attempts are left out, or a side that rests would seem to fail less.
    pub fn failure_share(&self) -> f64 {
        let total = |which: usize| self.total(|lineage| lineage.effort.failures(&lineage.budget)[which] as f64);
        total(0) / total(1).max(1.0)
    }
}

fn sandboxed(start: &Start) -> [bool; 2] {
    [&start.improver, &start.program].map(|code| code.runtime.needs_sandbox())
}
