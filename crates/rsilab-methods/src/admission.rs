//! Validation: every object is checked or recomputed here before it is stored, whoever sent it.
//!
//! The first failed check decides the HTTP status, so checks run in the protocol's order: size, then shape and
//! references, then the rest.

use serde_json::Value;

use crate::critique::{CritiqueProtocol, SignedCritique};
use crate::error::require;
use crate::node::{Object, load, load_all};
use crate::partition::{ARTIFACT, Partition, PartitionTask, Record, Ruleset, SequenceResult};
use crate::proposal::{Program, SignedProposal};
use crate::search::{EvidenceSet, Landscape, Policy, Proposer, SearchEvaluation, SearchTask};
use crate::task::Task;
use crate::traversal::{Example, TraversalEvaluation, TraversalModel};
use crate::wire::{MAX_OBJECT_BYTES, from_exact_json, require_recomputed};
use crate::{Error, Id, Kind, Node, Result, Store};

/// What the store indexes an object by.
#[derive(Default)]
pub(crate) struct Links {
    pub task: Option<Id>,
    /// An evaluation's proposal, or a record's result.
    pub subject: Option<Id>,
    pub energy: Option<u64>,
}

impl Links {
    fn to_task(task: Id) -> Self {
        Self { task: Some(task), ..Self::default() }
    }

    fn with_energy(task: Id, subject: Id, energy: u64) -> Self {
        Self { task: Some(task), subject: Some(subject), energy: Some(energy) }
    }
}

