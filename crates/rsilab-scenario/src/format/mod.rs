//! The format of `scenario.yaml`.
//!
//! Invariant: [`fields`] is the one description of the format. Validation, the JSON Schema and the comments that
//! `init` writes all come from it, so they cannot disagree.

pub mod conform;
pub mod fields;
mod scenario;
pub mod schema;
pub mod write;

use rsilab_record::ClaimName;
pub use scenario::*;

pub const FILE_NAME: &str = "scenario.yaml";
pub const SCHEMA_NAME: &str = "scenario.schema.json";
pub const VERSION: u64 = 1;

#[derive(Clone, Copy)]
pub struct Field {
    pub key: &'static str,
    pub kind: Kind,
    pub about: &'static str,
    pub required: bool,
    /// Whether the value may be `auto`.
    pub auto: bool,
    /// `Some` if the value may be `unknown`, with the claims that this blocks.
    pub blocks: Option<&'static [ClaimName]>,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Version,
    /// Prose, in which a placeholder is a fault.
    Text,
    /// A name from the data or a path, which may look like anything.
    Name,
    Flag,
    Whole(u64, u64),
    Number(f64, f64),
    Choice(&'static [&'static str]),
    Arm,
    List(&'static Kind),
    Section(&'static [Field]),
    /// A mapping with any keys and values.
    FreeForm,
}

impl Field {
    const fn required(key: &'static str, kind: Kind, about: &'static str) -> Self {
        Self { key, kind, about, required: true, auto: false, blocks: None }
    }

    const fn optional(key: &'static str, kind: Kind, about: &'static str) -> Self {
        Self { required: false, ..Self::required(key, kind, about) }
    }

    const fn or_auto(self) -> Self {
        Self { auto: true, ..self }
    }

    const fn or_unknown(self, blocks: &'static [ClaimName]) -> Self {
        Self { blocks: Some(blocks), ..self }
    }
}
