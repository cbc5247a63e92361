//! `source_manifest`: where the truth comes from.

use std::collections::BTreeMap;

use rsilab_input::table::Decimal;
use rsilab_input::{bounds, key};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FreeForm, NO_CLAIMS, UNSEEN};

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Manifest {
    /// A table of recorded experiments.
    pub pool: Option<PoolSource>,
    /// Low-autocorrelation binary sequences, whose energy the judge computes.
    pub labs: Option<LabsSource>,
    /// Questions with known answers.
    pub answers: Option<AnswersSource>,
    /// Cases that your own evaluator scores, each with one of run, openevolve, shinka and terminal.
    pub command: Option<Vec<CommandSource>>,
    /// Lists of families that count as one, under the first name in each list.
    pub same_family: Vec<Vec<String>>,
    /// Pairs [derived, source] of groups or families. A chain across the split is a leak.
    #[schemars(transform = key::or_unknown(UNSEEN))]
    pub derivations: Vec<Vec<String>>,
    /// Measured, computed or simulated, and how.
    #[schemars(transform = key::prose, transform = key::or_unknown(NO_CLAIMS))]
    pub origin: Option<String>,
    /// Who made the data, and what to cite.
    #[schemars(transform = key::prose, transform = key::or_unknown(NO_CLAIMS))]
    pub credit: Option<String>,
    /// The licence or terms of use.
    #[schemars(transform = key::prose, transform = key::or_unknown(NO_CLAIMS))]
    pub rights: Option<String>,
    /// Censoring, known errors and other things that a reader should know.
    #[schemars(transform = key::prose, transform = key::or_unknown(NO_CLAIMS))]
    pub limitations: Vec<String>,
    /// true makes a bundle withhold the outcomes.
    pub restricted: bool,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PoolSource {
    /// The data, relative to this file.
    #[schemars(transform = key::required)]
    pub file: String,
    /// The sheet of a workbook that has several.
    pub sheet: Option<String>,
    /// The row that names the columns; 0 if none does.
    #[schemars(range(max = 1000), transform = key::or_auto)]
    pub header_row: Option<u32>,
    /// The decimal mark: point or comma.
    #[schemars(transform = key::or_auto)]
    pub decimal: Option<Decimal>,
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

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct LabsSource {
    /// Each length is a group and a family, named like N023.
    #[schemars(inner(range(min = bounds::SHORTEST_LABS, max = bounds::LONGEST_LABS)))]
    pub lengths: Vec<u32>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct AnswersSource {
    /// The data, relative to this file.
    pub file: String,
    /// The sheet of a workbook that has several.
    pub sheet: Option<String>,
    /// The row that names the columns; 0 if none does.
    #[schemars(range(max = 1000), transform = key::or_auto)]
    pub header_row: Option<u32>,
    /// The decimal mark: point or comma.
    #[schemars(transform = key::or_auto)]
    pub decimal: Option<Decimal>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CommandSource {
    /// The case's name.
    #[schemars(transform = key::required)]
    pub id: String,
    /// Ties related cases together. Without it, the case is its own family.
    pub family: Option<String>,
    /// What the program may see of the case.
    pub features: FreeForm,
    /// The folder that the files are relative to, if it is not the scenario's.
    pub folder: Option<String>,
    /// The evaluator and its data, as files or folders. No program or improver sees them.
    #[schemars(transform = key::required)]
    pub files: Vec<String>,
    /// A shell command that reads {case, answer} and prints {score, feedback}, as JSON.
    pub run: Option<String>,
    /// An evaluator written for OpenEvolve.
    pub openevolve: Option<EvaluatorSource>,
    /// An evaluator written for ShinkaEvolve.
    pub shinka: Option<EvaluatorSource>,
    /// A terminal task: workspace/ is what the actor starts with, and tests/test.sh writes the reward.
    pub terminal: Option<TerminalSource>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TerminalSource {
    /// In a development family: a target is rehearsed, check tests rules, and changed is out of every improver's reach.
    pub role: TerminalRole,
    /// Where the workspace lies and commands run.
    pub workdir: Option<String>,
    /// How long the tests may take.
    #[schemars(transform = key::seconds)]
    pub test_seconds: Option<f64>,
    /// Environment variables, as text.
    pub variables: BTreeMap<String, String>,
    /// For an adapter.
    pub image: Option<String>,
    /// true refuses to run without --environment.
    pub needs_adapter: bool,
}

/// What a terminal task is for, if its family is a development family.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TerminalRole {
    #[default]
    Target,
    Check,
    Changed,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct EvaluatorSource {
    /// The evaluator, among the files.
    #[schemars(transform = key::required)]
    pub script: String,
    /// The candidate, among the program's files.
    #[schemars(transform = key::required)]
    pub program: String,
    /// true runs the candidate where it can read the evaluator, and forfeits assessment_integrity.
    pub together: bool,
    /// What each stage must score for the next to run. Without it there is no cascade.
    pub cascade_thresholds: Option<Vec<f64>>,
    /// Metrics left out of the mean that stands in for a missing combined_score.
    pub feature_dimensions: Option<Vec<String>>,
    /// Passed to the evaluator.
    pub arguments: FreeForm,
    /// true shows the improver the evaluator's artifacts or text_feedback.
    pub text_feedback: bool,
}
