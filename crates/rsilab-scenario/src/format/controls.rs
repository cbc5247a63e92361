//! `controls_and_total_resources`: the arms, their budget and the language models.

use rsilab_input::{bounds, key};
use rsilab_record::{Api, Endpoint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ArmItem, FreeForm};
use crate::defaults;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Controls {
    /// Out of recursive, frozen, memory, fixed-search, reference, no-install and external-tuning; for terminal tasks
    /// also broad-deep, broad, deep, no-memory and free-form. A system is start, best-of-n, evolve, openevolve, gepa,
    /// shinka, or a folder with a system.yaml.
    pub arms: Option<Vec<ArmItem>>,
    /// A lineage runs until one of these is spent.
    #[serde(default)]
    #[schemars(transform = key::required, transform = key::or_auto)]
    pub budget: Budget,
    /// The language models behind ctx.model. `run` also takes --model and --model-url.
    #[serde(default)]
    pub models: Vec<ModelSource>,
    /// Limits on calls to them.
    pub model_calls: Option<ModelCalls>,
    /// For the external-tuning arm.
    #[serde(default)]
    pub tuning: TuningPlan,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ModelSource {
    /// What the server calls the model.
    #[schemars(transform = key::required)]
    pub name: String,
    /// A call that names no model draws one by weight.
    #[schemars(range(min = f64::MIN_POSITIVE, max = 1e9))]
    pub weight: Option<f64>,
    /// openai, anthropic or responses: how ctx.model speaks to it. Without it, anthropic only at api.anthropic.com.
    #[schemars(with = "Option<String>", extend("enum" = [Api::Openai, Api::Anthropic, Api::Responses]))]
    pub api: Option<Api>,
    /// Up to and with the version, as in http://127.0.0.1:8080/v1. With api alone, the maker's.
    pub url: Option<String>,
    /// The environment variable that holds the key; never the key. Unless it is that provider's own, --key-variable
    /// must allow it.
    pub key_variable: Option<String>,
    /// Sent with each call, as they are.
    pub parameters: FreeForm,
    /// For a million tokens sent.
    #[schemars(range(min = 0.0, max = 1e9))]
    pub input_price: Option<f64>,
    /// For a million tokens received.
    #[schemars(range(min = 0.0, max = 1e9))]
    pub output_price: Option<f64>,
    /// For a million tokens that the server reads from its cache. Without it, input_price.
    #[schemars(range(min = 0.0, max = 1e9))]
    pub cached_input_price: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ModelCalls {
    /// How long one request may take.
    #[schemars(transform = key::seconds)]
    pub timeout_seconds: f64,
    /// How often a failed request is sent again.
    #[schemars(range(max = bounds::RETRIES))]
    pub retries: u32,
    /// How many calls may wait at once.
    #[schemars(range(min = 1, max = 1024))]
    pub concurrency: u32,
    /// What a program may use on one case.
    #[schemars(range(min = 1))]
    pub tokens_per_case: u64,
    /// The most that one lineage may cost. Every model needs its prices.
    #[schemars(range(min = f64::MIN_POSITIVE, max = 1e12))]
    #[serde(rename = "most_cost")]
    pub max_cost: Option<f64>,
}

impl Default for ModelCalls {
    fn default() -> Self {
        let Endpoint { timeout_seconds, retries, .. } = Endpoint::usual(Api::Openai);
        Self {
            timeout_seconds,
            retries,
            concurrency: defaults::MODEL_CONCURRENCY,
            tokens_per_case: defaults::TOKENS_PER_CASE,
            max_cost: None,
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Budget {
    /// Calls of the improver.
    #[schemars(range(min = 1, max = bounds::ATTEMPTS))]
    pub attempts: Option<u64>,
    /// Outcomes revealed. auto grows with the attempts.
    #[schemars(range(min = 1), transform = key::or_auto)]
    pub queries: Option<u64>,
    /// Interpreter steps. auto grows with the attempts.
    #[schemars(range(min = 1), transform = key::or_auto)]
    pub steps: Option<u64>,
    /// Language-model tokens. auto grows with the attempts, and is 0 with no model.
    #[schemars(transform = key::or_auto)]
    pub tokens: Option<u64>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TuningPlan {
    /// The files of the fixed optimiser; none means the starting improver.
    pub optimizer: Vec<String>,
    /// It takes one attempt in this many.
    #[schemars(range(min = 2, max = bounds::ATTEMPTS))]
    pub every: Option<u64>,
}
