//! Each arm's scores and spending.

use std::collections::BTreeMap;

use rsilab_record::{ArmName, Cost, Plan, Usage};
use serde::Serialize;

use crate::Record;
use crate::contrasts::{Entrant, Scope, mean};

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
    pub lineage_hashes: Vec<rsilab_record::EventId>,
}

/// One model's use over a whole study, the audit's calls included.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ModelUse {
    pub calls: u64,
    /// Calls for which the server gave no counts.
    pub estimated_calls: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// `None` if the scenario gives no prices.
    pub money: Option<f64>,
}

impl ModelUse {
    pub(crate) fn add(&mut self, usage: &Usage, plan: &Plan) {
        (self.calls, self.estimated_calls) = (self.calls + 1, self.estimated_calls + u64::from(usage.estimated));
        self.input_tokens = self.input_tokens.saturating_add(usage.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(usage.output_tokens);
        let model = plan.models.iter().flat_map(|models| &models.choices).find(|model| model.name == usage.model);
        let prices = model.and_then(|model| model.input_price.zip(model.output_price));
        self.money =
            prices.map(|(input, output)| (input * self.input_tokens as f64 + output * self.output_tokens as f64) / 1e6);
    }
}

/// The starting program, P0.
#[derive(Debug, Serialize)]
pub struct Baseline {
    pub development_mean: Option<f64>,
    pub final_mean: Option<f64>,
}

fn overall(record: &Record<'_>, entrant: Entrant, scope: Scope) -> Option<f64> {
    if record.scores_withheld {
        return None;
    }
    let rows: Vec<f64> = entrant.scores(record, scope)?.iter().map(|scores| mean(&scores.families)).collect();
    Some(record.plan.task.direction.signed(mean(&rows)))
}

pub fn baseline(record: &Record<'_>) -> Baseline {
    let [development_mean, final_mean] =
        [Scope::Development, Scope::Final].map(|scope| overall(record, Entrant::Start, scope));
    Baseline { development_mean, final_mean }
}

pub fn summary(record: &Record<'_>, arm: ArmName) -> ArmSummary {
    let lineages = || record.arm(arm).map(|(_, lineage)| lineage);
    let spent = lineages().fold(Cost::default(), |total, lineage| total + lineage.spent);
    let mut reported_failures = BTreeMap::new();
    lineages()
        .flat_map(|lineage| &lineage.reported)
        .for_each(|(kind, count)| *reported_failures.entry(kind.clone()).or_default() += count);
    let scored =
        [Scope::Final, Scope::Development].into_iter().find_map(|scope| Entrant::Arm(arm).scores(record, scope));
    ArmSummary {
        lineages: lineages().count(),
        attempts: spent.attempts,
        failed_attempts: lineages().map(|lineage| lineage.wasted).chain(reported_failures.values().copied()).sum(),
        reported_failures,
        failed_runs: scored.into_iter().flatten().map(|scores| scores.failures).sum(),
        changes_installed: lineages().map(|lineage| lineage.installed).sum(),
        improver_generations: lineages().map(|lineage| lineage.tenures.len().saturating_sub(1)).sum(),
        development_mean: overall(record, Entrant::Arm(arm), Scope::Development),
        final_mean: overall(record, Entrant::Arm(arm), Scope::Final),
        spent,
        lineage_hashes: lineages().map(|lineage| lineage.last).collect(),
    }
}
