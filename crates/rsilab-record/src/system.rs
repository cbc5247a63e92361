//! The system under study: program, improver and history.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::ContentId;

/// One entry of a history, as the exact JSON text that was remembered.
pub type Entry = Arc<RawValue>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Part {
    Program,
    Improver,
    History,
}

/// One snapshot. `program` and `improver` name artifacts; `history` is the chained id of the entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct System {
    pub program: ContentId,
    pub improver: ContentId,
    pub history: ContentId,
}

impl System {
    /// One id for all three parts.
    pub fn version(&self) -> ContentId {
        self.program.then(self.improver).then(self.history)
    }
}
