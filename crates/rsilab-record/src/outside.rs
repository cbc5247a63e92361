//! What a plan says of code that is not Starlark, of evaluators, and of language models.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Case;

/// Present when anything runs in the operating system's sandbox.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Outside {
    /// The interpreter's version and its packages, which the runner fills in at lock.
    pub python: String,
    pub packages: Vec<String>,
    /// For a part that is neither Starlark nor Python.
    pub program: Option<Launch>,
    pub improver: Option<Launch>,
}

/// Shell commands, run in a folder that holds the part's files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Launch {
    /// Once for each version of the files; what it leaves in the folder is there for `run`.
    pub build: Option<String>,
    pub run: String,
}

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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Models {
    /// At least one. A call that names none draws one by weight.
    pub choices: Vec<Model>,
    /// A program's calls on one case are refused once they have used this many.
    pub tokens_per_case: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    pub name: String,
    pub weight: f64,
    pub api: Api,
    /// Sent as they are, such as `temperature`. Nothing else is added.
    pub parameters: BTreeMap<String, Value>,
    /// For a million tokens, in the user's currency.
    pub input_price: Option<f64>,
    pub output_price: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Api {
    Openai,
    Anthropic,
}

/// How this machine reaches what a plan needs. It is no evidence: it changes no result, and enters no bundle.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Access {
    /// An interpreter or a virtual environment; `None` means `python3` on the path.
    pub python: Option<std::path::PathBuf>,
    /// The adapter that runs terminal tasks; `None` means the bundled environment.
    pub environment: Option<std::path::PathBuf>,
    /// One for each of the plan's models, in their order.
    pub endpoints: Vec<Endpoint>,
    /// How many calls may wait at once.
    pub concurrency: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub key_permissions: Vec<KeyPermission>,
    /// The addresses came from the command line, and outrank the scenario's from then on.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_given_address: bool,
}

/// The user's word, given on the command line, that the key in a variable may go to an address.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KeyPermission {
    pub variable: String,
    pub url: String,
    /// The variable that the models there name, and for which this one stands in.
    pub named: String,
}

impl Endpoint {
    /// Every default but the address.
    pub fn usual(api: Api) -> Self {
        let key_variable = if api == Api::Anthropic { "ANTHROPIC_API_KEY" } else { "OPENAI_API_KEY" }.to_owned();
        Self { url: String::new(), key_variable, timeout_seconds: 600.0, retries: 3 }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Endpoint {
    /// Up to and with the version, as in `http://127.0.0.1:8080/v1`.
    pub url: String,
    /// The environment variable that holds the key; never the key.
    pub key_variable: String,
    pub timeout_seconds: f64,
    pub retries: u32,
}
