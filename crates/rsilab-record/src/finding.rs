//! The names of claims and of the faults that stand against them.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ClaimName {
    ScientificReplay,
    ScientificProgress,
    RecursiveUse,
    ActualExecution,
    ImprovementAbility,
    OverallEffect,
    Transfer,
    AssessmentIntegrity,
    RevisionEffect,
    ExternalTuning,
    Comparison,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingCode {
    UnchangedImprover,
    UnusedRevision,
    RecordMismatch,
    AssessmentInterference,
    UnmeteredResources,
    GroupLeakage,
    InertRevision,
    Regression,
    /// A frozen improver ran improver code that it kept in its history.
    UndeclaredCode,
    /// A control's code is none of the standard ones, so it may have been weakened.
    UnknownControl,
    /// Replay differs, and the code does not do the same thing twice.
    NotRepeatable,
    /// A submitted file breaks its format, lacks a required field or holds a placeholder.
    InvalidFormat,
    /// Submitted run records claim more than they can carry.
    UnsupportedClaim,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub code: FindingCode,
    pub message: String,
    /// Event ids, or places such as `scenario.yaml:12:3` where there are no events.
    pub evidence: Vec<String>,
}

impl fmt::Display for ClaimName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for FindingCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
