//! Bundles that leave outcomes out.

use std::collections::{BTreeMap, BTreeSet};

use rsilab_record::{
    Artifact, Body, Chain, ContentId, EvidenceLevel, FORMAT_VERSION, Head, Root, SecretKey, Signed, canonical_json,
};
use rsilab_store::{BundleWriter, Error, Evidence, StoredEvent, side_log_id};

use super::redaction::{Mask, Redaction};
use crate::AuditedStudy;

/// The final outcomes, for as long as nobody has opened them: passing a bundle around must not expose them.
pub fn unopened(study: &AuditedStudy) -> Option<ContentId> {
    let held_out = &study.plan.held_out;
    (study.audit.standing == EvidenceLevel::Development && !held_out.cases.is_empty()).then_some(held_out.dataset)
}

/// Writes the plan, the events and the side log redacted, linked anew and signed by `key`, and no other artifact.
pub fn withheld_bundle(
    evidence: &dyn Evidence,
    study: &AuditedStudy,
    key: &SecretKey,
    writer: &mut BundleWriter,
) -> Result<(), Error> {
    let mask = Mask::new(key, study.audit.study);
    let plan = mask.plan(study.plan.clone());
    let mut stored_plan = serde_json::to_value(&plan)?;
    // It is often the worst recorded outcome.
    stored_plan["task"]["failure_score"].take();
    let stored_plan = Artifact::json(&stored_plan)?;
    writer.artifact(stored_plan.id, &stored_plan.bytes)?;

    let recomputed = vec![(study.audit.study, stored_plan.id)];
    let mut redaction = Redaction { mask, plan: &study.plan, recomputed, key };
    let frozen = frozen_digests(evidence, study, &redaction)?;
    redaction.recomputed.extend(frozen);

    let mut chains = BTreeMap::new();
    writer.events(evidence.events()?.map(|stored| relink(&stored?, &redaction, &mut chains)))?;

    writer.side_log(evidence.notes()?.chain(study.additions.iter().cloned().map(Ok)).map(|note| {
        let mut note = note?;
        redaction.note(&mut note.body);
        Ok(canonical_json(&note)?)
    }))?;

    let root = Root {
        format: Root::FORMAT.to_owned(),
        version: FORMAT_VERSION,
        plan: stored_plan.id,
        chains,
        side_log: side_log_id(&writer.written()?)?,
        artifacts: 1,
        withheld: BTreeSet::from([plan.development.dataset, plan.held_out.dataset]),
        scores_withheld: true,
    };
    writer.root(&Signed::new(root, key)?)
}

/// The freeze comes before the lineages in a bundle and commits to their ends, so those are worked out first.
fn frozen_digests(
    evidence: &dyn Evidence,
    study: &AuditedStudy,
    redaction: &Redaction<'_>,
) -> Result<Option<(ContentId, ContentId)>, Error> {
    let mut heads = BTreeMap::new();
    for &chain in study.chains.iter().filter(|chain| matches!(chain, Chain::Develop { .. })) {
        for stored in evidence.chain(chain)? {
            relink(&stored?, redaction, &mut heads)?;
        }
    }
    for body in evidence.bodies(Chain::Study)? {
        if let Body::Frozen { lineages } = body? {
            return Ok(Some((
                lineages,
                study.plan.digest_of_lineages(heads.iter().map(|(chain, head)| (*chain, head.id))),
            )));
        }
    }
    Ok(None)
}

/// The redacted event, as the next in its redacted chain.
fn relink(
    stored: &StoredEvent,
    redaction: &Redaction<'_>,
    heads: &mut BTreeMap<Chain, Head>,
) -> Result<StoredEvent, Error> {
    let mut event = stored.event()?;
    redaction.body(&mut event.body)?;
    event.prev = heads.get(&event.chain).map(|head| head.id);
    let redacted = StoredEvent::new(&event)?;
    heads.insert(event.chain, Head { id: redacted.id, length: event.seq.saturating_add(1) });
    Ok(redacted)
}
