//! Development traces for training: what an improver was given, asked, was told and answered, failures included.
//!
//! Invariant: only the development lineages are read, and of those only what the improver itself could see.

use std::collections::HashSet;
use std::io::Write;

use rsilab_record::{Body, Chain, ContentId, File, FindingCode, Manifest};
use rsilab_store::Evidence;
use serde_json::{Value, json};

use super::{FORMAT_VERSION, write_line};
use crate::attempts::each_attempt;
use crate::{AuditedStudy, Error};

pub fn training(evidence: &dyn Evidence, study: &AuditedStudy, out: &mut dyn Write) -> Result<u64, Error> {
    if study.has(FindingCode::GroupLeakage) {
        return Err(Error::Refused(
            "some development groups are related to final ones, so their traces would give final outcomes away"
                .to_owned(),
        ));
    }
    let plan = &study.plan;
    let provenance = evidence.provenance()?;
    // On every line, so that the terms survive when lines are sampled or shuffled.
    let mut write = |kind: &str, mut fields: Value| {
        fields["record"] = kind.into();
        fields["format_version"] = FORMAT_VERSION.into();
        fields["study"] = json!(study.audit.study);
        fields["partition"] = "development".into();
        fields["rights"] = provenance.rights.as_str().into();
        write_line(out, &fields)
    };
    write(
        "study",
        json!({
            "scenario": provenance.scenario_id,
            "task": plan.task,
            "cases": plan.development.cases,
            "origin": provenance.origin,
            "credit": provenance.credit,
            "restricted": provenance.restricted,
            "limitations": provenance.limitations,
            "limits": plan.limits,
            "budget": plan.budget,
            "starting_history": plan.start.history,
            "final_families_left_out": plan.held_out.families().len(),
        }),
    )?;
    let mut included = HashSet::<ContentId>::new();
    let mut attempts = 0;
    for &chain in study.chains.iter().filter(|chain| matches!(chain, Chain::Develop { .. })) {
        each_attempt::<Error>(evidence, chain, |record| {
            let calls: Vec<&Body> = record.events.iter().map(|(_, body)| body).filter(|body| body.is_call()).collect();
            let answer = Body::Attempted(record.attempt.clone());
            let history = chain
                .arm_and_lineage()
                .and_then(|(arm, _)| plan.arm(arm?))
                .map_or(plan.start.history, |arm| arm.start.history);
            let bodies = || calls.iter().copied().chain([&answer]);
            let given = [record.before.program, record.before.improver, record.attempt.acting];
            let code: Vec<ContentId> = given.into_iter().chain(bodies().flat_map(Body::code)).collect();
            for id in [history].into_iter().chain(given).chain(bodies().flat_map(Body::artifacts)) {
                if !included.insert(id) {
                    continue;
                }
                let manifest_files =
                    if code.contains(&id) { evidence.load::<Manifest>(id)?.blobs().collect() } else { Vec::new() };
                for file in manifest_files.into_iter().filter(|file| included.insert(*file)) {
                    write("artifact", json!({ "id": file, "contents": File::new(evidence.checked_artifact(file)?) }))?;
                }
                write("artifact", json!({ "id": id, "contents": evidence.load::<Value>(id)? }))?;
            }
            attempts += 1;
            write(
                "attempt",
                json!({ "lineage": chain, "given": record.before, "calls": calls, "outcome": record.attempt }),
            )
        })?;
    }
    Ok(attempts)
}
