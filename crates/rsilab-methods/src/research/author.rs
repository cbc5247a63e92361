//! Writing and signing proposals and critiques.

use std::collections::BTreeSet;

use rsilab_record::Seed;
use serde_json::json;

use super::Model;
use crate::critique::{Critique, CritiqueProtocol, Recommendation, SignedCritique};
use crate::identity::Identity;
use crate::node::{load, save};
use crate::proposal::{
    Budget, HumanContribution, Language, Metric, Prediction, Program, Proposal, Runtime, SignedProposal,
};
use crate::search::{Proposer, Uniform};
use crate::task::Task;
use crate::traversal::TraversalProgram;
use crate::wire::{Dec, Int, Text, id_of};
use crate::{Id, Node, Result};

pub struct Author {
    pub identity: Identity,
    pub runtime: Runtime,
}

pub struct ProposalDraft {
    pub task_id: Id,
    pub parents: Vec<Id>,
    pub question: Text<8, 1000>,
    pub hypothesis: Text<8, 2000>,
    pub summary: Text<8, 2000>,
    pub expected_max_energy: Dec,
    pub program: Program,
    pub budget: Budget,
    pub uncertainty_ppm: Int<0, 1_000_000>,
    pub source_model_id: Option<Id>,
}

pub struct CritiqueDraft {
    pub proposal_id: Id,
    pub concern: Text<8, 2000>,
    pub suggested_test: Text<8, 2000>,
    pub recommendation: Recommendation,
    pub evidence: BTreeSet<Id>,
}

/// Where sampled programs come from.
pub enum Source {
    Uniform(Language),
    Model(Id, Model),
}

impl Author {
    pub fn new(identity: Identity, model: Text<1, 200>, human_contribution: HumanContribution) -> Result<Self> {
        let scaffold: Text<1, 200> = concat!("rsilab methods ", env!("CARGO_PKG_VERSION")).parse()?;
        let configuration_digest = id_of(&json!({ "model": model, "scaffold": scaffold }))?;
        Ok(Self { identity, runtime: Runtime { model, scaffold, configuration_digest, human_contribution } })
    }

    pub fn sign(&self, draft: ProposalDraft) -> Result<SignedProposal> {
        let proposal = Proposal {
            protocol: draft.program.protocol(),
            agent_id: self.identity.public().agent_id()?,
            task_id: draft.task_id,
            parent_proposal_ids: draft.parents.try_into()?,
            question: draft.question,
            hypothesis: draft.hypothesis,
            method_summary: draft.summary,
            prediction: Prediction { metric: Metric::Only, expected_max_energy: draft.expected_max_energy },
            program: draft.program,
            budget: draft.budget,
            uncertainty_ppm: draft.uncertainty_ppm,
            runtime: self.runtime.clone(),
            source_model_id: draft.source_model_id,
        };
        SignedProposal::new(proposal, &self.identity)
    }

    pub fn propose(&self, node: &dyn Node, draft: ProposalDraft) -> Result<Id> {
        save(node, &self.sign(draft)?)
    }

    pub fn critique(&self, node: &dyn Node, draft: CritiqueDraft) -> Result<Id> {
        let proposal = load::<SignedProposal>(node, draft.proposal_id)?.proposal;
        let critique = Critique {
            protocol: CritiqueProtocol::for_language(proposal.program.language()),
            agent_id: self.identity.public().agent_id()?,
            proposal_id: draft.proposal_id,
            concern: draft.concern,
            suggested_test: draft.suggested_test,
            recommendation: draft.recommendation,
            evidence_ids: Vec::from_iter(draft.evidence).try_into()?,
        };
        save(node, &SignedCritique::new(critique, &self.identity)?)
    }
}

impl Source {
    pub fn language(&self) -> Language {
        match self {
            Self::Uniform(language) => *language,
            Self::Model(_, model) => model.language(),
        }
    }

    /// A traversal model has one program for a task, whatever the seed.
    pub fn draft(&self, task: &Task, seed: u32, budget: Budget) -> Result<ProposalDraft> {
        let task_id = id_of(task)?;
        let program = match self {
            Self::Uniform(Language::Traversal) => {
                let mut random = Seed::new(seed.into()).named(&task_id.to_string()).stream();
                Program::Traversal(TraversalProgram::draw(&mut random))
            }
            Self::Uniform(Language::Search) => Program::Search(Uniform::default().propose(task_id, seed)),
            Self::Model(id, Model::Traversal(model)) => Program::Traversal(model.program(*id, task_id)?),
            Self::Model(_, Model::Search(policy)) => Program::Search(policy.preferences.propose(task_id, seed)),
        };
        let (summary, source_model_id) = match self {
            Self::Uniform(_) => ("A program drawn evenly from the language.", None),
            Self::Model(id, _) => ("The source model's program for this task.", Some(*id)),
        };
        let length = task.length() as u64;
        Ok(ProposalDraft {
            task_id,
            parents: Vec::new(),
            question: "How low an energy does this sampled program reach?".parse()?,
            hypothesis: "It reaches the mean energy of a random sequence of this length, or lower.".parse()?,
            summary: summary.parse()?,
            expected_max_energy: (length * (length - 1) / 2).into(),
            program,
            budget,
            uncertainty_ppm: Int::clamped(500_000),
            source_model_id,
        })
    }
}
