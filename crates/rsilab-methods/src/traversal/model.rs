//! Proofwild's policy model, which prefers one of the three traversals.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Traversal, TraversalEvaluation, TraversalProgram};
use crate::error::require;
use crate::node::{load, object};
use crate::proposal::{Program, Proposal, SignedProposal};
use crate::utility::utilities;
use crate::wire::{Ids, Int, id_of, literal};
use crate::{Error, Id, Node, Result};

literal!(ModelProtocol = "proofwild-research-policy-model/1");

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TraversalModel {
    protocol: ModelProtocol,
    pub generation: Int<1, 1_000_000>,
    pub parent_model_id: Option<Id>,
    pub training_evaluation_ids: Ids<2, 65_536>,
    strategy_scores: [Score; 3],
    pub preferred_traversal: Traversal,
    training_digest: Id,
}
object!(TraversalModel, "traversal model", ResearchModel);

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Score {
    traversal: Traversal,
    mean_utility_ppm: u64,
    evaluation_count: u64,
}

/// What training needs to know of one evaluation.
#[derive(Clone, Copy, Debug)]
pub struct Example {
    pub task_id: Id,
    pub program: TraversalProgram,
    pub energy: u64,
}

impl Example {
    pub fn new(evaluation: &TraversalEvaluation, proposal: &Proposal) -> Result<Self> {
        let Program::Traversal(program) = proposal.program else {
            return Err(Error::Missing { what: "traversal proposal", id: evaluation.proposal_id });
        };
        Ok(Self { task_id: evaluation.task_id, program, energy: evaluation.best_energy.saturated() })
    }

    /// Reads the evaluation and its proposal, and nothing else.
    pub fn load(node: &dyn Node, evaluation_id: Id) -> Result<Self> {
        let evaluation: TraversalEvaluation = load(node, evaluation_id)?;
        Self::new(&evaluation, &load::<SignedProposal>(node, evaluation.proposal_id)?.proposal)
    }
}

impl TraversalModel {
    /// The examples are keyed by evaluation id, so that none can count twice.
    pub fn train(examples: &BTreeMap<Id, Example>, parent: Option<&Self>) -> Result<Self> {
        require!(examples.len() >= 2, "a model needs at least 2 evaluations, and there are {}", examples.len());
        if let Some(inherited) = parent.map(|parent| &parent.training_evaluation_ids) {
            require!(inherited.iter().all(|id| examples.contains_key(id)), "a child keeps its parent's evaluations");
            require!(examples.len() > inherited.len(), "a child needs an evaluation that its parent lacks");
        }
        let utilities = utilities(&examples.values().map(|each| (each.task_id, each.energy)).collect::<Vec<_>>());
        let strategy_scores = Traversal::ALL.map(|traversal| {
            let own = examples.values().zip(&utilities).filter(|(each, _)| each.program.traversal == traversal);
            let (sum, count) = own.fold((0_u64, 0), |(sum, count), (_, utility)| (sum + utility, count + 1));
            Score { traversal, mean_utility_ppm: sum.checked_div(count).unwrap_or(0), evaluation_count: count }
        });
        let better = |a: Score, b: Score| if b.mean_utility_ppm > a.mean_utility_ppm { b } else { a };
        let parent_model_id = parent.map(id_of).transpose()?;
        let ids: Vec<Id> = examples.keys().copied().collect();
        Ok(Self {
            protocol: ModelProtocol::Only,
            generation: parent.map_or(1, |parent| *parent.generation + 1).try_into()?,
            parent_model_id,
            training_digest: id_of(&json!({
                "protocol": "proofwild-research-training-set/1",
                "parent_model_id": parent_model_id,
                "evaluation_ids": ids,
            }))?,
            training_evaluation_ids: ids.try_into()?,
            strategy_scores,
            preferred_traversal: strategy_scores.into_iter().fold(strategy_scores[0], better).traversal,
        })
    }

    /// `model_id` is this model's own id, which is costly to compute again for each task.
    pub fn program(&self, model_id: Id, task_id: Id) -> Result<TraversalProgram> {
        let [a, b, c, d, ..] = *id_of(&json!({
            "protocol": "proofwild-research-policy-sample/1",
            "model_id": model_id,
            "task_id": task_id,
            "generation": self.generation,
        }))?
        .digest();
        Ok(TraversalProgram::new(self.preferred_traversal, u16::from_be_bytes([a, b]), u16::from_be_bytes([c, d])))
    }
}
