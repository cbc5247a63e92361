//! `source_manifest.pool`.

use rsilab_input::table::TableSource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A table of recorded experiments.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PoolSource {
    #[serde(flatten)]
    pub table: TableSource,
    /// true if a row is a group and a column a candidate.
    pub wide: bool,
    /// The columns that name one optimisation problem.
    pub group: Vec<String>,
    /// The column that ties related groups together. Without it, each group is a family.
    pub family: Option<String>,
    /// The columns that describe one choice within a group.
    pub candidate: Vec<String>,
    /// The column of recorded outcomes.
    pub outcome: Option<String>,
    /// Columns that describe a group, and that a program may see.
    pub features: Vec<String>,
}
