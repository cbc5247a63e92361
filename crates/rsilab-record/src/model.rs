//! The language models that a plan allows.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Usage;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Models {
    /// At least one. A call that names none draws one by weight.
    pub choices: Vec<Model>,
    /// A program's calls on one case are refused once they have used this many.
    pub tokens_per_case: u64,
    /// Fields of a request that the endpoint passes on, beside those that it knows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allowed_fields: Vec<String>,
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
    /// `None` if it is the input's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cached_input_price: Option<f64>,
}

/// Whether the name is that of one of OpenAI's reasoning models, with or without a router's prefix. They refuse
/// `temperature`, `top_p` and `max_tokens`.
pub fn is_reasoning_model(name: &str) -> bool {
    let name = name.rsplit('/').next().unwrap_or(name).to_lowercase();
    let is_of = |series: &&str| name.strip_prefix(series).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric));
    ["o1", "o3", "o4", "gpt-5"].iter().any(is_of)
}

impl Model {
    /// `None` without both prices.
    pub fn money(&self, usage: &Usage) -> Option<f64> {
        let (input, output) = self.input_price.zip(self.output_price)?;
        let fresh = usage.input_tokens.saturating_sub(usage.cached_tokens) as f64;
        let cached = self.cached_input_price.unwrap_or(input) * usage.cached_tokens as f64;
        Some((input * fresh + cached + output * usage.output_tokens as f64) / 1e6)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Api {
    Openai,
    Anthropic,
    /// OpenAI's Responses.
    Responses,
}
