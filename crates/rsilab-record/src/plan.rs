//! The locked plan: everything that decides a study's results and verdicts, and nothing else.
//!
//! Invariant: labels (the scenario's name, file names, credits) live in [`crate::Provenance`], so that renaming a
//! folder or re-saving a table gives the same plan, the same lineages and the same hashes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Arm, ClaimName, ContentId, Cost};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    pub version: u32,
    pub task: Task,
    /// At most [`Cost::MAX`].
    pub seed: u64,
    /// Distinct, in the order of [`Arm::ALL`].
    pub arms: Vec<Arm>,
    pub lineages: u32,
    /// The caps of each lineage, in every arm.
    pub budget: Cost,
    pub limits: Limits,
    pub start: Start,
    pub outside: Option<crate::Outside>,
    pub models: Option<crate::Models>,
    pub tuning: Tuning,
    pub development: Partition,
    #[serde(rename = "final")]
    pub held_out: Partition,
    pub ability: Option<AbilityPlan>,
    /// Present when the cases are terminal tasks.
    pub practice: Option<Practice>,
    pub analysis: Analysis,
    /// Pairs of groups of which the scenario declares that one derives from the other.
    pub derivations: Vec<(String, String)>,
    /// What the scenario declares that its authors already knew of the final families.
    pub prior_exposure: Vec<String>,
    pub unknowns: Vec<Unknown>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Task {
    pub judge: JudgeKind,
    pub description: String,
    pub outcome: String,
    pub unit: Option<String>,
    pub direction: Direction,
    /// What a failed case scores, in the outcome's unit.
    pub failure_score: f64,
    /// Some evaluator runs its candidate in its own sandbox, which forfeits `assessment_integrity`.
    pub together: bool,
    /// Options for the improver, which it reads as `ctx.task["settings"]`.
    pub settings: BTreeMap<String, serde_json::Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JudgeKind {
    Pool,
    Labs,
    Answers,
    Command,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Maximize,
    Minimize,
}

impl Direction {
    /// Turns an outcome into a score for which higher is better, and back.
    pub fn signed(self, outcome: f64) -> f64 {
        match self {
            Self::Maximize => outcome,
            Self::Minimize => 0.0 - outcome,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    pub queries_per_case: u64,
    pub steps_per_case: u64,
    /// The improver's own steps, apart from those of the programs that it tests.
    pub steps_per_attempt: u64,
    pub history_bytes: u64,
    /// CPU seconds; in the sandbox, with the time that a run idles. A safety net for work that steps do not count;
    /// `ctx` does not show it.
    pub seconds_per_case: f64,
    pub seconds_per_attempt: f64,
    /// For all the processes of one run of P or I.
    pub memory_megabytes: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Start {
    /// An artifact of [`crate::Files`].
    pub program: ContentId,
    pub improver: ContentId,
    /// An artifact holding a JSON array of entries.
    pub history: ContentId,
    /// Paths that no edit may change or remove.
    pub pinned: Vec<String>,
    /// Paths that belong to both P and I.
    pub shared: Vec<String>,
}

/// The `external-tuning` arm: the fixed optimiser takes one attempt in `every`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tuning {
    pub optimizer: ContentId,
    pub every: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Partition {
    /// An artifact of [`crate::Dataset`].
    #[serde(rename = "material")]
    pub dataset: ContentId,
    /// Case id to family. The material lists its cases in this order.
    pub cases: BTreeMap<String, String>,
}

impl Partition {
    pub fn families(&self) -> std::collections::BTreeSet<&str> {
        self.cases.values().map(String::as_str).collect()
    }

    /// Averages scores, given in the order of the cases, into one for each family, in the order of their names.
    pub fn family_means(&self, scores: &[f64]) -> Vec<f64> {
        let mut totals = BTreeMap::<&str, (f64, f64)>::new();
        for (family, score) in self.cases.values().zip(scores) {
            let (sum, count) = totals.entry(family).or_default();
            (*sum, *count) = (*sum + score, *count + 1.0);
        }
        totals.into_values().map(|(sum, count)| sum / count).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AbilityPlan {
    /// For each improver in each workspace.
    pub budget: Cost,
    pub workspaces: Vec<AbilitySplit>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Practice {
    /// Development cases that are rehearsed.
    pub targets: Vec<String>,
    /// Development cases that only the runner scores: changed instances, which no improver can reach.
    pub reserved: Vec<String>,
    /// Some task needs an image, which only an environment of the user's own can give it.
    pub needs_adapter: bool,
}

impl Plan {
    pub fn is_reserved(&self, case: &String) -> bool {
        self.practice.as_ref().is_some_and(|practice| practice.reserved.binary_search(case).is_ok())
    }
}

/// Final cases by id. No family is in two workspaces, or on both sides of one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AbilitySplit {
    pub query: Vec<String>,
    pub audit: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Analysis {
    /// The smallest meaningful effect, in the outcome's unit; `None` if it is declared unknown.
    pub margin: Option<f64>,
    pub alpha: f64,
    /// How many seeds the runner's own scoring averages for each case.
    pub repeats: u32,
    /// How far a replayed score may lie from the recorded one; `None` if it is declared unknown.
    pub replay_tolerance: Option<f64>,
}

/// A field declared `unknown`, which keeps some claims from being supported.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Unknown {
    pub field: String,
    pub blocks: Vec<ClaimName>,
}

/// Related material on both sides of the split. It never holds an outcome.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Leak {
    pub development: String,
    #[serde(rename = "final")]
    pub held_out: String,
    pub cause: String,
}
