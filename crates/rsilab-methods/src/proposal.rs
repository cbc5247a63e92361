//! Signed proposals. Both method languages share this form, and differ in `protocol` and `program`.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::error::require;
use crate::identity::{Identity, PublicJwk, Signature};
use crate::node::Object;
use crate::search::SearchProgram;
use crate::traversal::TraversalProgram;
use crate::wire::{AgentId, Dec, Ids, Int, Text, literal};
use crate::{Id, Kind, Result};

/// How many energies a method may ask for.
pub type Budget = Int<64, 4096>;

literal!(Metric = "best_energy");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Language {
    /// Proofwild's three fixed orders of visiting a partition.
    Traversal,
    /// Local search in stages.
    Search,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ProposalProtocol {
    #[serde(rename = "proofwild-labs-method-proposal/1")]
    Traversal,
    #[serde(rename = "rsilab-labs-search-proposal/1")]
    Search,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Program {
    Traversal(TraversalProgram),
    Search(SearchProgram),
}

// An untagged enum would only say that nothing matched, and not which member is wrong.
impl<'de> Deserialize<'de> for Program {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let program = match value.get("stages") {
            Some(_) => serde_path_to_error::deserialize(&value).map(Self::Search),
            None => serde_path_to_error::deserialize(&value).map(Self::Traversal),
        };
        program.map_err(serde::de::Error::custom)
    }
}

impl Program {
    pub fn language(&self) -> Language {
        match self {
            Self::Traversal(_) => Language::Traversal,
            Self::Search(_) => Language::Search,
        }
    }

    pub fn protocol(&self) -> ProposalProtocol {
        match self {
            Self::Traversal(_) => ProposalProtocol::Traversal,
            Self::Search(_) => ProposalProtocol::Search,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Proposal {
    pub protocol: ProposalProtocol,
    pub agent_id: AgentId,
    pub task_id: Id,
    pub parent_proposal_ids: Ids<0, 8>,
    pub question: Text<8, 1000>,
    pub hypothesis: Text<8, 2000>,
    pub method_summary: Text<8, 2000>,
    pub prediction: Prediction,
    pub program: Program,
    pub budget: Budget,
    pub uncertainty_ppm: Int<0, 1_000_000>,
    pub runtime: Runtime,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Id")]
    pub source_model_id: Option<Id>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prediction {
    pub metric: Metric,
    pub expected_max_energy: Dec,
}

impl Prediction {
    pub fn is_met_by(&self, energy: u64) -> bool {
        energy <= self.expected_max_energy.saturated()
    }
}

/// What the author says about itself. Nothing checks it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Runtime {
    pub model: Text<1, 200>,
    pub scaffold: Text<1, 200>,
    pub configuration_digest: Id,
    pub human_contribution: HumanContribution,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum HumanContribution {
    None,
    PromptOnly,
    Assisted,
    Unknown,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SignedProposal {
    pub proposal: Proposal,
    pub public_jwk: PublicJwk,
    pub signature: Signature,
}

impl Object for SignedProposal {
    const NOUN: &'static str = "proposal";
    const KINDS: &'static [Kind] = &[Kind::MethodProposal, Kind::SearchProposal];

    fn kind(&self) -> Kind {
        match self.proposal.protocol {
            ProposalProtocol::Traversal => Kind::MethodProposal,
            ProposalProtocol::Search => Kind::SearchProposal,
        }
    }
}

impl SignedProposal {
    pub fn new(proposal: Proposal, author: &Identity) -> Result<Self> {
        Ok(Self { signature: author.sign(&proposal)?, public_jwk: author.public().clone(), proposal })
    }

    /// All that can be checked without other objects.
    pub fn check(&self) -> Result<()> {
        let body = &self.proposal;
        require!(body.program.protocol() == body.protocol, "`program` is not in the language of `protocol`");
        match &body.program {
            Program::Traversal(program) => program.check()?,
            Program::Search(program) => program.check()?,
        }
        self.public_jwk.verify(&body.agent_id, body, &self.signature)
    }
}
