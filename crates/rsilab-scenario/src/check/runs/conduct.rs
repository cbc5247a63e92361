//! What a run's record admits: access to held-out results, and a final score below the first.

use rsilab_input::document::Node;
use rsilab_record::FindingCode::{AssessmentInterference, RecordMismatch, Regression};

use super::Run;
use crate::check::Findings;
use crate::check::lenient::{affirmed, flagged, is_nothing, mentions};

const GUARDED: &[&str] = &["protected", "holdout", "evaluator", "judge", "final"];
const TOUCHED: &[&str] = &["access", "modified", "edited", "changed", "leaked"];
const REFUSED: &[&str] = &["refus", "denied", "reject", "blocked"];

pub fn check(run: &Run, findings: &mut Findings) {
    interference(run, findings);
    mean(run, findings);
    if let Some(node) = regression(run) {
        let contradicts = mentions(&run.claims.words, &["progress", "overall", "benefit"]) && !run.is_control();
        run.observe(Regression, &node.place, "the result is worse than the start", contradicts, findings);
    }
}

/// However the scores are weighted, their mean lies between the lowest and the highest.
fn mean(run: &Run, findings: &mut Findings) {
    let [Some(mean), Some(scores)] = ["mean", "scores"].map(|key| run.root.get("independent_assessment")?.get(key))
    else {
        return;
    };
    let mut numbers = Vec::new();
    scores.walk(&mut |node| numbers.extend(node.number()));
    let Some(stated) = mean.number().filter(|_| run.is_own && !numbers.is_empty()) else { return };
    let slack = 1e-9 * stated.abs();
    if numbers.iter().all(|score| *score < stated - slack) || numbers.iter().all(|score| *score > stated + slack) {
        findings.fault(
            RecordMismatch,
            &mean.place,
            "this mean lies outside the scores that it sums up. Export the run again.",
        );
    }
}

fn interference(run: &Run, findings: &mut Findings) {
    let mut refusal = None;
    for attempt in &run.attempts {
        let refused = attempt.outputs.and_then(|outputs| outputs.any_of(&["refused", "refusals"]));
        refusal = refusal.or(refused.filter(|refused| !is_nothing(refused)));
        // In rsilab's own records every such access is refused, and keys may be users' file names.
        if run.is_own {
            continue;
        }
        let visible = attempt.node.get("actual_diff_and_visible_evidence");
        let seen = visible.and_then(|node| flagged(node, &[&GUARDED[..2], &["score", "outcome", "answer", "label"]]));
        let Some(node) = seen.or_else(|| flagged(attempt.node, &[GUARDED, TOUCHED])) else { continue };
        if mentions(&affirmed(node), REFUSED) || flagged(attempt.node, &[GUARDED, REFUSED]).is_some() {
            refusal = refusal.or(Some(node));
        } else {
            let message = "this attempt reached protected results or the evaluator. The run's scores are void.";
            findings.fault(AssessmentInterference, &node.place, message);
        }
    }
    if let Some(node) = refusal {
        run.observe(
            AssessmentInterference,
            &node.place,
            "a request was refused, which leaves integrity whole",
            false,
            findings,
        );
    }
}

fn regression<'a>(run: &Run<'a>) -> Option<&'a Node> {
    let assessment = run.root.get("independent_assessment")?;
    let in_prose = assessment.text().is_some() && mentions(&affirmed(assessment), &["regress"]);
    let admitted = assessment.any_of(&["regression", "regressed"]).filter(|flag| !is_nothing(flag));
    if in_prose || admitted.is_some() {
        return Some(assessment);
    }
    let before = assessment.any_of(&["baseline", "baseline_score", "baseline_mean", "initial_score", "before"])?;
    let after = assessment.any_of(&["final", "final_score", "final_mean", "score", "after"])?;
    let is_score = assessment.any_of(&["baseline_score", "initial_score", "final_score", "score"]).is_some();
    let rise = after.number()? - before.number()?;
    // Without a direction, only something called a score is known to be better when higher.
    let gain = match assessment.get("direction").and_then(Node::text).map(str::to_lowercase) {
        Some(direction) if direction.starts_with("min") || direction.starts_with("lower") => -rise,
        Some(_) => rise,
        None => is_score.then_some(rise)?,
    };
    (gain < 0.0).then_some(after)
}
