//! Puts failures on the scale of the answers, in a study whose failure score only ranks them last.

use std::collections::BTreeMap;

use rsilab_record::{Chain, Partition};

use crate::record::Record;

/// So that failing on one more case in ten is a meaningful loss.
const MARGINS_BELOW: f64 = 10.0;

/// The worst and the best of some answers, signed so that higher is better.
#[derive(Clone, Copy)]
struct Range {
    worst: f64,
    best: f64,
}

impl Range {
    fn joined(self, other: Self) -> Self {
        Self { worst: self.worst.min(other.worst), best: self.best.max(other.best) }
    }

    /// Clearly below every answer, and never above 0, which is what most evaluators give for a failure.
    fn failure_score(self, margin: Option<f64>) -> f64 {
        let gap = self.worst.abs().max(self.best - self.worst).max(MARGINS_BELOW * margin.unwrap_or_default());
        self.worst - if gap > 0.0 { gap } else { 1.0 }
    }
}

pub fn rescale(record: &mut Record<'_>) {
    let plan = record.plan;
    if !plan.task.has_unscaled_failures() || record.scores_withheld {
        return;
    }
    let chains: Vec<Chain> = record.lineages.keys().chain(record.scorings.keys()).copied().collect();
    let mut ranges = BTreeMap::<String, Range>::new();
    for &chain in &chains {
        let partition = record.expected(chain).scored_cases();
        for scores in record.scorings_mut(chain) {
            for (case, answer) in partition.cases.keys().zip(scores.answers()) {
                let Some(range) = answer.map(|answer| Range { worst: answer, best: answer }) else { continue };
                ranges.entry(case.clone()).and_modify(|known| *known = known.joined(range)).or_insert(range);
            }
        }
    }

    let overall = ranges.values().copied().reduce(Range::joined);
    record.has_no_answer = overall.is_none();
    let failure_scores = |partition: &Partition| -> Vec<f64> {
        let range = |case| ranges.get(case).copied().or(overall);
        partition
            .cases
            .keys()
            .map(|case| range(case).map_or(0.0, |range| range.failure_score(plan.analysis.margin)))
            .collect()
    };
    let declared = plan.task.direction.signed(plan.task.failure_score);
    for chain in chains {
        let partition = record.expected(chain).scored_cases();
        let new = failure_scores(&partition);
        let last_attempt = record.scores(chain).map(|last| last.after_attempt);
        for scores in record.scorings_mut(chain) {
            // A lineage's checkpoints share the repeats between them.
            let shares = if Some(scores.after_attempt) == last_attempt { 1 } else { plan.checkpoints.max(1) };
            scores.rescore_failures(declared, &new, plan.analysis.repeats.div_ceil(shares), &partition);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_is_clearly_below_answers_of_any_size() {
        for (worst, best, margin, failure) in [
            (0.8, 0.9, Some(0.01), 0.0),
            (-4.0, 6.0, None, -14.0),
            (0.0, 0.0, None, -1.0),
            (-0.25, 0.0, Some(0.5), -5.25),
        ] {
            assert_eq!(Range { worst, best }.failure_score(margin), failure);
        }
    }
}
