//! The audit's result, and the steps that lead from a record to it.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use rsilab_record::{
    Admission, ArmName, Chain, ClaimName, ContentId, Cost, EvidenceLevel, Exposure, Finding, FindingCode, Partition,
};
use serde::Serialize;

use crate::arms::{self, ArmSummary, ProgramSummary};
use crate::claims::{self, Claim, ClaimContext};
use crate::curve::{Curves, Levelling};
use crate::generations::{self, Generation};
use crate::model_use::ModelUse;
use crate::record::Record;
use crate::{completeness, disclosures, failures, findings, standing};

/// What checking the ids, links and signature found.
pub struct SealCheck {
    pub sealed: bool,
    pub withheld: BTreeSet<ContentId>,
    pub findings: Vec<Finding>,
}

/// What `rsilab report --json` prints. Only the ledger's entries hold times and names, so equal studies give equal
/// audits.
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
    /// Whether the plan was named beforehand as the confirming one.
    pub confirming: bool,
    /// Where the scenario says that the plan's id was published.
    pub preregistration: Option<String>,
    /// Other plans on these families, and other runs of this one, from before the assessment.
    pub earlier_plans: Vec<Exposure>,
    /// What people admitted after the assessment.
    pub admissions: Vec<Admission>,
    pub groups: Split,
    pub families: Split,
    /// The starting program, P0.
    pub baseline: ProgramSummary,
    /// In the plan's order.
    pub arms: IndexMap<ArmName, ArmSummary>,
    /// Present if the control gains too little for a faster search to show an effect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub levelling: Option<Levelling>,
    pub generations: Vec<Generation>,
    pub claims: BTreeMap<ClaimName, Claim>,
    pub findings: Vec<Finding>,
    /// Limits of the design that a reader should know.
    pub disclosures: Vec<String>,
    /// The runner's own scoring, probes, retuned lineages, ability test and branches, for which no lineage was charged.
    pub audit_spent: Cost,
    pub models: BTreeMap<String, ModelUse>,
    /// The part of that which evaluators used, as judges.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub judge_models: BTreeMap<String, ModelUse>,
    /// The chains that its gains call for, beside the planned ones.
    #[serde(skip)]
    pub follow_ups: Vec<Chain>,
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

        failures::rescale(&mut record);
        if standing::is_second_assessment(&record) {
            let phases = &mut record.phases;
            phases.late_reviews.splice(0..0, std::mem::take(&mut phases.reviews));
        }

        let mut log = std::mem::take(&mut record.findings);
        for finding in seal.findings {
            log.push(finding);
        }
        completeness::check(&record, &mut log);
        let generations = generations::of(&record);
        findings::gather(&record, &generations, &mut log);

        let mut curves = Curves::of(&record);
        let levelling = Levelling::of_study(&curves);
        let context = ClaimContext { record: &record, curves: &curves, generations: &generations, findings: &log };
        let (claims, follow_ups) = (claims::decide(&context), claims::follow_ups(&context));
        let (standing, standing_reasons) = standing::evidence_level(&record, log.has(FindingCode::RecordMismatch));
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
            confirming: standing::is_confirming(&record),
            groups: split(|partition| partition.cases.keys().cloned().collect()),
            families: split(|partition| partition.families().into_iter().map(str::to_owned).collect()),
            baseline: arms::program_summary(&record, None),
            arms: plan
                .arms
                .iter()
                .map(|arm| (arm.name, arms::summary(&record, arm.name, curves.take(arm.name))))
                .collect(),
            levelling,
            generations,
            claims,
            findings: log.into_findings(plan),
            disclosures: disclosures::of(&record),
            preregistration: record.preregistration,
            earlier_plans: record.earlier_plans,
            admissions: record.admissions,
            audit_spent: record.audit_spent,
            models: record.models,
            judge_models: record.judge_spent,
            follow_ups,
        }
    }
}
