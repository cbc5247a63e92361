//! What a pilot says of a plan, in words.

use std::collections::BTreeMap;

use rsilab_audit::{Forecast, Record, decimals, forecast};
use rsilab_record::{ArmName, Body, Chain, Event, Plan};
use rsilab_report::counted;
use rsilab_runner::Pilot;

/// A pilot with less of the plan's attempts than this says nothing of where the plan ends.
const TELLING_SHARE: f64 = 0.2;

#[derive(Default)]
struct Crashes {
    attempts: u64,
    count: u64,
    first: Option<String>,
}

pub fn from_pilot(pilot: &Pilot, plan: &Plan) -> anyhow::Result<(Option<Forecast>, Vec<String>)> {
    let mut record = Record::new(&pilot.plan, pilot.plan_id, false);
    let mut crashes = BTreeMap::<ArmName, Crashes>::new();
    // The budget may end every lineage sooner than its cap on attempts does.
    let mut attempts = 0;
    pilot.read_events(|id, event| {
        if let Event { chain: Chain::Develop { arm, .. }, body: Body::Attempted(attempt), .. } = &event {
            attempts = attempt.attempt.max(attempts);
            let seen = crashes.entry(*arm).or_default();
            seen.attempts += 1;
            if let Some(failure) = attempt.decision.crash() {
                seen.count += 1;
                seen.first.get_or_insert_with(|| failure.message.clone());
            }
        }
        record.observe(id, event);
    })?;
    let mut lines = Vec::from_iter(crashes.into_iter().filter_map(|(arm, Crashes { attempts, count, first })| {
        Some(format!(
            "Warning: {count} of the {attempts} attempts of {arm} crashed in the pilot. The first said: {}",
            first?
        ))
    }));
    let [sampled, all] = [&pilot.plan, plan].map(|plan| plan.development.cases.len());
    if sampled < all && !lines.is_empty() {
        lines.push(format!(
            "The pilot gave the improver only {sampled} of the {all} development cases, which may be the cause, so it \
             makes no forecast."
        ));
        return Ok((None, lines));
    }
    let mut forecast = forecast(plan, record);
    if let Some(forecast) = &mut forecast {
        lines.extend(power(forecast, plan, attempts));
        if sampled < all {
            // A sample may level off long before the whole does.
            forecast.levelling = None;
            lines.push(format!(
                "The pilot used {sampled} of the {all} development cases, so only `run` can tell whether the problem \
                 levels off."
            ));
        } else {
            lines.extend(levelling(forecast, plan, attempts));
        }
    }
    Ok((forecast, lines))
}

fn power(forecast: &Forecast, plan: &Plan, attempts: u64) -> Vec<String> {
    let attempts = counted(attempts, "attempt");
    let size = size_in_words(plan.lineages as usize, plan.held_out.families().len());
    let Some(effect) = forecast.detectable_effect else {
        return vec![format!(
            "Underpowered: going by a pilot of {attempts}, {size} would give no interval, or no verdict."
        )];
    };
    let (places, power) = (decimals(effect), 100.0 * forecast.power);
    let mut lines = vec![format!(
        "Planning: going by a pilot of {attempts} on the development families, {size} find an effect of about \
         {effect:.places$} in {power}% of studies. In the pilot, recursive gained {:.places$} over frozen.",
        forecast.lead
    )];
    if let Some(margin) = plan.analysis.margin.filter(|_| forecast.underpowered) {
        let advice = forecast.recommended.map_or("No study of a sensible size would".to_owned(), |size| {
            format!("By that rough guide, {} would", size_in_words(size.lineages, size.families))
        });
        lines.push(format!(
            "Underpowered for the margin: if the effect is well below {effect:.places$}, the likely verdict is \
             inconclusive, and final families can be spent only once. {advice} find one as small as {margin}."
        ));
    }
    lines
}

fn levelling(forecast: &Forecast, plan: &Plan, attempts: u64) -> Option<String> {
    let pilot = format!("a pilot of {}", counted(attempts, "attempt"));
    match &forecast.levelling {
        Some(levelling) => Some(format!("{levelling} That goes by {pilot}. {}", levelling.advice())),
        None => ((attempts as f64) < TELLING_SHARE * plan.budget.attempts as f64).then(|| {
            format!("The plan is far longer than {pilot}, so only `run` can tell whether the problem levels off.")
        }),
    }
}

fn size_in_words(lineages: usize, families: usize) -> String {
    format!("{} and {}", counted(lineages as u64, "lineage"), counted(families as u64, "final family"))
}
