//! The claim that the starting program, reset and run again, scores as it did.

use rsilab_record::{Chain, Plan};
use rsilab_stats::{mean, t_test_above};

use super::claim::Claim;
use super::context::ClaimContext;
use crate::contrasts::decimals;
use crate::scores::Scores;
use crate::status::Status;

/// Two draws of one score differ by a given amount at most this often, as two tosses of a coin do.
const SAME_GAP_CHANCE: f64 = 0.25;
const MEND_HINT: &str = "Mend the program: `rsilab show STUDY baseline/0` has its errors.";

impl ClaimContext<'_> {
    pub(super) fn scientific_replay(&self) -> Claim {
        let plan = self.record.plan;
        let Some([first, second]) = self.record.scorings.get(&Chain::Baseline { lineage: 0 }).map(Vec::as_slice) else {
            return Claim::new(Status::NotTested, "The starting program has not been run twice.")
                .settled_by("`rsilab run`.");
        };
        let tolerance = plan.analysis.replay_tolerance.unwrap_or(0.0);
        let gaps: Vec<f64> = first.cases.iter().zip(&second.cases).map(|(first, second)| second - first).collect();
        let widest = gaps.iter().fold(0.0, |widest, gap| gap.abs().max(widest));
        let runs = plan.development.cases.len() * plan.analysis.repeats as usize;
        let claim = if first.failures >= runs {
            let mut claim = Claim::new(
                Status::NotSupported,
                "The starting program fails on every case, so the scenario is not ready.",
            );
            claim.reasons.extend(first.first_error.as_deref().map(super::broken::first_error));
            claim.settled_by(MEND_HINT)
        } else if widest <= tolerance && (tolerance > 0.0 || first.queries == second.queries) {
            let within = if widest > 0.0 { ", within the tolerance" } else { "" };
            let reason =
                format!("Reset and run again in fresh processes, the starting program gave the same scores{within}.");
            Claim::new(Status::Supported, reason)
        } else if first.cost.tokens > 0 {
            sampled_replay([first, second], &gaps, runs, tolerance, plan)
        } else {
            let how = if widest > tolerance {
                format!("scored otherwise, by up to {widest:.*}", decimals(widest))
            } else {
                "made other queries".to_owned()
            };
            let reason = format!(
                "Run again from a reset, the starting program {how}. That says nothing against self-improvement."
            );
            let step = "Draw random numbers from ctx.random and read no clock, or declare a `replay_tolerance`.";
            Claim::new(Status::NotSupported, reason).settled_by(step)
        };
        claim.with_evidence([first.event, second.event])
    }
}

/// A model's replies vary, so the two scorings need only agree on average. `gaps` has one for each case.
fn sampled_replay(scorings: [&Scores; 2], gaps: &[f64], runs: usize, tolerance: f64, plan: &Plan) -> Claim {
    let failures = scorings[0].failures.max(scorings[1].failures);
    if 2 * failures > runs {
        let reason = format!("The starting program failed in {failures} of {runs} runs, so the scenario is not ready.");
        return Claim::new(Status::NotSupported, reason).settled_by(MEND_HINT);
    }
    let shift = mean(gaps).unwrap_or_default();
    let towards_shift: Vec<f64> = gaps.iter().map(|gap| gap * shift.signum()).collect();
    let Some(p) = t_test_above(&towards_shift, tolerance) else {
        let reason = "The starting program samples a model, and one case cannot tell its noise from a change.";
        return Claim::new(Status::Inconclusive, reason).settled_by("More cases, or a wider `replay_tolerance`.");
    };
    // Where every case moved alike, the t test gives 0.
    let p = if p == 0.0 { SAME_GAP_CHANCE.powf(gaps.len() as f64) } else { p };
    let alpha = plan.analysis.replay_alpha;
    let moved = format!(
        "The starting program samples a model. Run again from a reset, its mean over {} cases moved by {:+.*}",
        gaps.len(),
        decimals(plan.analysis.margin.unwrap_or(shift)),
        plan.task.direction.signed(shift),
    );
    if 2.0 * p < alpha {
        let reason = format!("{moved}, which is beyond chance at the declared level of {alpha}.");
        return Claim::new(Status::NotSupported, reason)
            .settled_by("A model and a server that stay the same from one run to the next.");
    }
    Claim::new(Status::Supported, format!("{moved}, which is within chance at the declared level of {alpha}."))
}
