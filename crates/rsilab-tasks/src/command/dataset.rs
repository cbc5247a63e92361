//! The stored form of the cases, each with its own evaluator.

use std::collections::BTreeMap;

use rsilab_record::{Case, Tree};
use rsilab_sandbox::workspace::Terminal;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// In the order of their ids.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Commands(pub Vec<CommandCase>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CommandCase {
    pub case: Case,
    /// The evaluator and its data, by relative path. No program or improver sees them.
    pub files: Tree,
    pub driver: Driver,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Driver {
    /// A shell command that reads `{"case", "answer"}` and prints `{"score", "feedback"}`.
    Command(String),
    Openevolve(Evaluator),
    Shinka(Evaluator),
    /// Of the case's files, `workspace/` is what the program starts with, `tests/` grades what it leaves, and
    /// `environment/` is for an adapter to build from.
    Terminal(Terminal),
}

/// Another tool's evaluator, which loads the candidate itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Evaluator {
    /// Its path among the case's files.
    pub script: String,
    /// The path of the candidate among the program's files.
    pub program: String,
    /// Hands it the real file and not a stand-in, so that the candidate runs where it can read the evaluator.
    pub together: bool,
    /// OpenEvolve: `None` if the cascade is off.
    pub cascade_thresholds: Option<Vec<f64>>,
    /// OpenEvolve: metrics that are left out of the fallback mean.
    pub feature_dimensions: Vec<String>,
    /// OpenEvolve's `evaluator_args`, or ShinkaEvolve's `extra_cmd_args`.
    pub arguments: BTreeMap<String, Value>,
    /// Whether the improver sees OpenEvolve's artifacts, or ShinkaEvolve's `text_feedback`.
    pub text_feedback: bool,
}

impl Commands {
    /// The cases that another tool's evaluator scores.
    pub fn evaluators(&self) -> impl Iterator<Item = (&Case, &Evaluator)> {
        self.0.iter().filter_map(|task| Some((&task.case, task.driver.evaluator()?)))
    }

    pub fn is_unisolated(&self) -> bool {
        self.evaluators().any(|(_, evaluator)| evaluator.together)
    }
}

impl Driver {
    pub fn evaluator(&self) -> Option<&Evaluator> {
        match self {
            Self::Command(_) | Self::Terminal(_) => None,
            Self::Openevolve(evaluator) | Self::Shinka(evaluator) => Some(evaluator),
        }
    }
}
