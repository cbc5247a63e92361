use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Evidence, Landscape, SearchProgram, run};
use crate::error::require;
use crate::node::object;
use crate::proposal::{Budget, Program, SignedProposal};
use crate::wire::{Bits, Dec, id_of, literal};
use crate::{Error, Id, Result};

literal!(SearchEvaluationProtocol = "rsilab-labs-search-evaluation/1");

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SearchEvaluation {
    protocol: SearchEvaluationProtocol,
    pub proposal_id: Id,
    pub task_id: Id,
    /// Copied from the proposal, so that training reads evaluations alone.
    pub program: SearchProgram,
    pub evaluated_candidates: Budget,
    /// The id of the array of all energies asked for, in order.
    pub trace_digest: Id,
    pub best_sequence: Bits,
    pub best_energy: Dec,
    pub prediction_met: bool,
}
object!(SearchEvaluation, "search evaluation", SearchEvaluation);

impl SearchEvaluation {
    pub fn of(signed: &SignedProposal, landscape: &mut Landscape) -> Result<Self> {
        let proposal = &signed.proposal;
        let proposal_id = id_of(signed)?;
        let task_id = landscape.task_id();
        let Program::Search(program) = &proposal.program else {
            return Err(Error::Invalid(format!("the proposal {proposal_id} is not in the search language")));
        };
        program.check()?;
        require!(proposal.task_id == task_id, "the proposal {proposal_id} is not on the task {task_id}");
        let found = run(program, landscape, proposal.budget);
        Ok(Self {
            protocol: SearchEvaluationProtocol::Only,
            proposal_id,
            task_id,
            program: program.clone(),
            evaluated_candidates: proposal.budget,
            // The compact form of an array of integers is already canonical.
            trace_digest: Id::of(&serde_json::to_vec(&found.trace)?),
            best_sequence: landscape.sequence(&found.bits)?.try_into()?,
            best_energy: found.energy.into(),
            prediction_met: proposal.prediction.is_met_by(found.energy),
        })
    }

    pub fn into_evidence(self) -> Evidence {
        Evidence { task_id: self.task_id, program: self.program, energy: self.best_energy.saturated() }
    }
}
