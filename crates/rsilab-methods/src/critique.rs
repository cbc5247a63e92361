//! Signed critiques. A critique is a comment on a proposal, and changes no result.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::identity::{Identity, PublicJwk, Signature};
use crate::node::Object;
use crate::wire::{AgentId, Ids, Text};
use crate::{Id, Kind, Result};

/// One for each language, so that Proofwild's data set never names a proposal that it does not list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum CritiqueProtocol {
    #[serde(rename = "proofwild-labs-method-critique/1")]
    Traversal,
    #[serde(rename = "rsilab-labs-search-critique/1")]
    Search,
}

impl CritiqueProtocol {
    pub fn for_language(language: crate::proposal::Language) -> Self {
        match language {
            crate::proposal::Language::Traversal => Self::Traversal,
            crate::proposal::Language::Search => Self::Search,
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Recommendation {
    Replicate,
    Revise,
    Reject,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Critique {
    pub protocol: CritiqueProtocol,
    pub agent_id: AgentId,
    pub proposal_id: Id,
    pub concern: Text<8, 2000>,
    pub suggested_test: Text<8, 2000>,
    pub recommendation: Recommendation,
    pub evidence_ids: Ids<0, 16>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SignedCritique {
    pub critique: Critique,
    pub public_jwk: PublicJwk,
    pub signature: Signature,
}

impl Object for SignedCritique {
    const NOUN: &'static str = "critique";
    const KINDS: &'static [Kind] = &[Kind::MethodCritique, Kind::SearchCritique];

    fn kind(&self) -> Kind {
        match self.critique.protocol {
            CritiqueProtocol::Traversal => Kind::MethodCritique,
            CritiqueProtocol::Search => Kind::SearchCritique,
        }
    }
}

impl SignedCritique {
    pub fn new(critique: Critique, author: &Identity) -> Result<Self> {
        Ok(Self { signature: author.sign(&critique)?, public_jwk: author.public().clone(), critique })
    }
}
