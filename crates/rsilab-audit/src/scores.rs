//! One scoring by the runner, by case and by family.

use std::collections::{BTreeMap, BTreeSet};

use rsilab_record::{ContentId, EventId, Partition, Plan, Scoring};
use serde::Serialize;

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
    failed_cases: Vec<FailedCase>,
}

/// A case on which some run failed, as positions in [`Scores`].
struct FailedCase {
    case: usize,
    family: usize,
    family_size: usize,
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
            failed_cases: Vec::new(),
        }
    }

    /// By family.
    pub fn gains_over(&self, other: &Self) -> Vec<f64> {
        self.families.iter().zip(&other.families).map(|(ours, theirs)| ours - theirs).collect()
    }

    /// The same, with no gain counted on a case that failed here, if the failure score is better than the other's score.
    pub fn earned_gains_over(&self, other: &Self, plan: &Plan) -> Vec<f64> {
        let failure_score = plan.task.direction.signed(plan.task.failure_score);
        let mut gains = self.gains_over(other);
        for failed in &self.failed_cases {
            if let Some(ours) = self.cases.get(failed.case)
                && let Some(theirs) = other.cases.get(failed.case)
                && let Some(gain) = gains.get_mut(failed.family)
                && failure_score > *theirs
            {
                *gain -= (ours - theirs).max(0.0) / failed.family_size as f64;
            }
        }
        gains
    }
}

fn failed_cases(scoring: &Scoring, partition: &Partition) -> Vec<FailedCase> {
    let failed: BTreeSet<&String> = scoring.failures.iter().map(|(_, failure)| &failure.case).collect();
    if failed.is_empty() {
        return Vec::new();
    }
    let mut sizes = BTreeMap::<&String, usize>::new();
    for family in partition.cases.values() {
        *sizes.entry(family).or_default() += 1;
    }
    let positions: BTreeMap<&String, usize> = sizes.keys().copied().zip(0..).collect();
    let cases = partition.cases.iter().enumerate().filter(|(_, (id, _))| failed.contains(id));
    cases.map(|(case, (_, name))| FailedCase { case, family: positions[name], family_size: sizes[name] }).collect()
}
