//! Programs that got worse, by the runner's own scoring. Poor selection is a finding, never a fault in the record.

use rsilab_record::{ArmName, Chain, FindingCode, Plan};

use crate::contrasts::Contrast;
use crate::finding_log::FindingLog;
use crate::record::Record;
use crate::scores::{Scope, Scores};

pub fn check(record: &Record<'_>, findings: &mut FindingLog) {
    let plan = record.plan;
    let margin = plan.analysis.margin.unwrap_or(0.0);
    // An arm with a program of its own does not descend from the starting program, so it cannot regress from it.
    for arm in plan.arms.iter().filter(|arm| arm.shares_program(&plan.start)) {
        match worse_than_start(record, arm.name, margin) {
            Some(contrast) => {
                let families = if contrast.scope == Scope::Final { "final" } else { "development" };
                let message = format!("On the {families} families, {contrast}");
                findings.add_single(FindingCode::Regression, message, contrast.evidence);
            }
            None => check_lineages(record, arm.name, margin, findings),
        }
    }
}

fn worse_than_start(record: &Record<'_>, arm: ArmName, margin: f64) -> Option<Contrast> {
    let scopes = [Scope::Final, Scope::Development];
    scopes.into_iter().filter_map(|scope| Contrast::between(record, arm, None, scope)).find(|contrast| {
        // Several lineages without an interval all lost the same amount.
        let is_certain = contrast.high.map_or(contrast.shape().0 > 1, |high| high < 0.0);
        contrast.estimate < -margin && is_certain && !contrast.rests_on_failures
    })
}

fn check_lineages(record: &Record<'_>, arm: ArmName, margin: f64, findings: &mut FindingLog) {
    // Bonferroni's correction, over all the earlier scorings that a lineage's last one is compared with.
    let comparisons: usize = record.arm(arm).map(|(_, lineage)| lineage.scorings.len()).sum();
    let alpha = record.plan.analysis.tested_alpha() / comparisons.max(1) as f64;
    for (chain, lineage) in record.arm(arm) {
        let Chain::Develop { lineage: number, .. } = chain else { continue };
        let Some((last, checkpoints)) = lineage.scorings.split_last() else { continue };
        let mut earlier = checkpoints.iter().chain(record.scores(Chain::Baseline { lineage: number }));
        if earlier.any(|before| fell(last, before, record.plan, margin, alpha)) {
            let message = "A lineage ends below a program that it had earlier";
            findings.add(FindingCode::Regression, message, chain, last.event);
        }
    }
}

/// By more than the margin, and consistently across families. What the earlier one gained by failing is left out.
fn fell(after: &Scores, before: &Scores, plan: &Plan, margin: f64, alpha: f64) -> bool {
    let gains: Vec<f64> = after.gains_over(before, plan).iter().map(|gain| gain.value + gain.unearned[1]).collect();
    let contrast = rsilab_stats::contrast_over_families(&gains, None, alpha);
    // Several families without an interval all lost the same amount.
    contrast.is_some_and(|found| found.estimate < -margin && found.high.map_or(gains.len() > 1, |high| high < 0.0))
}
