//! Failures of the runner itself. A bad program is never one of these: it is a result.

use rsilab_sandbox::outside::Trouble;

use crate::Divergence;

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
    #[error("stopped, because another lineage failed")]
    Abandoned,
}

impl From<Trouble> for Error {
    fn from(trouble: Trouble) -> Self {
        match trouble {
            Trouble::Sandbox(cause) => Self::Sandbox(cause),
            Trouble::Task(cause) => Self::Task(cause),
            Trouble::Interrupted(cause) => Self::Worker(std::io::Error::other(cause)),
        }
    }
}

impl Error {
    pub(crate) fn damaged(place: impl ToString, cause: impl ToString) -> Self {
        Self::Store(rsilab_store::Error::damaged(place, cause))
    }
}
