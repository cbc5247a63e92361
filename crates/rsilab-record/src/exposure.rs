//! Entries of the exposure ledger, and the standing that they leave a study.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::ContentId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EvidenceLevel {
    /// No final family has been opened.
    Development,
    Exploratory,
    Confirmatory,
}

/// Who met which material, and when. It holds no outcome, so a bundle may carry it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Exposure {
    pub who: String,
    /// RFC 3339, in UTC.
    pub when: String,
    pub kind: ExposureKind,
    pub scenario: String,
    /// The plan's id, for an entry that a study wrote.
    pub study: Option<ContentId>,
    /// For an assessment, the digest of the frozen lineages: equal digests make a replication.
    pub lineages: Option<ContentId>,
    /// The families: in the ledger, as that scenario named them; in a study that carries the entry, the study's own.
    pub families: Vec<String>,
    pub note: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExposureKind {
    Developed,
    Assessed,
    /// A person looked at the outcomes.
    Saw,
    /// A person changed a system after seeing results on them.
    Changed,
    /// A person knew them from a public source.
    Public,
}

impl fmt::Display for EvidenceLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for ExposureKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
