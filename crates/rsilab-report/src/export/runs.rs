//! Run records, one lineage a line, with the fields that `docs/submissions.md` lists. The runner observed every field.

use std::collections::HashMap;
use std::io::Write;

use rsilab_audit::Status;
use rsilab_record::{ArmName, ArmRole, Body, Chain, ClaimName, ContentId, Cost, Decision, Partition};
use rsilab_store::Evidence;
use serde_json::{Value, json};

use super::{FORMAT_VERSION, write_line};
use crate::attempts::{AttemptRecord, each_attempt};
use crate::diff::between_systems;
use crate::{AuditedStudy, Error};

/// No rule can be told apart from the rest of an improver's code, so any revision is a new version of it.
const SELECTION_RULE: &str = "the acting improver's hash, since its code holds the rule";

#[derive(Clone, Copy)]
struct Origin {
    /// The improver's identity, which does not depend on file names.
    hash: ContentId,
    /// The improver that its generation replaced.
    parent: Option<ContentId>,
}

pub fn runs(evidence: &dyn Evidence, study: &AuditedStudy, out: &mut dyn Write) -> Result<u64, Error> {
    let mut written = 0;
    for &chain in &study.chains {
        if let Chain::Develop { arm, lineage } = chain {
            write_line(out, &run(evidence, study, arm, lineage)?)?;
            written += 1;
        }
    }
    Ok(written)
}

fn run(evidence: &dyn Evidence, study: &AuditedStudy, arm: ArmName, lineage: u32) -> Result<Value, Error> {
    let is_recursive = study.plan.arm(arm).is_some_and(|arm| arm.role == ArmRole::Recursive);
    let chain = Chain::Develop { arm, lineage };
    let mut records = Vec::new();
    let started = each_attempt::<Error>(evidence, chain, |record| {
        records.push(record);
        Ok(())
    })?;
    let started = started.ok_or_else(|| rsilab_store::Error::damaged(chain, "it has no start"))?;
    let mut origins: HashMap<ContentId, Origin> =
        HashMap::from([(started.system.improver, Origin { hash: started.improver_hash, parent: None })]);
    let mut parents_by_hash = HashMap::from([(started.improver_hash, None)]);
    let mut calls: HashMap<ContentId, Vec<u64>> = HashMap::new();
    for record in &records {
        calls.entry(record.attempt.acting).or_default().push(record.attempt.attempt);
        for (_, body) in &record.events {
            if let Body::Revised(revision) = body {
                let parent = *parents_by_hash.entry(revision.improver_hash).or_insert(Some(revision.replaced));
                origins.insert(revision.improver, Origin { hash: revision.improver_hash, parent });
            }
        }
    }
    let attempts = records
        .iter()
        .map(|record| attempt(evidence, chain, record, &origins, &calls))
        .collect::<Result<Vec<_>, _>>()?;

    let AuditedStudy { plan, audit, .. } = study;
    let shown_here =
        audit.generations.iter().any(|generation| generation.lineage == chain && generation.shows_recursion);
    let scopes = [
        ClaimName::RecursiveUse,
        ClaimName::ImprovementAbility,
        ClaimName::OverallEffect,
        ClaimName::RevisionEffect,
        ClaimName::Transfer,
    ];
    let supported = |name: &&ClaimName| audit.claims.get(name).is_some_and(|claim| claim.status == Status::Supported);
    let claimed: Vec<&ClaimName> = scopes.iter().filter(|_| is_recursive && shown_here).filter(supported).collect();
    let branches = evidence.chain(Chain::Study)?.filter_map(|stored| {
        let stored = stored.ok()?;
        matches!(stored.event().ok()?.body, Body::Branched(branch) if is_recursive && branch.lineage == lineage)
            .then_some(stored.id)
    });
    Ok(json!({
        "format_version": FORMAT_VERSION,
        "run_id": chain,
        "scenario_version": audit.study,
        "condition_and_reset": {
            "arm": arm,
            "lineage": lineage,
            "seed": plan.seed,
            "system_version": started.system.version(),
            "improver_artifact_ref": started.system.improver,
            "improver_hash": started.improver_hash,
            "budget": caps(started.budget),
        },
        "claim_scope": claimed,
        "selection_rule_version_is": SELECTION_RULE,
        "attempts": attempts,
        "spent": records.iter().map(|record| record.attempt.cost).sum::<Cost>(),
        "checkpoint_branch_refs": branches.collect::<Vec<_>>(),
        "independent_assessment": assessment(evidence, Chain::Assess { arm, lineage }, &plan.held_out)?,
        "exposure_ledger_and_missing_records": {
            "standing": audit.standing,
            "reasons": audit.standing_reasons,
            "ledger": "the side log of the study, or of its bundle",
            "finished": audit.finished,
        },
    }))
}

