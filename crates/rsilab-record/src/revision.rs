//! What is recorded about a change to the improver.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{ContentId, Files};

/// Line numbers, from 1, by path. A statement is named by its first line.
pub type Lines = BTreeMap<String, BTreeSet<u32>>;

/// How far two improvers differ as text, before anything runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// Equal once comments, layout, names, docstrings and dead code are gone.
    Cosmetic,
    Constants,
    /// Strings or data files.
    Text,
    Logic,
    /// No front end could read the two.
    Unknown,
}

/// How many more calls with a discarded result the new improver has than the old. They shift its requests and its
/// random numbers without changing any decision, so a probe must not take that for a difference.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Discarded {
    pub requests: i32,
    pub draws: i32,
}

/// What a language's front end finds between an improver and its successor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Comparison {
    pub change: Change,
    /// Statements of the new improver whose logic is new or changed.
    pub changed: Lines,
    /// Statements of the old improver whose logic is gone, by their lines in `control`.
    pub deleted: Lines,
    /// Files that are new or changed, and that nothing loads.
    pub unloaded: Vec<String>,
    pub discarded: Discarded,
    /// The old improver with the new one's lesser changes: a test against it tests `change` alone.
    pub control: Files,
}

/// A person's signed judgement of one generation, which outranks what the comparison and the probes found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Review {
    pub old: ContentId,
    pub new: ContentId,
    pub verdict: Verdict,
    pub reason: String,
    pub reviewer: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Real,
    Inert,
}
