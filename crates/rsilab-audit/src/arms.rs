//! Each arm's scores and spending.

use rsilab_record::{Arm, Cost};
use serde::Serialize;

use crate::Record;
use crate::contrasts::{Entrant, Scope, mean};

/// Counts and spending are totals over the lineages; means are in the outcome's own unit.
#[derive(Debug, Serialize)]
pub struct ArmSummary {
    pub lineages: usize,
    pub attempts: u64,
    /// Those that crashed or were invalid.
    pub failed_attempts: u64,
    /// Attempts that changed the program or the improver.
    pub changes_installed: u64,
    pub improver_generations: usize,
    pub development_mean: Option<f64>,
    pub final_mean: Option<f64>,
    pub spent: Cost,
    /// Each lineage's last event, which commits to all of it.
    pub lineage_hashes: Vec<rsilab_record::EventId>,
}

/// The starting program, P0.
#[derive(Debug, Serialize)]
pub struct Baseline {
    pub development_mean: Option<f64>,
    pub final_mean: Option<f64>,
}

fn overall(record: &Record<'_>, entrant: Entrant, scope: Scope) -> Option<f64> {
    let rows: Vec<f64> = entrant.scores(record, scope)?.iter().map(|scores| mean(&scores.families)).collect();
    Some(record.plan.task.direction.signed(mean(&rows)))
}

pub fn baseline(record: &Record<'_>) -> Baseline {
    let [development_mean, final_mean] =
        [Scope::Development, Scope::Final].map(|scope| overall(record, Entrant::Start, scope));
    Baseline { development_mean, final_mean }
}

pub fn summary(record: &Record<'_>, arm: Arm) -> ArmSummary {
    let lineages = || record.arm(arm).map(|(_, lineage)| lineage);
    let spent = lineages().fold(Cost::default(), |total, lineage| total + lineage.spent);
    ArmSummary {
        lineages: lineages().count(),
        attempts: spent.attempts,
        failed_attempts: lineages().map(|lineage| lineage.wasted).sum(),
        changes_installed: lineages().map(|lineage| lineage.installed).sum(),
        improver_generations: lineages().map(|lineage| lineage.tenures.len().saturating_sub(1)).sum(),
        development_mean: overall(record, Entrant::Arm(arm), Scope::Development),
        final_mean: overall(record, Entrant::Arm(arm), Scope::Final),
        spent,
        lineage_hashes: lineages().map(|lineage| lineage.last).collect(),
    }
}
