//! Proofwild's comparison of a baseline, M1 and M2 on one held-out task. It trusts none of its input.
//!
//! One task gives no interval, so its three booleans are mostly noise: [`crate::study`] is the test to rely on.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Serialize;

use super::{Example, TraversalEvaluation, TraversalModel};
use crate::error::require;
use crate::node::load;
use crate::partition::{Partition, PartitionTask, Ruleset};
use crate::proposal::{Budget, Program, SignedProposal};
use crate::wire::{Dec, id_of, require_recomputed};
use crate::{Error, Id, Node, Result};

pub struct ComparisonInput {
    pub ruleset: Ruleset,
    pub held_out_task: PartitionTask,
    pub training_tasks: Vec<PartitionTask>,
    pub training_proposals: Vec<SignedProposal>,
    pub training_evaluations: Vec<TraversalEvaluation>,
    pub baseline: SignedProposal,
    pub m1: (TraversalModel, SignedProposal),
    pub m2: (TraversalModel, SignedProposal),
}

#[derive(Debug, Serialize)]
pub struct Comparison {
    protocol: &'static str,
    authority: bool,
    pub training_task_ids: BTreeSet<Id>,
    pub held_out_task_id: Id,
    pub same_budget: Budget,
    pub model_ids: ModelIds,
    pub energies: Energies,
    pub improved: Improved,
}

#[derive(Debug, Serialize)]
pub struct ModelIds {
    pub m1: Id,
    pub m2: Id,
}

#[derive(Debug, Serialize)]
pub struct Energies {
    pub baseline: Dec,
    pub m1: Dec,
    pub m2: Dec,
}

#[derive(Debug, Serialize)]
pub struct Improved {
    pub m1_over_baseline: bool,
    pub m2_over_baseline: bool,
    pub m2_over_m1: bool,
}

impl ComparisonInput {
    /// Gathers all else from a node, given the three proposals.
    pub fn load(node: &dyn Node, baseline: Id, m1: Id, m2: Id) -> Result<Self> {
        let with_model = |id: Id| {
            let signed: SignedProposal = load(node, id)?;
            let Some(model_id) = signed.proposal.source_model_id else {
                return Err(Error::Invalid(format!("the proposal {id} was not sampled from a model")));
            };
            Ok((load::<TraversalModel>(node, model_id)?, signed))
        };
        let baseline = load::<SignedProposal>(node, baseline)?;
        let m1 = with_model(m1)?;
        let m2 = with_model(m2)?;
        let held_out_task: PartitionTask = load(node, baseline.proposal.task_id)?;
        let listed: BTreeSet<&Id> = m1.0.training_evaluation_ids.iter().chain(&*m2.0.training_evaluation_ids).collect();
        let evaluations: Vec<TraversalEvaluation> =
            listed.into_iter().map(|&id| load(node, id)).collect::<Result<_>>()?;
        let tasks: BTreeSet<Id> = evaluations.iter().map(|evaluation| evaluation.task_id).collect();
        Ok(Self {
            ruleset: load(node, held_out_task.ruleset_id)?,
            held_out_task,
            training_tasks: tasks.into_iter().map(|id| load(node, id)).collect::<Result<_>>()?,
            training_proposals: evaluations.iter().map(|each| load(node, each.proposal_id)).collect::<Result<_>>()?,
            training_evaluations: evaluations,
            baseline,
            m1,
            m2,
        })
    }

    pub fn compare(&self) -> Result<Comparison> {
        self.ruleset.check()?;
        self.held_out_task.check(&self.ruleset)?;
        let held_out = Partition::new(self.held_out_task.clone())?;
        let examples = self.verified_examples()?;
        let training_task_ids: BTreeSet<Id> = examples.values().map(|example| example.task_id).collect();
        require!(!training_task_ids.contains(&held_out.id), "a training evaluation is on the held-out task");
        let model_ids = ModelIds {
            m1: check_model(&self.m1, None, &examples)?,
            m2: check_model(&self.m2, Some(&self.m1.0), &examples)?,
        };
        let same_budget = self.baseline.proposal.budget;
        let energy = |signed: &SignedProposal| {
            signed.check()?;
            require!(signed.proposal.budget == same_budget, "the three proposals must have one budget");
            Ok(TraversalEvaluation::of(signed, &held_out)?.best_energy.saturated())
        };
        let baseline = energy(&self.baseline)?;
        let m1 = energy(&self.m1.1)?;
        let m2 = energy(&self.m2.1)?;
        Ok(Comparison {
            protocol: "proofwild-labs-isolated-method-comparison/1",
            authority: false,
            training_task_ids,
            held_out_task_id: held_out.id,
            same_budget,
            model_ids,
            energies: Energies { baseline: baseline.into(), m1: m1.into(), m2: m2.into() },
            improved: Improved {
                m1_over_baseline: m1 < baseline,
                m2_over_baseline: m2 < baseline,
                m2_over_m1: m2 < m1,
            },
        })
    }

    fn verified_examples(&self) -> Result<BTreeMap<Id, Example>> {
        let mut tasks = HashMap::new();
        let mut proposals = HashMap::new();
        let mut examples = BTreeMap::new();
        for task in &self.training_tasks {
            task.check(&self.ruleset)?;
            tasks.insert(id_of(task)?, task);
        }
        for signed in &self.training_proposals {
            signed.check()?;
            proposals.insert(id_of(signed)?, signed);
        }
        let mut evaluations: Vec<&TraversalEvaluation> = self.training_evaluations.iter().collect();
        evaluations.sort_by_key(|evaluation| evaluation.task_id);
        for group in evaluations.chunk_by(|a, b| a.task_id == b.task_id) {
            let task = tasks.get(&group[0].task_id).ok_or_else(|| not_supplied("task", group[0].task_id))?;
            let partition = Partition::new((*task).clone())?;
            for &evaluation in group {
                let id = evaluation.proposal_id;
                let signed = proposals.get(&id).ok_or_else(|| not_supplied("proposal", id))?;
                require_recomputed(&serde_json::to_value(evaluation)?, &TraversalEvaluation::of(signed, &partition)?)?;
                examples.insert(id_of(evaluation)?, Example::new(evaluation, &signed.proposal)?);
            }
        }
        Ok(examples)
    }
}

/// Returns the model's id.
fn check_model(
    (model, signed): &(TraversalModel, SignedProposal),
    parent: Option<&TraversalModel>,
    examples: &BTreeMap<Id, Example>,
) -> Result<Id> {
    let example = |&id: &Id| Ok((id, *examples.get(&id).ok_or_else(|| not_supplied("evaluation", id))?));
    let listed = model.training_evaluation_ids.iter().map(example).collect::<Result<_>>()?;
    require!(model.parent_model_id == parent.map(id_of).transpose()?, "M1 must have no parent, and M2 the parent M1");
    require_recomputed(&serde_json::to_value(model)?, &TraversalModel::train(&listed, parent)?)?;
    let id = id_of(model)?;
    let proposal = &signed.proposal;
    let program = Program::Traversal(model.program(id, proposal.task_id)?);
    require!(
        proposal.source_model_id == Some(id) && proposal.program == program,
        "a proposal is not from its model {id}"
    );
    Ok(id)
}

fn not_supplied(what: &str, id: Id) -> Error {
    Error::Invalid(format!("the comparison lacks the training {what} {id}"))
}
