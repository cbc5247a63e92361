//! Failures of the runner itself. A bad program is never one of these: it is a result.

use std::fmt;

use rsilab_record::{Chain, EventId};
use rsilab_sandbox::InfraError;
use serde::{Deserialize, Serialize};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] rsilab_store::Error),
    #[error("cannot serialise a record: {0}")]
    Serialise(#[from] serde_json::Error),
    #[error(
        "a worker process failed for a reason other than the code it ran ({0}). Finished attempts are kept: run the same command again"
    )]
    Worker(std::io::Error),
    #[error("the sandbox does not work, so code outside Starlark is refused: {0}. `rsilab doctor` says how to mend it")]
    Sandbox(String),
    #[error(
        "{0}. That is a fault of the task or its environment, so nothing was scored or learned from it. Mend it and run the command again, with a new --out if you changed the scenario's files"
    )]
    Task(String),
    /// The request cannot be met as the study stands. The message says why, and what to do.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Diverged(Box<Divergence>),
    /// A replay came to a call that the record lacks or contradicts. It becomes a [`Divergence`] once its place is known.
    #[error("{0}")]
    NotAsRecorded(String),
    #[error("stopped, because another lineage failed")]
    Abandoned,
}

/// Where a replay first differs from the record.
#[derive(Debug, Serialize, Deserialize)]
pub struct Divergence {
    pub chain: Chain,
    pub seq: u64,
    /// `None` if the record ends before it should.
    pub event: Option<EventId>,
    pub difference: String,
    /// The code does not do the same twice, or may depend on what the record does not hold.
    pub is_not_repeatable: bool,
}

impl fmt::Display for Divergence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let id = self.event.map_or(String::new(), |id| format!(" ({})", id.0.short()));
        write!(f, "replay first differs at event {} of {}{id}: {}", self.seq, self.chain, self.difference)
    }
}

impl From<InfraError> for Error {
    fn from(error: InfraError) -> Self {
        match error {
            InfraError::Sandbox(cause) => Self::Sandbox(cause),
            InfraError::Task(cause) => Self::Task(cause),
            InfraError::Interrupted(cause) => Self::Worker(std::io::Error::other(cause)),
        }
    }
}

impl Error {
    pub(crate) fn damaged(place: impl ToString, cause: impl ToString) -> Self {
        Self::Store(rsilab_store::Error::damaged(place, cause))
    }
}
