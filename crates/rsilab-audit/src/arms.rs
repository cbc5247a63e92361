//! Each arm's scores and spending.

use std::collections::BTreeMap;

use rsilab_record::{ArmName, Chain, Cost, EventId};
use rsilab_stats::mean;
use serde::Serialize;

use crate::curve::Curve;
use crate::model_use::has_prices;
use crate::record::Record;
use crate::scores::Scope;
use crate::spending;

/// Counts and spending are totals over the lineages.
#[derive(Debug, Serialize)]
pub struct ArmSummary {
    pub lineages: usize,
    pub attempts: u64,
    /// Those that crashed, were invalid or reported a failure of their own.
    pub failed_attempts: u64,
    /// The last of these by kind, in the improver's words.
    pub reported_failures: BTreeMap<String, u64>,
    /// Attempts that changed the program or the improver.
    pub changes_installed: u64,
    pub improver_generations: usize,
    /// Of the programs that the lineages end with.
    #[serde(flatten)]
    pub program: ProgramSummary,
    pub spent: Spent,
    pub curve: Option<Curve>,
    /// Each lineage's last event, which commits to all of it.
    pub lineage_hashes: Vec<EventId>,
}

#[derive(Debug, Serialize)]
pub struct Spent {
    #[serde(flatten)]
    pub cost: Cost,
    /// Only where every model has its prices.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub money: Option<f64>,
}

/// Means are in the outcome's own unit. The rest is of the final families once they are assessed.
#[derive(Debug, Serialize)]
pub struct ProgramSummary {
    pub development_mean: Option<f64>,
    pub final_mean: Option<f64>,
    /// Runs that got the failure score, and their share of all runs.
    pub failed_runs: usize,
    pub failure_rate: Option<f64>,
    pub cost_per_case: Option<CaseCost>,
}

#[derive(Debug, Serialize)]
pub struct CaseCost {
    pub queries: f64,
    pub steps: f64,
    pub tokens: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub money: Option<f64>,
}

/// Over lineages and families. An arm of `None` is the starting program.
fn overall_mean(record: &Record<'_>, arm: Option<ArmName>, scope: Scope) -> Option<f64> {
    if record.scores_withheld || record.has_no_answer {
        return None;
    }
    let scorings = record.arm_scores(arm, scope)?;
    let by_lineage = scorings.iter().map(|scores| mean(&scores.families).unwrap_or_default());
    Some(record.plan.task.direction.signed(mean(by_lineage).unwrap_or_default()))
}

/// An arm of `None` is the starting program.
pub fn program_summary(record: &Record<'_>, arm: Option<ArmName>) -> ProgramSummary {
    let plan = record.plan;
    let is_final = record.arm_scores(arm, Scope::Final).is_some();
    let (scope, partition) =
        if is_final { (Scope::Final, &plan.held_out) } else { (Scope::Development, &plan.development) };
    let scorings = record.arm_scores(arm, scope).unwrap_or_default();
    let runs = (scorings.len() * partition.cases.len()) as f64 * f64::from(plan.analysis.repeats);
    let failed_runs = scorings.iter().map(|scores| scores.failures).sum();
    let cost: Cost = scorings.iter().map(|scores| scores.cost).sum();
    let money_of = |lineage| record.scoring_money.get(&Chain::scoring(arm, lineage, is_final)).unwrap_or(&0.0);
    let cost_per_case = || CaseCost {
        queries: cost.queries as f64 / runs,
        steps: cost.steps as f64 / runs,
        tokens: cost.tokens as f64 / runs,
        money: has_prices(plan).then(|| (0..plan.lineages).map(money_of).sum::<f64>() / runs),
    };
    ProgramSummary {
        development_mean: overall_mean(record, arm, Scope::Development),
        final_mean: overall_mean(record, arm, Scope::Final),
        failed_runs,
        failure_rate: (runs > 0.0).then(|| failed_runs as f64 / runs),
        cost_per_case: (runs > 0.0).then(cost_per_case),
    }
}

pub fn summary(record: &Record<'_>, arm: ArmName, curve: Option<Curve>) -> ArmSummary {
    let lineages = || record.arm(arm).map(|(_, lineage)| lineage);
    let cost: Cost = lineages().map(|lineage| lineage.spent).sum();
    let money = has_prices(record.plan).then(|| lineages().map(spending::money).sum());
    let mut reported_failures = BTreeMap::new();
    for (kind, count) in lineages().flat_map(|lineage| &lineage.effort.reported_failures) {
        *reported_failures.entry(kind.clone()).or_default() += count;
    }
    ArmSummary {
        lineages: lineages().count(),
        attempts: cost.attempts,
        failed_attempts: lineages().map(|lineage| lineage.effort.failed).sum(),
        reported_failures,
        changes_installed: lineages().map(|lineage| lineage.changes_installed).sum(),
        improver_generations: lineages().map(|lineage| lineage.generations.len().saturating_sub(1)).sum(),
        program: program_summary(record, Some(arm)),
        spent: Spent { cost: Cost { money: 0, ..cost }, money },
        curve,
        lineage_hashes: lineages().map(|lineage| lineage.last).collect(),
    }
}
