//! Choosing a training set and storing the model.
//!
//! Invariant: what is added has one budget, comes from the train split, and holds no (task, program) that the set
//! already has. So neither a larger budget nor a resubmitted program can steer a model.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::Serialize;

use super::Outcome;
use crate::error::require;
use crate::node::{LogQuery, Object, load, save, scan};
use crate::proposal::{Budget, Language, Program, SignedProposal};
use crate::search::{EvidenceSet, Policy, SET_SIZE, SearchEvaluation};
use crate::task::{Split, Task};
use crate::traversal::{Example, TraversalEvaluation, TraversalModel};
use crate::{Error, Id, Kind, Node, Result};

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Model {
    Traversal(TraversalModel),
    Search(Policy),
}

impl Model {
    pub fn load(node: &dyn Node, id: Id) -> Result<Self> {
        match node.get(id)? {
            Some(stored) if stored.kind == Kind::ResearchModel => stored.parse().map(Self::Traversal),
            Some(stored) if stored.kind == Kind::SearchPolicy => stored.parse().map(Self::Search),
            _ => Err(Error::Missing { what: "model", id }),
        }
    }

    pub fn language(&self) -> Language {
        match self {
            Self::Traversal(_) => Language::Traversal,
            Self::Search(_) => Language::Search,
        }
    }
}

#[derive(Debug, Serialize)]
pub struct Trained {
    pub model_id: Id,
    pub added: usize,
    pub left_out: LeftOut,
    pub model: Model,
}

#[derive(Debug, Default, PartialEq, Eq, Serialize)]
pub struct LeftOut {
    pub held_out: usize,
    pub other_budget: usize,
    pub repeats: usize,
}

/// The node's tasks of one split, in their order of arrival.
pub fn tasks_in(node: &dyn Node, split: Split) -> Result<Vec<(Id, Task)>> {
    let mut tasks = Vec::new();
    for &kind in Task::KINDS {
        scan(node, LogQuery { kind: Some(kind), ..LogQuery::default() }, |entry| {
            let task: Task = entry.object.parse()?;
            if task.split()? == split {
                tasks.push((entry.object.id, task));
            }
            Ok(())
        })?;
    }
    Ok(tasks)
}

/// Trains on all that the node holds in `language` at `budget`, beside the parent's own evidence.
pub fn train(node: &dyn Node, language: Language, budget: Budget, parent_id: Option<Id>) -> Result<Trained> {
    let mut selector = EvidenceSelector { node, budget, seen: HashSet::new(), left_out: LeftOut::default() };
    let (model_id, added, model) = match language {
        Language::Traversal => {
            let parent: Option<TraversalModel> = parent_id.map(|id| load(node, id)).transpose()?;
            let mut examples = BTreeMap::new();
            for &id in parent.iter().flat_map(|parent| parent.training_evaluation_ids.iter()) {
                let evaluation: TraversalEvaluation = load(node, id)?;
                let proposal = load::<SignedProposal>(node, evaluation.proposal_id)?.proposal;
                examples.insert(id, Example::new(&evaluation, &proposal)?);
                if proposal.budget == budget {
                    selector.seen.insert((proposal.task_id, proposal.program));
                }
            }
            let added = selector.select(Kind::MethodEvaluation)?;
            for &id in &added {
                examples.insert(id, Example::load(node, id)?);
            }
            let model = TraversalModel::train(&examples, parent.as_ref())?;
            (save(node, &model)?, added.len(), Model::Traversal(model))
        }
        Language::Search => {
            if let Some(parent) = parent_id.map(|id| load::<Policy>(node, id)).transpose()? {
                require!(parent.budget == budget, "the parent is for the budget {}; use that", *parent.budget);
                let inherited = parent.evidence(node)?.into_iter();
                selector.seen.extend(inherited.map(|each| (each.task_id, Program::Search(each.program))));
            }
            let added = selector.select(Kind::SearchEvaluation)?;
            let sets = added.chunks(SET_SIZE).map(|ids| save(node, &EvidenceSet::new(ids.to_vec())?));
            let policy = Policy::train(node, parent_id, sets.collect::<Result<_>>()?, budget)?;
            (save(node, &policy)?, added.len(), Model::Search(policy))
        }
    };
    Ok(Trained { model_id, added, left_out: selector.left_out, model })
}

struct EvidenceSelector<'a> {
    node: &'a dyn Node,
    budget: Budget,
    seen: HashSet<(Id, Program)>,
    left_out: LeftOut,
}

impl EvidenceSelector<'_> {
    /// Ascending ids. Of several copies the smallest id stays, so the choice does not depend on their order of arrival.
    fn select(&mut self, kind: Kind) -> Result<Vec<Id>> {
        let training: BTreeSet<Id> = tasks_in(self.node, Split::Train)?.into_iter().map(|(id, _)| id).collect();
        let mut candidates = BTreeMap::new();
        scan(self.node, LogQuery { kind: Some(kind), ..LogQuery::default() }, |entry| {
            match Outcome::of(&entry.object)? {
                Some(outcome) if !training.contains(&outcome.task_id) => self.left_out.held_out += 1,
                Some(outcome) if outcome.budget == self.budget => {
                    let program = match kind {
                        Kind::SearchEvaluation => Program::Search(entry.object.parse::<SearchEvaluation>()?.program),
                        _ => load::<SignedProposal>(self.node, outcome.proposal_id)?.proposal.program,
                    };
                    candidates.insert(outcome.evaluation_id, (outcome.task_id, program));
                }
                _ => self.left_out.other_budget += 1,
            }
            Ok(())
        })?;
        candidates.retain(|_, key| !self.seen.contains(key));
        let unseen = candidates.len();
        let mut chosen = Vec::new();
        for (id, key) in candidates {
            if self.seen.insert(key) {
                chosen.push(id);
            }
        }
        self.left_out.repeats = unseen - chosen.len();
        require!(
            !chosen.is_empty(),
            "the node has no new {kind} at the budget {} on a training task; make some with `rsilab methods sample`",
            *self.budget
        );
        Ok(chosen)
    }
}
