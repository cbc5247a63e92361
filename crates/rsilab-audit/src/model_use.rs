//! Calls, tokens and money for one language model.

use rsilab_record::{Plan, Usage};
use serde::Serialize;

/// One model's use over a whole study, the audit's calls included.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ModelUse {
    pub calls: u64,
    /// Calls for which the server gave no counts.
    pub estimated_calls: u64,
    pub input_tokens: u64,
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
        let model = plan.models.iter().flat_map(|models| &models.choices).find(|model| model.name == usage.model);
        let prices = model.and_then(|model| model.input_price.zip(model.output_price));
        self.money =
            prices.map(|(input, output)| (input * self.input_tokens as f64 + output * self.output_tokens as f64) / 1e6);
    }
}
