//! What a study will cost, judged from its own first attempts. No call is made for it.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use rsilab_model::Totals;
use rsilab_record::{Chain, Cost, Plan, Resource};

/// It waits for this many attempts, or for a fifth of the work.
const ATTEMPTS: u64 = 12;
const EARLY_SHARE: f64 = 0.2;
/// A budget that pays for this share of the attempts is not worth a warning.
const ENOUGH: f64 = 0.8;

pub struct Forecaster<'a> {
    plan: &'a Plan,
    /// What the starting program uses on a case.
    tokens_per_run: f64,
    began: (Instant, Totals),
    /// By lineage, what it has spent. `None` once the forecast is made.
    spent: Mutex<Option<HashMap<Chain, Cost>>>,
}

impl<'a> Forecaster<'a> {
    pub fn new(plan: &'a Plan, tokens_per_run: f64, totals: Totals) -> Self {
        Self { plan, tokens_per_run, began: (Instant::now(), totals), spent: Mutex::new(Some(HashMap::new())) }
    }

    /// Gives the forecast once, as soon as enough is known.
    pub fn observe(&self, chain: Chain, spent: Cost, totals: impl FnOnce() -> Totals) -> Option<String> {
        let mut guard = self.spent.lock().unwrap_or_else(PoisonError::into_inner);
        let lineages = guard.as_mut()?;
        lineages.insert(chain, spent);
        let so_far: Cost = lineages.values().copied().sum();
        let done: f64 = lineages.values().map(|spent| spent.share_of(&self.plan.budget)).sum();
        let totals = totals();
        let is_early = so_far.attempts < ATTEMPTS && done < EARLY_SHARE * self.plan.searching_lineages() as f64;
        if is_early || so_far.tokens == 0 || totals.tokens == self.began.1.tokens {
            return None;
        }
        *guard = None;
        Some(self.in_words(so_far, done, totals))
    }

    /// `done` is how many whole lineages `so_far` amounts to.
    fn in_words(&self, so_far: Cost, done: f64, totals: Totals) -> String {
        let plan = self.plan;
        let searching = so_far.tokens as f64 / done * self.plan.searching_lineages() as f64;
        let audit = self.audit_tokens(so_far.tokens as f64 / so_far.attempts as f64);
        let tokens = searching + audit;
        let share_of = |total: f64| total * tokens / totals.tokens as f64;
        let money = (totals.money > 0.0).then(|| format!(", costing {}", rounded(share_of(totals.money))));
        let seconds = self.began.0.elapsed().as_secs_f64() * tokens / (totals.tokens - self.began.1.tokens) as f64;
        let time = if seconds < 120.0 {
            format!("{} seconds", rounded(seconds.ceil().max(2.0)).trim_end_matches(".0"))
        } else {
            format!("{} minutes", rounded(seconds / 60.0))
        };
        let mut text = format!(
            "Forecast, from the first {} calls: about {} calls and {} tokens{}, in {time}.",
            totals.calls,
            rounded(share_of(totals.calls as f64)),
            rounded(tokens),
            money.unwrap_or_default(),
        );
        if audit > 0.0 {
            text += &format!(" Of those tokens, {} are for the runner's own scoring and for `assess`.", rounded(audit));
        }
        let paid_for = so_far.attempts as f64 / done;
        let share = |resource: &Resource| so_far.get(*resource) as f64 / plan.budget.get(*resource).max(1) as f64;
        if plan.budget.cap(Resource::Attempts).is_some()
            && paid_for < ENOUGH * plan.budget.attempts as f64
            && let Some(first_spent) = Resource::ALL.into_iter().max_by(|a, b| share(a).total_cmp(&share(b)))
        {
            let planned = plan.budget.attempts;
            text +=
                &format!(" The budget of {first_spent} pays for only about {paid_for:.0} of the {planned} attempts.");
        }
        text
    }

    fn audit_tokens(&self, tokens_per_attempt: f64) -> f64 {
        let plan = self.plan;
        let tests = plan.ability_chains().len() as f64;
        let of_test = |budget: &Cost| (budget.tokens as f64).min(tokens_per_attempt * budget.attempts as f64);
        let testing = plan.ability.as_ref().map_or(0.0, |ability| tests * of_test(&ability.budget));
        testing + self.tokens_per_run * plan.scoring_runs(plan.development_chains().len() as f64, tests)
    }
}

/// To two digits.
fn rounded(value: f64) -> String {
    if value <= 0.0 {
        return "0".to_owned();
    }
    let places = 1 - value.log10().floor() as i32;
    let scale = 10f64.powi(places);
    format!("{:.*}", places.max(0) as usize, (value * scale).round() / scale)
}
