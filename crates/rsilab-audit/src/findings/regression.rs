//! Programs that got worse, by the runner's own scoring. Poor selection is a finding, never a fault in the record.

use rsilab_record::{Chain, FindingCode};

use super::Faults;
use crate::Record;
use crate::contrasts::{Contrast, Entrant, Scope, differences};
use crate::record::Scores;

pub fn search(record: &Record<'_>, faults: &mut Faults) {
    let margin = record.plan.analysis.margin.unwrap_or(0.0);
    // An arm with a program of its own does not descend from the starting program, so it cannot regress from it.
    let descendants = record.plan.arms.iter().filter(|arm| arm.start.program == record.plan.start.program);
    for arm in descendants.map(|arm| arm.name) {
        let mut contrasts = [Scope::Final, Scope::Development]
            .into_iter()
            .filter_map(|scope| Contrast::between(record, Entrant::Arm(arm), Entrant::Start, scope));
        let is_worse = |contrast: &Contrast| {
            contrast.estimate < -margin && contrast.high.map_or(contrast.shape().0 > 1, |high| high < 0.0)
        };
        if let Some(contrast) = contrasts.find(is_worse) {
            let families = if contrast.scope == Scope::Final { "final" } else { "development" };
            let message = format!("On the {families} families, {}", contrast.in_words());
            faults.tell(FindingCode::Regression, message, contrast.evidence);
            continue;
        }
        let comparisons: usize = record.arm(arm).map(|(_, lineage)| lineage.scorings.len()).sum();
        let alpha = record.plan.analysis.alpha / comparisons.max(1) as f64;
        for (chain, lineage) in record.arm(arm) {
            let (Chain::Develop { lineage: index, .. }, Some((last, earlier))) = (chain, lineage.scorings.split_last())
            else {
                continue;
            };
            let mut earlier = earlier.iter().chain(record.scores(Chain::Baseline { lineage: index }));
            if earlier.any(|before| fell(last, before, margin, alpha)) {
                faults.raise(
                    FindingCode::Regression,
                    "A lineage ends below a program that it had earlier",
                    chain,
                    last.event,
                );
            }
        }
    }
}

/// By more than the margin, and consistently across families.
fn fell(after: &Scores, before: &Scores, margin: f64, alpha: f64) -> bool {
    let families: Vec<Vec<f64>> = differences(after, before).into_iter().map(|difference| vec![difference]).collect();
    let contrast = rsilab_stats::contrast(&families, None, alpha);
    contrast.is_some_and(|contrast| contrast.estimate < -margin && contrast.p.map_or(families.len() > 1, |p| p < alpha))
}
