//! Whether two sides spent alike. Equal caps and equal attempts are not enough.

use rsilab_record::{Model, Plan, Resource};
use rsilab_stats::t_test_above;

use crate::lineage::Lineage;
use crate::model_use::has_prices;
use crate::sides::Runs;

/// A side that spent this share of what the other did is matched.
const MATCHED_SHARE: f64 = 0.9;
/// Below this share it is not. In between, the gap must be more than chance would leave between the lineages.
const UNMATCHED_SHARE: f64 = 0.8;
const CHANCE: f64 = 0.05;
/// Computing is matched more loosely, since a machine's speed varies and so do the programs under test.
const COMPUTING_SHARE: f64 = 2.0 / 3.0;
/// In one run, a smaller gap is within what starting processes costs.
const NOISE_SECONDS: f64 = 0.5;
/// Two systems differ in the overhead of their frameworks. Up to this much is nothing beside a model's own work.
const OVERHEAD_SECONDS_PER_TOKEN: f64 = 0.001;
/// And one may start a process for each attempt, where the other has its own loop or is in Starlark.
const OVERHEAD_SECONDS_PER_ATTEMPT: f64 = 0.05;
const NOISE_STEPS: f64 = 1e6;
/// Steps miss work inside built-in functions, which shows as this many times the CPU time for each unit charged.
const HIDDEN_WORK_RATIO: f64 = 10.0;
/// A budget counts as used up from this share: an improver cannot spend a remainder smaller than one test.
const USED_UP_SHARE: f64 = 0.98;
/// Or from this one, where a test on every case is seen to be larger than the remainder.
const USED_UP_SHARE_AT_LAST_TEST: f64 = 0.9;

/// What two sides spent of one thing.
struct Amounts {
    what: String,
    /// The control's total over the treatment's.
    share: f64,
    /// By row, how much more the treatment spent.
    gaps: Vec<f64>,
    runs: f64,
}

impl Amounts {
    fn of(what: &str, treatment: &Runs<'_>, control: &Runs<'_>, amount: impl Fn(&Lineage<'_>) -> f64) -> Self {
        let rows = treatment.by_row(&amount).into_iter().zip(control.by_row(&amount));
        Self {
            what: what.to_owned(),
            share: control.total(&amount) / treatment.total(&amount),
            gaps: rows.map(|(ours, theirs)| ours - theirs).collect(),
            runs: treatment.all().count() as f64,
        }
    }

    fn is_steadily_below(&self, share: f64) -> bool {
        self.share < share && t_test_above(&self.gaps, 0.0).is_none_or(|p| p < CHANCE)
    }

    fn gap_for_each_run(&self) -> f64 {
        self.gaps.iter().sum::<f64>() / self.runs
    }

    fn in_words(&self, more: &Runs<'_>, less: &Runs<'_>) -> String {
        format!("{} spent {:.0}% of the {} that {} spent", less.name, 100.0 * self.share, self.what, more.name)
    }
}

/// Says how the treatment had more than its control, in words without a full stop.
pub fn advantage(treatment: &Runs<'_>, control: &Runs<'_>, plan: &Plan) -> Option<String> {
    let is_unmatched = |found: &Amounts| found.share < UNMATCHED_SHARE || found.is_steadily_below(MATCHED_SHARE);
    let unmatched = charged(treatment, control, plan)
        .into_iter()
        .find(is_unmatched)
        .or_else(|| other_model(treatment, control, plan))
        .or_else(|| more_computing(treatment, control, plan));
    unmatched.map(|found| found.in_words(treatment, control)).or_else(|| hidden_work(treatment, control))
}

/// Says how the treatment spent much less than its control, in words without a full stop.
pub fn saving(treatment: &Runs<'_>, control: &Runs<'_>, plan: &Plan) -> Option<String> {
    let found = charged(control, treatment, plan).into_iter().find(|found| found.share < UNMATCHED_SHARE);
    let found = found.or_else(|| other_model(control, treatment, plan))?;
    Some(found.in_words(control, treatment))
}

pub fn money(lineage: &Lineage<'_>) -> f64 {
    lineage.models.values().fold(0.0, |total, used| total + used.money.unwrap_or_default())
}

fn charged(treatment: &Runs<'_>, control: &Runs<'_>, plan: &Plan) -> Vec<Amounts> {
    let mut amounts = vec![
        Amounts::of("queries", treatment, control, |lineage| lineage.spent.queries as f64),
        Amounts::of("tokens", treatment, control, |lineage| lineage.spent.tokens as f64),
    ];
    // Paired lineages send the same prompts, so a provider's cache favours whichever arm runs later.
    let uncached_money = |lineage: &Lineage<'_>| {
        lineage.models.iter().filter_map(|(name, used)| used.uncached_money(name, plan)).sum::<f64>()
    };
    amounts.extend(has_prices(plan).then(|| Amounts::of("money", treatment, control, uncached_money)));
    amounts
}

