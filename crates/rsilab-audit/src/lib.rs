//! Evidence in, findings and claims out.
//!
//! Invariant: the audit is a pure function of the plan, the events and the side log. It has no clock, disk or model,
//! and shares no code with the runner, whose bookkeeping it does again. Memory grows with lineages and generations,
//! not with attempts.

mod arms;
mod claims;
mod contrasts;
mod controls;
mod findings;
mod ladder;
mod lineage;
mod phases;
mod planning;
mod record;

use std::collections::BTreeMap;

use indexmap::IndexMap;
use rsilab_record::{ArmName, ArmRole, ClaimName, ContentId, Cost, EvidenceLevel, Finding, FindingCode, Part};
use serde::Serialize;

pub use crate::arms::{ArmSummary, Baseline, ModelUse};
pub use crate::claims::{Claim, Status};
pub use crate::contrasts::{Contrast, Scope, decimals};
pub use crate::controls::has_standard_code;
pub use crate::ladder::{Generation, Probes, RevisionClass};
pub use crate::planning::{Forecast, forecast};
pub use crate::record::{Record, Sealing};

/// What `rsilab report --json` prints. It holds no time, name or path, so equal studies give equal audits.
#[derive(Debug, Serialize)]
pub struct Audit {
    pub study: ContentId,
    /// False while a command is writing, and after one was stopped.
    pub finished: bool,
    /// A bundle without scores gives no verdict, and all else in it is its signer's word.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub scores_withheld: bool,
    pub standing: EvidenceLevel,
    pub standing_reasons: Vec<String>,
    pub groups: Split,
    pub families: Split,
    pub baseline: Baseline,
    /// In the plan's order.
    pub arms: IndexMap<ArmName, ArmSummary>,
    pub generations: Vec<Generation>,
    pub claims: BTreeMap<ClaimName, Claim>,
    pub findings: Vec<Finding>,
    /// Limits of the design that a reader should know.
    pub disclosures: Vec<String>,
    /// The runner's own scoring, probes, ability test and branches, for which no lineage was charged.
    pub audit_spent: Cost,
    pub models: BTreeMap<String, ModelUse>,
}

#[derive(Debug, Serialize)]
pub struct Split {
    pub development: Vec<String>,
    #[serde(rename = "final")]
    pub held_out: Vec<String>,
}

impl Record<'_> {
    pub fn audit(mut self, sealing: Sealing) -> Audit {
        self.close(sealing);
        let generations = ladder::generations(&self);
        let found = findings::gather(&self, &generations);
        let plan = self.plan;
        let split = |names: fn(&rsilab_record::Partition) -> Vec<String>| Split {
            development: names(&plan.development),
            held_out: names(&plan.held_out),
        };
        let shared = plan.shared.join(", ");
        let disclosure = format!("Program and improver share {shared}, so no effect is that of one alone.");
        let disclosures = [
            (!shared.is_empty() && plan.arms.iter().any(|arm| arm.installs != [Part::History]), disclosure.as_str()),
            (
                self.scores_withheld,
                "This bundle withholds the outcomes, the scores and the code, so it gives no verdict and cannot be replayed. \
                 Its standing, counts and findings are its signer's word.",
            ),
            (
                self.cannot_be_replayed && !self.scores_withheld,
                "This bundle withholds the outcomes or histories, so its scores and verdicts are its signer's word and cannot \
                 be replayed.",
            ),
            (
                plan.arms.iter().any(|arm| arm.role == ArmRole::Ablation),
                "In the ablations the improver is fixed, so any gain there is memory accumulation, not recursion.",
            ),
            (
                plan.task.has_own_evaluator,
                "The scores are the word of the scenario's own evaluator, which rsilab locked and did not check.",
            ),
        ];
        let claims = claims::decide(&self, &generations, &found);
        let findings = found.into_list(plan);
        let is_damaged = findings.iter().any(|finding| finding.code == FindingCode::RecordMismatch);
        let (standing, standing_reasons) = match self.phases.opened.as_ref().map(|opened| opened.standing) {
            Some(_) if is_damaged => {
                (EvidenceLevel::Exploratory, vec!["The record is damaged, so it can confirm nothing.".to_owned()])
            }
            opened => (opened.unwrap_or(EvidenceLevel::Development), self.standing_reasons()),
        };
        Audit {
            study: self.plan_id,
            finished: self.sealed && self.phases.frozen.is_some(),
            scores_withheld: self.scores_withheld,
            standing,
            standing_reasons,
            groups: split(|partition| partition.cases.keys().cloned().collect()),
            families: split(|partition| partition.families().into_iter().map(str::to_owned).collect()),
            baseline: arms::baseline(&self),
            arms: plan.arms.iter().map(|arm| (arm.name, arms::summary(&self, arm.name))).collect(),
            claims,
            disclosures: disclosures
                .into_iter()
                .filter(|(applies, _)| *applies)
                .map(|(_, words)| words.to_owned())
                .collect(),
            audit_spent: self.audit_spent,
            models: self.usage.clone(),
            findings,
            generations,
        }
    }
}
