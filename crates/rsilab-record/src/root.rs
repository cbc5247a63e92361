//! The root: one signed value that commits to a whole study.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{Chain, ContentId, Head};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Root {
    /// Always [`Root::FORMAT`], so that a signature over something else cannot pass for a root.
    pub format: String,
    pub version: u32,
    pub plan: ContentId,
    pub chains: BTreeMap<Chain, Head>,
    /// The hash of the side log's lines, each with its line feed.
    pub side_log: ContentId,
    /// How many artifacts come with the root. Events name each of them, so none can be swapped or added.
    pub artifacts: u64,
    /// Artifacts that hold restricted outcomes and were left out.
    pub withheld: BTreeSet<ContentId>,
    /// Format 1 lacks this key, and a signature covers only the keys that are there.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub scores_withheld: bool,
}

impl Root {
    pub const FORMAT: &str = "rsilab-root";
    /// What format 1 gave as the version of a bundle that withholds its scores.
    const WITHHELD_FORMAT_1: u32 = 2;

    /// Such a bundle has redacted events, and no artifact but its plan. Its root lists only the two tables of outcomes.
    pub fn withholds_scores(&self) -> bool {
        (self.scores_withheld || self.version == Self::WITHHELD_FORMAT_1) && !self.withheld.is_empty()
    }
}
