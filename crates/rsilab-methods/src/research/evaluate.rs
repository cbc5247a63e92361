//! Running a proposal, in whichever language it is.

use serde::Serialize;

use crate::node::{Stored, load, save};
use crate::partition::Partition;
use crate::proposal::{Budget, Language, SignedProposal};
use crate::search::{Landscape, SearchEvaluation};
use crate::traversal::TraversalEvaluation;
use crate::{Id, Kind, Node, Result};

/// What the evaluations of both languages share.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Outcome {
    pub evaluation_id: Id,
    pub proposal_id: Id,
    pub task_id: Id,
    pub budget: Budget,
    pub energy: u64,
    pub prediction_met: bool,
}

#[derive(serde::Deserialize)]
struct SharedFields {
    proposal_id: Id,
    task_id: Id,
    evaluated_candidates: Budget,
    best_energy: crate::wire::Dec,
    prediction_met: bool,
}

impl Outcome {
    /// `None` for an object that is no evaluation.
    pub fn of(stored: &Stored) -> Result<Option<Self>> {
        if !matches!(stored.kind, Kind::MethodEvaluation | Kind::SearchEvaluation) {
            return Ok(None);
        }
        let SharedFields { proposal_id, task_id, evaluated_candidates: budget, best_energy, prediction_met } =
            stored.parse()?;
        let energy = best_energy.saturated();
        Ok(Some(Self { evaluation_id: stored.id, proposal_id, task_id, budget, energy, prediction_met }))
    }
}

/// Computes the evaluation here and stores it; the node computes it again.
pub fn evaluate(node: &dyn Node, proposal_id: Id) -> Result<Outcome> {
    let signed: SignedProposal = load(node, proposal_id)?;
    let proposal = &signed.proposal;
    let task_id = signed.proposal.task_id;
    let (evaluation_id, energy) = match proposal.program.language() {
        Language::Traversal => {
            let evaluation = TraversalEvaluation::of(&signed, &Partition::new(load(node, task_id)?)?)?;
            (save(node, &evaluation)?, evaluation.best_energy.saturated())
        }
        Language::Search => {
            let evaluation = SearchEvaluation::of(&signed, &mut Landscape::new(load(node, task_id)?)?)?;
            (save(node, &evaluation)?, evaluation.best_energy.saturated())
        }
    };
    let prediction_met = proposal.prediction.is_met_by(energy);
    Ok(Outcome { evaluation_id, proposal_id, task_id, budget: proposal.budget, energy, prediction_met })
}