/// Without prices, or with a price of nothing, any model may be the dear one, so each is matched on its own.
fn other_model(treatment: &Runs<'_>, control: &Runs<'_>, plan: &Plan) -> Option<Amounts> {
    let is_free = |model: &Model| model.input_price.zip(model.output_price).is_none_or(|prices| prices == (0.0, 0.0));
    let models = plan.models.as_ref().filter(|models| models.choices.iter().any(is_free))?;
    let tokens = |name: &String| {
        let used = |lineage: &Lineage<'_>| lineage.models.get(name).map_or(0.0, |used| used.tokens() as f64);
        Amounts::of(&format!("tokens of the model {name}"), treatment, control, used)
    };
    models.choices.iter().map(|model| tokens(&model.name)).find(|found| found.is_steadily_below(UNMATCHED_SHARE))
}

/// Steps have a cap, so a control that ran until a cap stopped it had its chance. CPU time has none.
fn more_computing(treatment: &Runs<'_>, control: &Runs<'_>, plan: &Plan) -> Option<Amounts> {
    let steps = Amounts::of("steps", treatment, control, |lineage| lineage.spent.steps as f64);
    let seconds = Amounts::of("CPU time", treatment, control, |lineage| lineage.cpu_seconds);
    let measures = [
        (steps, NOISE_STEPS, treatment.sandboxed == control.sandboxed && !control.all().all(has_used_up_a_cap)),
        (seconds, noise_seconds(treatment, control), plan.sandbox.is_some()),
    ];
    let is_unmatched = |(found, noise, applies): &(Amounts, f64, bool)| {
        *applies && found.is_steadily_below(COMPUTING_SHARE) && found.gap_for_each_run() > *noise
    };
    measures.into_iter().find(is_unmatched).map(|(found, ..)| found)
}

/// For each run.
fn noise_seconds(treatment: &Runs<'_>, control: &Runs<'_>) -> f64 {
    let tokens = control.total(|lineage| lineage.spent.tokens as f64);
    let attempts = treatment.total(|lineage| lineage.spent.attempts as f64);
    let overhead = OVERHEAD_SECONDS_PER_TOKEN * tokens + OVERHEAD_SECONDS_PER_ATTEMPT * attempts;
    NOISE_SECONDS.max(if control.is_system { overhead / control.all().count().max(1) as f64 } else { 0.0 })
}

fn has_used_up_a_cap(lineage: &Lineage<'_>) -> bool {
    [Resource::Queries, Resource::Steps, Resource::Tokens, Resource::Money].into_iter().any(|resource| {
        let cap = lineage.budget.get(resource);
        let is_at_its_last_test = resource == Resource::Queries && lineage.has_less_than_a_pass_left();
        let share = if is_at_its_last_test { USED_UP_SHARE_AT_LAST_TEST } else { USED_UP_SHARE };
        cap > 0 && lineage.spent.get(resource) as f64 >= share * cap as f64
    })
}

fn hidden_work(treatment: &Runs<'_>, control: &Runs<'_>) -> Option<String> {
    let seconds = |runs: &Runs<'_>| runs.total(|lineage| lineage.cpu_seconds);
    let units = |runs: &Runs<'_>| runs.total(|lineage| lineage.spent.steps as f64 + lineage.spent.queries as f64);
    let [ours, theirs] = [treatment, control].map(|runs| seconds(runs) / units(runs).max(1.0));
    let extra_seconds = (seconds(treatment) - seconds(control)) / treatment.all().count() as f64;
    let are_steps_alike = treatment.sandboxed == control.sandboxed;
    (are_steps_alike && ours > HIDDEN_WORK_RATIO * theirs && extra_seconds > noise_seconds(treatment, control)).then(|| {
        format!(
            "{} took over {HIDDEN_WORK_RATIO} times the CPU time of {} for each step charged, so it did work that steps \
             do not count",
            treatment.name, control.name
        )
    })
}
