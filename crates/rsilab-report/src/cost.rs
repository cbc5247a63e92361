//! What is said of a plan's costs before it runs.

use rsilab_record::{ArmRole, Cost, Models, Plan, Resource};

use crate::text::{count, money};

pub fn max_cost(plan: &Plan) -> Option<String> {
    let models = plan.models.as_ref()?;
    let price = highest_price(models);
    let amount = |tokens: f64| {
        let money = price.map_or(String::new(), |price| format!(" (costing {:.2})", tokens * price / 1e6));
        format!("{} tokens{money}", count(tokens as u64))
    };
    let most = |budget: &Cost, chains: f64| match (budget.money, budget.tokens) {
        (0, Cost::MAX) => "tokens without a cap".to_owned(),
        (0, tokens) => format!("at most {}", amount(chains * tokens as f64)),
        _ => format!("at most {} in money", money(chains * budget.in_currency())),
    };
    let lineages = plan.development_chains().len() as f64;
    let searching = plan.searching_lineages() as f64;
    // A gain adds a third side.
    let tests = 1.5 * plan.ability_chains().len() as f64;
    let mut text = format!("The lineages can use {}", most(&plan.budget, searching));
    if let Some(ability) = plan.ability.as_ref().filter(|_| tests > 0.0) {
        text += &format!(", and the ability test in `assess` {}", most(&ability.budget, tests));
    }
    text += "; each may pass its cap by its calls in flight.";
    if searching == 0.0 {
        text = "No system searches.".to_owned();
    }
    let retuned = if plan.has_role(ArmRole::Recursive) { f64::from(plan.lineages) } else { 0.0 };
    if retuned > 0.0 {
        let tokens = most(&plan.budget, retuned);
        text += &format!(" If recursion gains, `assess` can use {tokens} more to test its logic.");
    }
    if models.tokens_per_case > 0 {
        let tokens = plan.scoring_runs(lineages + retuned, tests) * models.tokens_per_case as f64;
        text += &format!(" If the program itself calls a model, scoring it can add {}.", amount(tokens));
    }
    Some(text)
}

/// For systems with a model, whose queries have no cap and so will seldom match.
pub fn matching_notice(plan: &Plan) -> Option<&'static str> {
    let searching = plan.compared.iter().filter(|name| plan.searches(**name));
    (searching.count() > 1 && plan.models.is_some() && plan.budget.cap(Resource::Queries).is_none()).then_some(
        "A win counts only if the winner spent no more queries than its rival, as well as no more tokens. If your system \
         tests more candidates than a rival does, cap that with --queries; a run with --lineages 1 shows what each spends.",
    )
}

/// For a million tokens. `None` unless every model has both its prices.
fn highest_price(models: &Models) -> Option<f64> {
    let prices = models.choices.iter().map(|model| Some(model.input_price?.max(model.output_price?)));
    prices.collect::<Option<Vec<f64>>>()?.into_iter().reduce(f64::max)
}
