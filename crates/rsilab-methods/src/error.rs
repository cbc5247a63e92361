use std::path::{Path, PathBuf};

use crate::Id;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request is malformed, apart from the object in it.
    #[error("{0}")]
    Request(String),
    #[error("{0}")]
    Invalid(String),
    /// One of the faults that the protocol answers with 413.
    #[error("{0}")]
    Limit(String),
    #[error("the node holds no {what} with the id {id}; check the id, or store or pull that object first")]
    Missing { what: &'static str, id: Id },
    #[error("cannot use the node's database")]
    Database(#[from] rusqlite::Error),
    #[error("cannot use `{}`", path.display())]
    File { path: PathBuf, source: std::io::Error },
    /// The network or another node failed, which says nothing about the object.
    #[error("{0}")]
    Connection(String),
}

impl Error {
    /// Whether the object or the request is at fault, and not the node.
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::Request(_) | Self::Invalid(_) | Self::Limit(_) | Self::Missing { .. })
    }

    pub(crate) fn file(path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |source| Self::File { path: path.to_owned(), source }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Invalid(format!("bad JSON: {error}"))
    }
}

/// Returns `Error::Invalid` with the message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use require;
