//! The verdict on a claim or a contrast.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Supported,
    NotSupported,
    NoMeaningfulEffect,
    Harm,
    Inconclusive,
    NotTested,
    Invalid,
}

impl From<rsilab_stats::Status> for Status {
    fn from(status: rsilab_stats::Status) -> Self {
        match status {
            rsilab_stats::Status::Supported => Self::Supported,
            rsilab_stats::Status::NoMeaningfulEffect => Self::NoMeaningfulEffect,
            rsilab_stats::Status::Harm => Self::Harm,
            rsilab_stats::Status::Inconclusive => Self::Inconclusive,
        }
    }
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}
