//! The cases of the command judge, each with its own evaluator.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Case, File, Tree};

/// One case of the command judge, with its own evaluator.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CommandCase {
    pub case: Case,
    /// The evaluator and its data, by relative path. No program or improver sees them.
    pub files: BTreeMap<String, Content>,
    pub driver: Driver,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Content {
    Text(String),
    Bytes(#[serde(with = "hex::serde")] Vec<u8>),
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Terminal {
    pub workdir: String,
    pub test_seconds: f64,
    pub variables: BTreeMap<String, String>,
    pub image: Option<String>,
}

impl Default for Terminal {
    fn default() -> Self {
        Self { workdir: "/app".to_owned(), test_seconds: 600.0, variables: BTreeMap::new(), image: None }
    }
}

impl CommandCase {
    pub fn tree(&self) -> Tree {
        self.files.iter().map(|(path, content)| (path.clone(), File::new(content.bytes()))).collect()
    }
}

impl Content {
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::Bytes(bytes) => bytes,
        }
    }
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

impl Driver {
    pub fn evaluator(&self) -> Option<&Evaluator> {
        match self {
            Self::Command(_) | Self::Terminal(_) => None,
            Self::Openevolve(evaluator) | Self::Shinka(evaluator) => Some(evaluator),
        }
    }
}
