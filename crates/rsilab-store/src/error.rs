//! What can go wrong with stored evidence, each with its cure.

use std::path::{Path, PathBuf};

use rsilab_record::ContentId;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: std::io::Error },
    #[error("{}: {cause}", path.display())]
    Database { path: PathBuf, cause: rusqlite::Error },
    #[error(
        "{}: cannot write ({cause}); the disk may be full. Every finished attempt is kept: free some space and run the \
         same command again",
        path.display()
    )]
    CannotWrite { path: PathBuf, cause: String },
    #[error("{} is neither a study nor a bundle: give the folder that `rsilab run --out` or `rsilab export --format bundle` wrote", .0.display())]
    Foreign(PathBuf),
    #[error("{} was written by a newer rsilab; upgrade rsilab to open it", .0.display())]
    Newer(PathBuf),
    #[error(
        "{} was written by {writer}, in a format that this rsilab reads but does not add to; finish, assess or review \
         it with {writer}",
        path.display()
    )]
    Older { path: PathBuf, writer: String },
    #[error("another rsilab is writing to {}; wait for it to finish, or stop it and run this command again", .0.display())]
    Busy(PathBuf),
    #[error("{place} is damaged: {cause}")]
    Damaged { place: String, cause: String },
    #[error("artifact {0} is missing")]
    Missing(ContentId),
    #[error("{} withholds what this needs, which may hold recorded outcomes; ask its signer for a whole bundle", .0.display())]
    Withheld(PathBuf),
    #[error("the operating system gave no random number ({0}); check that /dev/urandom can be read")]
    NoRandomness(String),
    #[error("cannot serialise a record: {0}")]
    Serialise(#[from] serde_json::Error),
}

impl Error {
    pub(crate) fn io(path: &Path) -> impl Fn(std::io::Error) -> Self + '_ {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }

    pub fn damaged(place: impl ToString, cause: impl ToString) -> Self {
        Self::Damaged { place: place.to_string(), cause: cause.to_string() }
    }
}
