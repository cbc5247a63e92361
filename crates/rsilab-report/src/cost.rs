//! The most that a plan can spend on language models, for saying before it runs.

use rsilab_record::{ArmRole, Models, Plan};

use crate::count;

pub fn max_cost(plan: &Plan) -> Option<String> {
    let models = plan.models.as_ref()?;
    let price = highest_price(models);
    let amount = |tokens: f64| {
        let money = price.map_or(String::new(), |price| format!(" (costing {:.2})", tokens * price / 1e6));
        format!("{} tokens{money}", count(tokens as u64))
    };
    let lineages = plan.development_chains().len() as f64;
    // A gain adds a third side.
    let tests = 1.5 * plan.ability_chains().len() as f64;
    let mut text = format!("The lineages can use at most {}", amount(lineages * plan.budget.tokens as f64));
    if let Some(ability) = plan.ability.as_ref().filter(|_| tests > 0.0) {
        text += &format!(", and the ability test in `assess` {}", amount(tests * ability.budget.tokens as f64));
    }
    text += "; each may pass its cap by one call.";
    let retuned = if plan.has_role(ArmRole::Recursive) { f64::from(plan.lineages) } else { 0.0 };
    if retuned > 0.0 {
        let tokens = amount(retuned * plan.budget.tokens as f64);
        text += &format!(" If recursion gains, `assess` can use {tokens} more to test its logic.");
    }
    if models.tokens_per_case > 0 {
        let tokens = scoring_runs(plan, lineages + retuned, tests) * models.tokens_per_case as f64;
        text += &format!(" If the program itself calls a model, scoring it can add {}.", amount(tokens));
    }
    Some(text)
}

/// For a million tokens. `None` unless every model has both its prices.
fn highest_price(models: &Models) -> Option<f64> {
    let prices = models.choices.iter().map(|model| Some(model.input_price?.max(model.output_price?)));
    prices.collect::<Option<Vec<f64>>>()?.into_iter().reduce(f64::max)
}

/// An upper bound on how often the runner itself runs a program on a case.
fn scoring_runs(plan: &Plan, lineages: f64, tests: f64) -> f64 {
    let development = plan.development.cases.len() as f64;
    let held_out = plan.held_out.cases.len() as f64;
    // The starting program is scored with each lineage's seeds, and once more to see that it repeats.
    let programs = lineages + f64::from(plan.lineages) + 1.0;
    let for_each_program = f64::from(plan.checkpoints) * development + held_out;
    let workspaces = plan.ability.as_ref().map_or(1, |ability| ability.workspaces.len().max(1)) as f64;
    (programs * for_each_program + tests * held_out / workspaces) * f64::from(plan.analysis.repeats)
}