pub(crate) fn check_size(kind: Kind, canonical: &[u8]) -> Result<()> {
    let size = format!(r#"{{"kind":"{kind}","value":}}"#).len() + canonical.len();
    if size <= MAX_OBJECT_BYTES { Ok(()) } else { Err(too_large(Some(kind))) }
}

pub(crate) fn too_large(kind: Option<Kind>) -> Error {
    let hint = match kind {
        Some(Kind::ResearchModel) => {
            ", which caps a traversal model near 1,763 evaluations; a search policy can hold 1,048,576"
        }
        _ => "",
    };
    Error::Limit(format!("a request or an object has at most {MAX_OBJECT_BYTES} bytes{hint}"))
}

pub(crate) fn admit(store: &Store, id: Id, kind: Kind, value: &Value) -> Result<Links> {
    match kind {
        Kind::Ruleset => from_exact_json::<Ruleset>(value)?.check().map(|()| Links::default()),
        Kind::Result => admit_result(store, id, &from_exact_json(value)?),
        Kind::Task => {
            let task: PartitionTask = from_exact_json(value)?;
            task.check(&load(store, task.ruleset_id)?).map(|()| Links::to_task(id))
        }
        Kind::SearchTask => from_exact_json::<SearchTask>(value).map(|_| Links::to_task(id)),
        Kind::Record => {
            let record: Record = from_exact_json(value)?;
            require_recomputed(value, &Record::of(&Partition::new(load(store, record.task_id)?)?)?)?;
            Ok(Links::with_energy(record.task_id, record.result_id, record.best_energy.saturated()))
        }
        Kind::MethodProposal | Kind::SearchProposal => admit_proposal(store, &parse_as_kind(kind, value)?),
        Kind::MethodCritique | Kind::SearchCritique => admit_critique(store, &parse_as_kind(kind, value)?),
        Kind::MethodEvaluation => {
            let posted: TraversalEvaluation = from_exact_json(value)?;
            let partition = Partition::new(load(store, posted.task_id)?)?;
            require_recomputed(value, &TraversalEvaluation::of(&load(store, posted.proposal_id)?, &partition)?)?;
            Ok(Links::with_energy(posted.task_id, posted.proposal_id, posted.best_energy.saturated()))
        }
        Kind::SearchEvaluation => {
            let posted: SearchEvaluation = from_exact_json(value)?;
            let mut landscape = Landscape::new(load(store, posted.task_id)?)?;
            require_recomputed(value, &SearchEvaluation::of(&load(store, posted.proposal_id)?, &mut landscape)?)?;
            Ok(Links::with_energy(posted.task_id, posted.proposal_id, posted.best_energy.saturated()))
        }
        Kind::ResearchModel => {
            let posted: TraversalModel = from_exact_json(value)?;
            let parent = posted.parent_model_id.map(|id| load(store, id)).transpose()?;
            let examples = posted.training_evaluation_ids.iter().map(|&id| Ok((id, Example::load(store, id)?)));
            require_recomputed(value, &TraversalModel::train(&examples.collect::<Result<_>>()?, parent.as_ref())?)?;
            Ok(Links::default())
        }
        Kind::EvidenceSet => {
            let set: EvidenceSet = from_exact_json(value)?;
            require!(set.evaluation_ids.is_sorted(), "`evaluation_ids` must ascend");
            load_all::<SearchEvaluation>(store, &set.evaluation_ids)?;
            Ok(Links::default())
        }
        Kind::SearchPolicy => {
            let Policy { parent_model_id, added_evidence_ids, budget, .. } = from_exact_json(value)?;
            require_recomputed(value, &Policy::train(store, parent_model_id, added_evidence_ids.to_vec(), budget)?)?;
            Ok(Links::default())
        }
    }
}

fn parse_as_kind<T: Object>(kind: Kind, value: &Value) -> Result<T> {
    let object: T = from_exact_json(value)?;
    require!(object.kind() == kind, "`protocol` makes this a {}, not a {kind}", object.kind());
    Ok(object)
}

fn admit_result(store: &Store, id: Id, result: &SequenceResult) -> Result<Links> {
    if result.reaches_baseline(&load(store, result.ruleset_id)?)? || store.has_record_of(id)? {
        return Ok(Links::default());
    }
    Err(Error::Limit("a result above its baseline needs a stored record that names it".into()))
}

fn admit_proposal(store: &Store, signed: &SignedProposal) -> Result<Links> {
    let proposal = &signed.proposal;
    let task_id = signed.proposal.task_id;
    let expected = match &proposal.program {
        Program::Traversal(_) => {
            load::<PartitionTask>(store, task_id)?;
            let program = |id| load::<TraversalModel>(store, id)?.program(id, task_id).map(Program::Traversal);
            proposal.source_model_id.map(program).transpose()?
        }
        Program::Search(posted) => {
            load::<Task>(store, task_id)?;
            let policy: Option<Policy> = proposal.source_model_id.map(|id| load(store, id)).transpose()?;
            policy.map(|policy| Program::Search(policy.preferences.propose(task_id, posted.seed)))
        }
    };
    for &id in proposal.parent_proposal_ids.iter() {
        let parent: SignedProposal = load(store, id)?;
        require!(parent.proposal.task_id == task_id, "the parent {id} is on another task");
        // Proofwild's data set must never name a proposal that it does not list.
        let traversal_revises_search = signed.kind() == Kind::MethodProposal && parent.kind() != Kind::MethodProposal;
        require!(!traversal_revises_search, "a traversal cannot revise the search proposal {id}");
    }
    signed.check()?;
    require!(expected.is_none_or(|program| program == proposal.program), "`program` is not the source model's own");
    Ok(Links::to_task(task_id))
}

fn admit_critique(store: &Store, signed: &SignedCritique) -> Result<Links> {
    let critique = &signed.critique;
    let proposal = load::<SignedProposal>(store, critique.proposal_id)?.proposal;
    let protocol = CritiqueProtocol::for_language(proposal.program.language());
    require!(critique.protocol == protocol, "`protocol` is not that of the proposal's language");
    for &id in critique.evidence_ids.iter() {
        if store.get(id)?.is_none() && id.to_string() != ARTIFACT {
            return Err(Error::Missing { what: "object", id });
        }
    }
    signed.public_jwk.verify(&critique.agent_id, critique, &signed.signature)?;
    Ok(Links::to_task(proposal.task_id))
}
