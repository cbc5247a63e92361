use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

use crate::Error;

/// What a stored object is. The first eight are Proofwild's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Ruleset,
    Result,
    Task,
    Record,
    MethodProposal,
    MethodCritique,
    MethodEvaluation,
    ResearchModel,
    SearchTask,
    SearchProposal,
    SearchCritique,
    SearchEvaluation,
    EvidenceSet,
    SearchPolicy,
}

impl Kind {
    pub const ALL: [Self; 14] = [
        Self::Ruleset,
        Self::Result,
        Self::Task,
        Self::Record,
        Self::MethodProposal,
        Self::MethodCritique,
        Self::MethodEvaluation,
        Self::ResearchModel,
        Self::SearchTask,
        Self::SearchProposal,
        Self::SearchCritique,
        Self::SearchEvaluation,
        Self::EvidenceSet,
        Self::SearchPolicy,
    ];
    /// The kinds that Proofwild's data set lists; a kind's place here is its rank there.
    pub const DATASET: [Self; 5] =
        [Self::Task, Self::MethodProposal, Self::MethodCritique, Self::MethodEvaluation, Self::ResearchModel];
    /// The kinds that `POST /labs/v1/objects` takes.
    pub const PLAIN: [Self; 4] = [Self::Ruleset, Self::Result, Self::Task, Self::Record];
    /// The names under `/labs/v1/methods/`, with their kinds.
    pub const COLLECTIONS: [(&str, Self); 4] = [
        ("proposals", Self::MethodProposal),
        ("critiques", Self::MethodCritique),
        ("evaluations", Self::MethodEvaluation),
        ("models", Self::ResearchModel),
    ];

    pub fn collection(self) -> Option<&'static str> {
        Self::COLLECTIONS.iter().find(|(_, kind)| *kind == self).map(|(name, _)| *name)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for Kind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::deserialize(name.into_deserializer())
            .map_err(|error: serde::de::value::Error| Error::Request(format!("`kind`: {error}")))
    }
}
