//! What goes wrong in a program or an improver. That is a result, and never an error of rsilab's.

use serde::{Deserialize, Serialize};

use crate::Resource;

/// What a run, or one of its calls, comes to.
pub type Outcome<T> = Result<T, Failure>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Failure {
    pub kind: FailureKind,
    /// Replay does not compare this text, so messages can be reworded.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// The code raised an error, returned nonsense or misused `ctx`.
    Error,
    /// It passed a limit of its case or attempt.
    Limit,
    /// It took its process down.
    Killed,
    /// It used up its time: the one outcome that a clock decides.
    TimedOut,
    OverBudget,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CaseFailure {
    pub case: String,
    pub failure: Failure,
}

impl Failure {
    /// Longer messages are cut: they come from untrusted code.
    pub const MAX_CHARS: usize = 500;

    pub fn new(kind: FailureKind, message: impl ToString) -> Self {
        Self { kind, message: message.to_string().chars().take(Self::MAX_CHARS).collect() }
    }

    pub fn error(message: impl ToString) -> Self {
        Self::new(FailureKind::Error, message)
    }

    pub fn is_time_out(&self) -> bool {
        self.kind == FailureKind::TimedOut
    }

    pub fn over_budget(resource: Resource) -> Self {
        Self::new(FailureKind::OverBudget, format!("the budget of {resource} is spent"))
    }

    pub fn limit(message: impl ToString) -> Self {
        Self::new(FailureKind::Limit, message)
    }
}
