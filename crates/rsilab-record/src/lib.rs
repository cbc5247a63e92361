//! What evidence is made of: canonical JSON, content ids, signatures, the locked plan and the events.
//!
//! Invariant: this crate does no I/O and holds no policy. Everything that is stored is defined here, so a change to a
//! serialised type is a change of format.

mod arm;
mod artifact;
mod canonical;
mod chain;
mod cost;
mod dataset;
mod event;
mod exposure;
mod finding;
mod history;
mod id;
mod key;
mod outside;
mod plan;
mod random;
mod revision;
mod root;
mod side_log;
mod system;

pub use arm::Arm;
pub use artifact::Artifact;
pub use canonical::{canonical_id, canonical_json};
pub use chain::{Chain, Head, Side, digest_of_heads};
pub use cost::{Cost, Resource};
pub use dataset::*;
pub use event::*;
pub use exposure::{EvidenceLevel, Exposure, ExposureKind};
pub use finding::{ClaimName, Finding, FindingCode};
pub use history::History;
pub use id::{ContentId, EventId, Hasher};
pub use key::{PublicKey, SecretKey, Signed};
pub use outside::*;
pub use plan::*;
pub use random::{Random, Seed};
pub use revision::{Change, Comparison, Discarded, Lines, Review, Verdict};
pub use root::Root;
pub use side_log::{Note, NoteBody, Provenance};
pub use system::{Choice, Code, Entry, Files, Part, System};

/// The version of the plan, the events, the side log and the root, which change together.
pub const FORMAT_VERSION: u32 = 1;
