//! The format of `scenario.yaml`.
//!
//! Invariant: the serde types are the one description of the format. [`schema`] derives a JSON Schema from them, and
//! validation and the comments that `init` writes both walk that. So the doc comment of a field is help that users
//! read, and `None` stands for `auto`, `unknown` or an absent key.
#![allow(rustdoc::broken_intra_doc_links, rustdoc::bare_urls, reason = "help texts are not Markdown")]

mod arms;
mod assessment;
pub mod conform;
mod controls;
mod manifest;
mod scenario;
pub mod schema;
pub mod shape;
pub mod write;

pub use rsilab_input::key::FreeForm;
use rsilab_record::ClaimName::{
    self, ExternalTuning, ImprovementAbility, OverallEffect, RevisionEffect, ScientificProgress, ScientificReplay,
    Transfer,
};

pub use self::arms::*;
pub use self::assessment::*;
pub use self::controls::*;
pub use self::manifest::*;
pub use self::scenario::*;

pub const FILE_NAME: &str = "scenario.yaml";
pub const SCHEMA_NAME: &str = "scenario.schema.json";
pub const VERSION: u64 = 1;
/// Above this, a verdict is wrong too often to be called one.
const MAX_ALPHA: f64 = 0.1;
/// Without it there are gains and harms, but no `no_meaningful_effect`.
pub const MARGIN_KEY: &str = "analysis_plan.smallest_meaningful_effect";

// What a key blocks when it is `unknown`.
const NO_CLAIMS: &[ClaimName] = &[];
const ABILITY: &[ClaimName] = &[ImprovementAbility];
const REPLAY: &[ClaimName] = &[ScientificReplay];
/// The claims that rest on comparing scores.
pub const COMPARISONS: &[ClaimName] =
    &[ScientificProgress, ImprovementAbility, OverallEffect, Transfer, RevisionEffect, ExternalTuning];
/// The claims that need families which nobody has seen.
pub const UNSEEN: &[ClaimName] = &[ImprovementAbility, OverallEffect, Transfer, ExternalTuning];