fn assessment(evidence: &dyn Evidence, chain: Chain, held_out: &Partition) -> Result<Value, Error> {
    let Some(stored) = evidence.chain(chain)?.last().transpose()? else { return Ok(json!({ "assessed": false })) };
    let Body::Scored(scoring) = stored.event()?.body else {
        return Err(rsilab_store::Error::damaged(chain, "it holds no scoring").into());
    };
    let families = held_out.family_means(&scoring.scores);
    Ok(json!({
        "assessed": true,
        "event": stored.id,
        "final_families": families.len(),
        "mean": rsilab_stats::mean(families).unwrap_or_default(),
        "scores": held_out.cases.keys().zip(&scoring.scores).collect::<std::collections::BTreeMap<_, _>>(),
        "failed_runs": scoring.failures.len(),
    }))
}

fn attempt(
    evidence: &dyn Evidence,
    chain: Chain,
    record: &AttemptRecord,
    origins: &HashMap<ContentId, Origin>,
    calls: &HashMap<ContentId, Vec<u64>>,
) -> Result<Value, Error> {
    let AttemptRecord { attempt, before, after, .. } = record;
    let origin = origins.get(&after.improver);
    let later = calls
        .get(&after.improver)
        .map_or(&[][..], |calls| &calls[calls.partition_point(|call| *call <= attempt.attempt)..]);
    let later_calls = later.first().zip(later.last()).map_or(json!("none"), |(first, last)| {
        json!({ "count": later.len(), "first": format!("{chain}/{first}"), "last": format!("{chain}/{last}") })
    });
    let mut observed = Vec::new();
    let mut failures = Vec::new();
    let mut refused = Vec::new();
    let mut rolled_back_to = None;
    for (id, body) in &record.events {
        match body {
            Body::Evaluated(receipt) => {
                failures.extend(
                    receipt
                        .failures
                        .iter()
                        .map(|failed| json!({ "event": id, "case": failed.case, "error": failed.failure.message })),
                );
                observed.push(json!({ "event": id, "program": receipt.program, "cases": receipt.cases, "scores": receipt.scores }));
            }
            Body::Called(called) => observed.push(json!({ "event": id, "stored_call": called.record })),
            Body::Tried(trial) => {
                observed.push(json!({ "event": id, "trial_of": trial.improver, "program": trial.program }))
            }
            Body::Refused(refusal) => refused.push(json!(refusal.wanted)),
            Body::RolledBack(rollback) => rolled_back_to = Some(rollback.improver),
            _ => {}
        }
    }
    let (decision, installed, denied, reason) = match &attempt.decision {
        Decision::Installed { parts, denied } => ("installed", &parts[..], &denied[..], None),
        Decision::Unchanged {} => ("unchanged", &[][..], &[][..], None),
        Decision::Invalid { reason } => ("invalid", &[][..], &[][..], Some(reason)),
        Decision::Failed(failure) => {
            failures.push(json!({ "event": record.id, "error": failure.message }));
            ("failed", &[][..], &[][..], Some(&failure.message))
        }
    };
    Ok(json!({
        "attempt_id": format!("{chain}/{}", attempt.attempt),
        "event": record.id,
        "system_version": after.version(),
        "parent_system_version": before.version(),
        "acting_improver_ref": attempt.acting,
        "improver_artifact_ref": after.improver,
        "improver_hash": origin.map(|origin| origin.hash),
        "parent_improver_ref": origin.and_then(|origin| origin.parent).map_or(json!("none"), |parent| json!(parent)),
        "actual_diff_and_visible_evidence": {
            "diffs": between_systems(evidence, *before, record.selected())?,
            "candidate": attempt.candidate,
            "observed": observed,
        },
        "selection_rule_version": origins.get(&attempt.acting).map_or(attempt.acting, |origin| origin.hash),
        "decision_and_installation": {
            "decision": decision, "installed": installed, "denied": denied, "reason": reason, "rolled_back_to": rolled_back_to,
        },
        "later_calls": later_calls,
        "outputs_failures_and_costs": { "failures": failures, "refused": refused, "cost": attempt.cost, "log": attempt.log },
    }))
}

/// Without the resources that have no cap.
fn caps(budget: Cost) -> Value {
    let mut caps = json!(budget);
    caps.as_object_mut().into_iter().for_each(|caps| caps.retain(|_, cap| *cap != Cost::MAX));
    caps
}
