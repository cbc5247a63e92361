//! Calls, tokens and money for one language model.

use rsilab_record::{Model, Plan, Usage};
use serde::Serialize;

#[derive(Clone, Debug, Default, Serialize)]
pub struct ModelUse {
    pub calls: u64,
    /// Calls for which the server gave no counts.
    pub estimated_calls: u64,
    pub input_tokens: u64,
    /// Those of the input that the server read from its cache.
    pub cached_tokens: u64,
    pub output_tokens: u64,
    /// `None` if the scenario gives no prices.
    pub money: Option<f64>,
}

impl ModelUse {
    pub(crate) fn add(&mut self, usage: &Usage, plan: &Plan) {
        self.calls += 1;
        self.estimated_calls += u64::from(usage.estimated);
        self.input_tokens = self.input_tokens.saturating_add(usage.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(usage.output_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(usage.cached_tokens);
        let Self { input_tokens, cached_tokens, output_tokens, .. } = *self;
        self.money = plan.money(&Usage { input_tokens, cached_tokens, output_tokens, ..usage.clone() });
    }

    pub(crate) fn uncached_money(&self, model: &str, plan: &Plan) -> Option<f64> {
        let Self { input_tokens, output_tokens, .. } = *self;
        plan.money(&Usage { model: model.to_owned(), input_tokens, output_tokens, ..Usage::default() })
    }

    pub(crate) fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

/// Whether the study has models, and prices for all of them.
pub fn has_prices(plan: &Plan) -> bool {
    let is_priced = |model: &Model| model.input_price.and(model.output_price).is_some();
    plan.models.as_ref().is_some_and(|models| models.choices.iter().all(is_priced))
}
