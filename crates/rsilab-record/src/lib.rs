//! What evidence is made of: canonical JSON, content ids, signatures, the locked plan and the events.
//!
//! Invariant: this crate does no I/O and holds no policy. Everything that is stored is defined here, but for a task
//! kind's dataset, so a change to a serialised type is a change of format.

mod access;
mod arm;
mod artifact;
mod call;
mod canonical;
mod case;
mod chain;
mod code;
mod cost;
mod event;
mod exposure;
mod failure;
mod file;
mod finding;
pub mod fuzz;
mod history;
mod id;
mod idleness;
mod key;
mod model;
mod plan;
mod random;
mod revision;
mod root;
mod side_log;
mod system;

pub use access::{Access, Endpoint, KeyPermission};
pub use arm::{ArmName, ArmRole, ArmSpec, OwnPython, Tuning};
pub use artifact::Artifact;
pub use call::{CallKey, Called, Callee, CaseResult, RunId, TimeOut, Trace, Usage, WorkspaceCommand, WorkspaceOp};
pub use canonical::{canonical_id, canonical_json};
pub use case::{Case, Features};
pub use chain::{Chain, Head, Side};
pub use code::{Code, CodeEdit, CodePatch, FileEdit, Manifest};
pub use cost::{Cost, Resource};
pub use event::*;
pub use exposure::{Admission, CommandId, EvidenceLevel, Exposure, ExposureKind};
pub use failure::{CaseFailure, Failure, FailureKind, Outcome};
pub use file::{File, Files, Tree, changed_files, is_inside};
pub use finding::{ClaimName, Finding, FindingCode};
pub use history::{History, HistoryPatch, Reused, TailEntry};
pub use id::{ContentId, EventId, Hasher};
pub use idleness::Idleness;
pub use key::{PublicKey, SecretKey, Signed};
pub use model::{Api, Model, Models, is_reasoning_model};
pub use plan::*;
pub use random::{Random, Seed};
pub use revision::{Change, Comparison, Discarded, Lines, Review, Verdict};
pub use root::Root;
pub use side_log::{Note, NoteBody, Provenance};
pub use system::{Entry, Part, System};

/// The version of the plan, the events, the side log and the root, which change together.
pub const FORMAT_VERSION: u32 = 3;

/// The version of the rules by which a plan becomes events: seeds, costs, `ctx`, the judges, the built-in methods and
/// the comparison of improvers. Only the same engine can resume or replay a study.
pub const ENGINE_VERSION: u32 = 5;

/// A field with its default is left out, so that records from before it keep their ids.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
