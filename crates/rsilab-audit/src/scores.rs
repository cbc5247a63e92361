//! One scoring by the runner, by case and by family.

use std::collections::BTreeMap;

use rsilab_record::{ContentId, Cost, Direction, EventId, Partition, Plan, Scoring};
use serde::Serialize;

use crate::gains::Gain;

/// Scores within this share of each other differ only by the order of their arithmetic.
const ROUNDING: f64 = 1e-13;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// The families that the lineages were developed on: descriptive only.
    Development,
    Final,
}

/// Signed so that higher is better. In a bundle that withholds its scores, the lists are empty.
pub struct Scores {
    pub event: EventId,
    pub after_attempt: u64,
    pub families: Vec<f64>,
    pub cases: Vec<f64>,
    pub queries: ContentId,
    /// How many runs failed.
    pub failures: usize,
    pub first_error: Option<String>,
    /// Of all its runs.
    pub cost: Cost,
    failed_cases: Vec<FailedCase>,
}

/// A case on which some run failed, as positions in [`Scores`].
struct FailedCase {
    case: usize,
    family: usize,
    family_size: usize,
    failed_runs: usize,
}

impl Scores {
    /// `None` unless there is one score for each case.
    pub fn new(event: EventId, scoring: &Scoring, partition: &Partition, plan: &Plan) -> Option<Self> {
        if scoring.scores.len() != partition.cases.len() {
            return None;
        }
        let signed = |score: &f64| plan.task.direction.signed(*score);
        Some(Self {
            families: partition.family_means(&scoring.scores).iter().map(signed).collect(),
            cases: scoring.scores.iter().map(signed).collect(),
            failed_cases: failed_cases(scoring, partition),
            ..Self::withheld(event, scoring)
        })
    }

    pub fn withheld(event: EventId, scoring: &Scoring) -> Self {
        Self {
            event,
            after_attempt: scoring.after_attempt,
            families: Vec::new(),
            cases: Vec::new(),
            queries: scoring.queries,
            failures: scoring.failures.len(),
            first_error: scoring.failures.first().map(|(_, failed)| failed.failure.message.clone()),
            cost: scoring.audit_cost,
            failed_cases: Vec::new(),
        }
    }

    /// A search that keeps the best also keeps a lucky rounding, in every lineage, so that counts as nothing.
    pub fn difference(ours: f64, theirs: f64) -> f64 {
        let is_rounding = (ours - theirs).abs() <= ROUNDING * ours.abs().max(theirs.abs());
        if is_rounding { 0.0 } else { ours - theirs }
    }

    /// By family.
    pub fn gains_over(&self, other: &Self, plan: &Plan) -> Vec<Gain> {
        let failure_score = plan.task.direction.signed(plan.task.failure_score);
        // Where the outcomes have no known range, 0 is what evaluators give for nothing.
        let is_open_ended = plan.task.has_unscaled_failures() && plan.task.direction == Direction::Maximize;
        let floor = if is_open_ended { 0.0 } else { failure_score };
        let gain = |(ours, theirs): (&f64, &f64)| {
            let gain = Gain::without_failures(Self::difference(*ours, *theirs));
            Gain { is_at_floor: [*ours, *theirs] == [floor; 2], ..gain }
        };
        let mut gains: Vec<Gain> = self.families.iter().zip(&other.families).map(gain).collect();
        for (side, (scores, rival)) in [(self, other), (other, self)].into_iter().enumerate() {
            for FailedCase { case, family, family_size, failed_runs } in &scores.failed_cases {
                let (Some(gain), Some(theirs)) = (gains.get_mut(*family), rival.cases.get(*case)) else { continue };
                let size = *family_size as f64;
                gain.failed[side] += *failed_runs as f64 / f64::from(plan.analysis.repeats) / size;
                if failure_score > *theirs {
                    gain.unearned[side] += (scores.cases[*case] - theirs).max(0.0) / size;
                }
            }
        }
        gains
    }

    /// For each case, its score if no run failed on it.
    pub fn answers(&self) -> Vec<Option<f64>> {
        let mut answers: Vec<_> = self.cases.iter().copied().map(Some).collect();
        self.failed_cases.iter().for_each(|failed| answers[failed.case] = None);
        answers
    }

    /// Counts each failed run with its case's score in `new` in place of `old`. A case had `repeats` runs.
    pub fn rescore_failures(&mut self, old: f64, new: &[f64], repeats: u32, partition: &Partition) {
        for FailedCase { case, failed_runs, .. } in &self.failed_cases {
            let share = *failed_runs as f64 / f64::from(repeats);
            let answered = if share < 1.0 { self.cases[*case] - share * old } else { 0.0 };
            self.cases[*case] = answered + share.min(1.0) * new[*case];
        }
        self.families = partition.family_means(&self.cases);
    }
}

fn failed_cases(scoring: &Scoring, partition: &Partition) -> Vec<FailedCase> {
    if scoring.failures.is_empty() {
        return Vec::new();
    }
    let failed = tally(scoring.failures.iter().map(|(_, failure)| &failure.case));
    let sizes = tally(partition.cases.values());
    let positions: BTreeMap<&String, usize> = sizes.keys().copied().zip(0..).collect();
    let failed_case = |(case, (id, family))| {
        Some(FailedCase { case, family: positions[family], family_size: sizes[family], failed_runs: *failed.get(id)? })
    };
    partition.cases.iter().enumerate().filter_map(failed_case).collect()
}

fn tally<'a>(names: impl Iterator<Item = &'a String>) -> BTreeMap<&'a String, usize> {
    let mut counts = BTreeMap::new();
    names.for_each(|name| *counts.entry(name).or_default() += 1);
    counts
}
