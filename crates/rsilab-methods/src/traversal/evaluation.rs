use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::error::require;
use crate::node::object;
use crate::partition::{Partition, SequenceResult};
use crate::proposal::{Budget, Program, SignedProposal};
use crate::sequence::canonical_form;
use crate::wire::{Dec, id_of, literal};
use crate::{Error, Id, Result};

literal!(EvaluationProtocol = "proofwild-labs-method-evaluation/1");

/// Unsigned, because it follows wholly from a proposal and its task.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TraversalEvaluation {
    protocol: EvaluationProtocol,
    pub proposal_id: Id,
    pub task_id: Id,
    pub evaluated_candidates: Budget,
    best_mask: u16,
    mask_digest: Id,
    result: SequenceResult,
    result_id: Id,
    baseline_energy: Dec,
    pub best_energy: Dec,
    energy_delta: String,
    pub prediction_met: bool,
}
object!(TraversalEvaluation, "traversal evaluation", MethodEvaluation);

impl TraversalEvaluation {
    pub fn of(signed: &SignedProposal, partition: &Partition) -> Result<Self> {
        let proposal = &signed.proposal;
        let proposal_id = id_of(signed)?;
        let task_id = partition.id;
        let Program::Traversal(program) = proposal.program else {
            return Err(Error::Invalid(format!("the proposal {proposal_id} is not in the traversal language")));
        };
        require!(proposal.task_id == task_id, "the proposal {proposal_id} is not on the task {task_id}");
        let (energy, best_mask) = program.best(partition, proposal.budget);
        let sequence = canonical_form(&partition.task.candidate(best_mask)?);
        let result = SequenceResult::new(partition.task.ruleset_id, sequence, energy)?;
        let (baseline, delta) = partition.against_baseline(energy);
        Ok(Self {
            protocol: EvaluationProtocol::Only,
            proposal_id,
            task_id,
            evaluated_candidates: proposal.budget,
            best_mask,
            mask_digest: id_of(&json!({
                "protocol": "proofwild-labs-method-mask-set/1",
                "task_id": task_id,
                "proposal_id": proposal_id,
                "masks": program.masks(proposal.budget).collect::<Vec<_>>(),
            }))?,
            result_id: id_of(&result)?,
            result,
            baseline_energy: baseline.into(),
            best_energy: energy.into(),
            energy_delta: delta.to_string(),
            prediction_met: proposal.prediction.is_met_by(energy),
        })
    }
}
