//! The audit's result, and the steps that lead from a record to it.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use rsilab_record::{
    ArmName, ArmRole, ClaimName, ContentId, Cost, EvidenceLevel, Finding, FindingCode, Part, Partition,
};
use serde::Serialize;

use crate::arms::{self, ArmSummary, Baseline};
use crate::claims::{self, Claim, NO_FINAL_FAMILIES};
use crate::generations::{self, Generation};
use crate::model_use::ModelUse;
use crate::record::Record;
use crate::{completeness, findings};

/// What checking the ids, links and signature found.
pub struct SealCheck {
    pub sealed: bool,
    pub withheld: BTreeSet<ContentId>,
    pub findings: Vec<Finding>,
}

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

impl Audit {
    /// Of a record that has observed all its events and notes.
    pub fn of(mut record: Record<'_>, seal: SealCheck) -> Self {
        let plan = record.plan;
        record.is_sealed = seal.sealed;
        record.withheld = seal.withheld;

        let mut log = std::mem::take(&mut record.findings);
        for finding in seal.findings {
            log.push(finding);
        }
        completeness::check(&record, &mut log);
        let generations = generations::of(&record);
        findings::gather(&record, &generations, &mut log);

        let claims = claims::decide(&record, &generations, &log);
        let (standing, standing_reasons) = evidence_level(&record, log.has(FindingCode::RecordMismatch));
        let split = |names: fn(&Partition) -> Vec<String>| Split {
            development: names(&plan.development),
            held_out: names(&plan.held_out),
        };
        Self {
            study: record.plan_id,
            finished: record.is_finished(),
            scores_withheld: record.scores_withheld,
            standing,
            standing_reasons,
            groups: split(|partition| partition.cases.keys().cloned().collect()),
            families: split(|partition| partition.families().into_iter().map(str::to_owned).collect()),
            baseline: arms::baseline(&record),
            arms: plan.arms.iter().map(|arm| (arm.name, arms::summary(&record, arm.name))).collect(),
            generations,
            claims,
            findings: log.into_findings(plan),
            disclosures: disclosures(&record),
            audit_spent: record.audit_spent,
            models: record.models,
        }
    }
}

/// With the reasons for it.
fn evidence_level(record: &Record<'_>, is_damaged: bool) -> (EvidenceLevel, Vec<String>) {
    let (level, reason) = match &record.phases.opened {
        None if record.plan.held_out.cases.is_empty() => (EvidenceLevel::Development, NO_FINAL_FAMILIES),
        None => (EvidenceLevel::Development, "The final families have not been opened."),
        Some(_) if is_damaged => (EvidenceLevel::Exploratory, "The record is damaged, so it can confirm nothing."),
        Some(opened) if opened.standing == EvidenceLevel::Confirmatory => (
            EvidenceLevel::Confirmatory,
            "The ledger shows no exposure to these final families before these lineages were assessed.",
        ),
        Some(opened) => return (opened.standing, opened.reasons.clone()),
    };
    (level, vec![reason.to_owned()])
}

fn disclosures(record: &Record<'_>) -> Vec<String> {
    let plan = record.plan;
    let mut disclosures = Vec::new();
    let mut disclose = |text: &str| disclosures.push(text.to_owned());
    let shared = plan.shared.join(", ");
    if !shared.is_empty() && plan.arms.iter().any(|arm| arm.installs != [Part::History]) {
        disclose(&format!("Program and improver share {shared}, so no effect is that of one alone."));
    }
    if record.scores_withheld {
        disclose(
            "This bundle withholds the outcomes, the scores and the code, so it gives no verdict and cannot be \
             replayed. Its standing, counts and findings are its signer's word.",
        );
    } else if !record.can_be_replayed() {
        disclose(
            "This bundle withholds the outcomes or histories, so its scores and verdicts are its signer's word and \
             cannot be replayed.",
        );
    }
    if plan.has_role(ArmRole::Ablation) {
        disclose("In the ablations the improver is fixed, so any gain there is memory accumulation, not recursion.");
    }
    if plan.task.has_own_evaluator {
        disclose("The scores are the word of the scenario's own evaluator, which rsilab locked and did not check.");
    }
    disclosures
}
