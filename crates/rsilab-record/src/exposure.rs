//! Entries of the exposure ledger, and the standing that they leave a study.

use std::fmt;
use std::ops::Not;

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
    /// The id of the plan that wrote the entry; in a person's entry, of the one whose results came first.
    pub study: Option<ContentId>,
    /// The digest of that plan's lineages, once they are frozen.
    pub lineages: Option<ContentId>,
    /// The families: in the ledger, as that scenario named them; in a study that carries the entry, the study's own.
    pub families: Vec<String>,
    pub note: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
    /// The commands that had worked on the study's folder. The last one wrote the entry.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<CommandId>,
    /// The digest of a finished assessment, or the id of a branch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub results: Option<ContentId>,
    /// The development was a pilot or a trial of the start, which nobody can assess.
    #[serde(rename = "pilot", default, skip_serializing_if = "Not::not")]
    pub is_pilot: bool,
    /// The assessment was asked to confirm nothing.
    #[serde(rename = "exploratory", default, skip_serializing_if = "Not::not")]
    pub is_exploratory: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExposureKind {
    Locked,
    /// The plan was locked as the confirming one of its final families.
    Confirming,
    /// A command ran lineages.
    Developed,
    Frozen,
    /// A command began a branch of the frozen lineages.
    Branched,
    /// A command opened the final families, or went on scoring them.
    Assessed,
    /// The assessment was finished.
    Scored,
    /// A person looked at the outcomes.
    Saw,
    /// A person changed a system after seeing results on them.
    Changed,
    /// A person knew them from a public source.
    Public,
}

/// A person's entry that was written after a study's final families were opened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Admission {
    pub entry: Exposure,
    /// The person said that it happened only after the results were in, so it cannot have shaped them.
    #[serde(rename = "after_results")]
    pub is_after_results: bool,
}

/// Drawn at random for each command that writes to a study, so that copies of the study can be told apart.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct CommandId(String);

impl CommandId {
    pub fn new(number: u64) -> Self {
        Self(format!("{number:016x}"))
    }
}

impl Exposure {
    /// Of no study and no family.
    pub fn new(who: String, when: String, kind: ExposureKind, scenario: String) -> Self {
        Self {
            who,
            when,
            kind,
            scenario,
            study: None,
            lineages: None,
            families: Vec::new(),
            note: None,
            seed: None,
            commands: Vec::new(),
            results: None,
            is_pilot: false,
            is_exploratory: false,
        }
    }

    pub fn is_assessment_of(&self, lineages: ContentId) -> bool {
        self.kind == ExposureKind::Assessed && self.lineages == Some(lineages)
    }

    /// Who wrote it, on which day and for which scenario.
    pub fn origin(&self) -> String {
        let day = self.when.split('T').next().unwrap_or_default();
        format!("{}, {day}, scenario {:?}", self.who, self.scenario)
    }
}

impl ExposureKind {
    pub fn is_lock(self) -> bool {
        matches!(self, Self::Locked | Self::Confirming)
    }

    /// Whether a person declares it.
    pub fn is_admission(self) -> bool {
        matches!(self, Self::Saw | Self::Changed | Self::Public)
    }

    /// What it says of the families that it names.
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Locked | Self::Confirming | Self::Developed | Self::Frozen | Self::Branched => "were developed on",
            Self::Assessed | Self::Scored => "were already assessed",
            Self::Saw => "were looked at",
            Self::Changed => "informed a change",
            Self::Public => "were known from a public source",
        }
    }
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
