//! The system under study: program, improver and history.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{Artifact, ContentId};

/// A program or an improver: text by relative path.
pub type Files = BTreeMap<String, String>;

/// Files with the id of their artifact.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Code {
    pub id: ContentId,
    pub files: Arc<Files>,
}

impl Code {
    pub fn new(files: Files) -> serde_json::Result<Self> {
        Ok(Self { id: Artifact::json(&files)?.id, files: Arc::new(files) })
    }
}

/// What a program puts to its judge, as a query or as its recommendation.
#[derive(Clone, Debug, PartialEq)]
pub enum Choice {
    Integer(i64),
    Number(f64),
    /// Each is 1 or -1.
    Signs(Vec<i8>),
    Text(String),
}

/// One entry of a history, as the exact JSON text that was remembered.
pub type Entry = Arc<RawValue>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Program,
    Improver,
    History,
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Program => "program",
            Self::Improver => "improver",
            Self::History => "history",
        })
    }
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
    /// The contract's `system_version`.
    pub fn version(&self) -> ContentId {
        self.program.then(self.improver).then(self.history)
    }
}
