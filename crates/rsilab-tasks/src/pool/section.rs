//! `source_manifest.pool`.

use std::collections::BTreeMap;

use rsilab_input::key;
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
    #[serde(flatten)]
    pub cleaning: Cleaning,
    /// Outcomes beyond a limit of detection, each with the number that it counts as, such as {"<1": 0}.
    pub censored: BTreeMap<String, f64>,
}

/// What settles a table that can be read in more than one way.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Cleaning {
    /// Further texts that stand for a missing outcome.
    pub missing: Vec<String>,
    /// The first row of data, under a header of several rows.
    #[schemars(range(min = 1, max = 1000), transform = key::or_auto)]
    pub data_row: Option<u32>,
    /// Columns in which an empty cell repeats the one above.
    pub fill_down: Vec<String>,
    /// Rows and columns to leave out, by label.
    pub drop: Vec<String>,
    /// Rows and columns that are data, though they look like totals, row numbers or gaps.
    pub keep: Vec<String>,
}
