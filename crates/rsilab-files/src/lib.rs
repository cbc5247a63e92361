//! Files and folders that appear whole or not at all.
//!
//! Invariant: data is on disk before it gets its name, and no draft outlives the process that wrote it. Whether
//! something may be replaced is the caller's decision.

mod file;
mod folder;
mod paths;
mod scratch;

pub use file::DraftFile;
pub use folder::DraftFolder;
pub use paths::resolve;
pub use scratch::{Scratch, remove_scratch_before_exit};
