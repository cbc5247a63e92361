//! The language models that a plan allows.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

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
