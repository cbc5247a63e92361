//! The most that a plan can spend on language models, for saying before it runs.

use rsilab_record::Plan;

use crate::count;

pub fn most_cost(plan: &Plan) -> Option<String> {
    let models = plan.models.as_ref()?;
    let prices = models
        .choices
        .iter()
        .map(|model| model.input_price.zip(model.output_price).map(|(input, output)| input.max(output)));
    let price = prices.collect::<Option<Vec<f64>>>().and_then(|prices| prices.into_iter().reduce(f64::max));
    let amount = |tokens: f64| {
        let money = price.map_or(String::new(), |price| format!(" (costing {:.2})", tokens * price / 1e6));
        format!("{} tokens{money}", count(tokens as u64))
    };
    let (lineages, tests) = (plan.development_chains().len() as f64, plan.ability_chains().len() as f64);
    let mut text = format!("The lineages can use at most {}", amount(lineages * plan.budget.tokens as f64));
    if let Some(ability) = plan.ability.as_ref().filter(|_| tests > 0.0) {
        text += &format!(", and the ability test in `assess` {}", amount(tests * ability.budget.tokens as f64));
    }
    text += "; each may pass its cap by one call.";
    if models.tokens_per_case > 0 {
        let (development, held_out) = (plan.development.cases.len() as f64, plan.held_out.cases.len() as f64);
        let scorings = f64::from(plan.checkpoints);
        let runs = ((lineages + f64::from(plan.lineages) + 1.0) * (scorings * development + held_out)
            + tests * held_out / plan.ability.as_ref().map_or(1, |ability| ability.workspaces.len().max(1)) as f64)
            * f64::from(plan.analysis.repeats);
        text += &format!(
            " If the program itself calls a model, scoring it can add {}.",
            amount(runs * models.tokens_per_case as f64)
        );
    }
    Some(text)
}
