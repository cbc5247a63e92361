//! Each arm's scores and spending.

use std::collections::BTreeMap;

use rsilab_record::{ArmName, Cost, EventId};
use rsilab_stats::mean;
use serde::Serialize;

use crate::record::Record;
use crate::scores::Scope;

/// Counts and spending are totals over the lineages; means are in the outcome's own unit.
#[derive(Debug, Serialize)]
pub struct ArmSummary {
    pub lineages: usize,
    pub attempts: u64,
    /// Those that crashed, were invalid or reported a failure of their own.
    pub failed_attempts: u64,
    /// The last of these by kind, in the improver's words.
    pub reported_failures: BTreeMap<String, u64>,
    /// Runs of the lineages' last programs that got the failure score, on the final families once they are assessed.
    pub failed_runs: usize,
    /// Attempts that changed the program or the improver.
    pub changes_installed: u64,
    pub improver_generations: usize,
    pub development_mean: Option<f64>,
    pub final_mean: Option<f64>,
    pub spent: Cost,
    /// Each lineage's last event, which commits to all of it.
    pub lineage_hashes: Vec<EventId>,
}

/// The starting program, P0.
#[derive(Debug, Serialize)]
pub struct Baseline {
    pub development_mean: Option<f64>,
    pub final_mean: Option<f64>,
}

/// Over lineages and families. An arm of `None` is the starting program.
fn overall_mean(record: &Record<'_>, arm: Option<ArmName>, scope: Scope) -> Option<f64> {
    if record.scores_withheld {
        return None;
    }
    let scorings = record.arm_scores(arm, scope)?;
    let by_lineage = scorings.iter().map(|scores| mean(&scores.families).unwrap_or_default());
    Some(record.plan.task.direction.signed(mean(by_lineage).unwrap_or_default()))
}

pub fn baseline(record: &Record<'_>) -> Baseline {
    Baseline {
        development_mean: overall_mean(record, None, Scope::Development),
        final_mean: overall_mean(record, None, Scope::Final),
    }
}

pub fn summary(record: &Record<'_>, arm: ArmName) -> ArmSummary {
    let lineages = || record.arm(arm).map(|(_, lineage)| lineage);
    let spent: Cost = lineages().map(|lineage| lineage.spent).sum();
    let mut reported_failures = BTreeMap::new();
    for (kind, count) in lineages().flat_map(|lineage| &lineage.reported_failures) {
        *reported_failures.entry(kind.clone()).or_default() += count;
    }
    let crashed_or_invalid: u64 = lineages().map(|lineage| lineage.failed_attempts).sum();
    let last_scorings =
        record.arm_scores(Some(arm), Scope::Final).or_else(|| record.arm_scores(Some(arm), Scope::Development));
    ArmSummary {
        lineages: lineages().count(),
        attempts: spent.attempts,
        failed_attempts: crashed_or_invalid + reported_failures.values().sum::<u64>(),
        reported_failures,
        failed_runs: last_scorings.into_iter().flatten().map(|scores| scores.failures).sum(),
        changes_installed: lineages().map(|lineage| lineage.changes_installed).sum(),
        improver_generations: lineages().map(|lineage| lineage.generations.len().saturating_sub(1)).sum(),
        development_mean: overall_mean(record, Some(arm), Scope::Development),
        final_mean: overall_mean(record, Some(arm), Scope::Final),
        spent,
        lineage_hashes: lineages().map(|lineage| lineage.last).collect(),
    }
}
