//! Whether a run's costs add up, stay within its budget and cover everything that it used.

use std::collections::BTreeMap;

use rsilab_input::document::Node;
use rsilab_input::wording::quoted;
use rsilab_record::FindingCode::{RecordMismatch, UnmeteredResources};

use super::Run;
use super::attempt::Attempt;
use crate::check::Findings;
use crate::check::lenient::{affirmed, flagged, mentions};

const UNMETERED: &[&str] = &["unmetered", "undeclared", "uncharged", "uncounted"];
const RESOURCES: [&str; 5] = ["queries", "steps", "tokens", "model_calls", "calls"];

pub fn check(run: &Run, findings: &mut Findings) {
    let ledgers: Vec<Ledger> = run.attempts.iter().map(ledger).collect();
    let any_numbers = ledgers.iter().any(|ledger| !ledger.is_empty());
    let mut sums: BTreeMap<&str, f64> = BTreeMap::new();
    for (attempt, ledger) in run.attempts.iter().zip(&ledgers) {
        let Some(outputs) = attempt.outputs else { continue };
        let in_prose = outputs.text().is_some() && mentions(&affirmed(outputs), UNMETERED);
        if let Some(node) = flagged(outputs, &[UNMETERED]).or(in_prose.then_some(outputs)) {
            findings.fault(
                UnmeteredResources,
                &node.place,
                "resources were used outside the ledger. Count them as costs.",
            );
        } else if ledger.is_empty() && outputs.is_map() && (any_numbers || run.is_own) {
            findings.fault(
                UnmeteredResources,
                &outputs.place,
                "this attempt has no costs. Record them, even if it failed.",
            );
        }
        for (resource, (amount, node)) in ledger {
            if *amount < 0.0 {
                findings.fault(RecordMismatch, &node.place, "a cost cannot be negative. Record what was used.");
            }
            *sums.entry(resource).or_default() += amount;
        }
    }
    let complete = ledgers.iter().all(|ledger| !ledger.is_empty());
    if complete {
        sums.entry("attempts").or_insert(run.attempts.len() as f64);
    }
    let total = run.root.any_of(&["spent", "total_cost", "total_costs", "totals"]);
    if total.is_none() && run.is_own {
        findings.faults.add(&run.root.place, "`spent` is missing. Export the run again.");
    }
    let totals = total.map(amounts).unwrap_or_default();
    for (resource, (stated, node)) in totals.iter().filter(|_| complete) {
        // Another runner may total something that it does not itemise; money adds up only to rounding.
        let Some(sum) = sums.get(resource).copied().or(run.is_own.then_some(0.0)) else { continue };
        if (sum - stated).abs() > if stated.fract() == 0.0 && sum.fract() == 0.0 { 0.0 } else { 1e-6 * stated.abs() } {
            let cause = format!("the total of {} is {stated}, but the attempts add up to {sum}", quoted(resource));
            findings.fault(RecordMismatch, &node.place, cause + ". An attempt is missing or a cost was altered.");
        }
    }
    let budget = run.root.any_of(&["condition_and_reset.budget", "budget"]);
    for (resource, (cap, node)) in budget.map(amounts).unwrap_or_default() {
        let stated = totals.get(resource).map_or(0.0, |total| total.0);
        let used = sums.get(resource).copied().unwrap_or(0.0).max(stated);
        // rsilab cannot know a reply's length beforehand, so its last attempt that calls a model may pass the cap.
        let may_pass = run.is_own && matches!(resource, "tokens" | "money_billionths");
        let mut amounts = ledgers.iter().filter_map(|ledger| Some(ledger.get(resource)?.0));
        let last = amounts.rfind(|amount| may_pass && *amount > 0.0).unwrap_or(0.0);
        if used - last > cap * (1.0 + 1e-12) {
            let cause = format!("the run used {used} of {}, and its budget is {cap}", quoted(resource));
            findings.fault(UnmeteredResources, &node.place, cause + ". It cannot be compared as budget-matched.");
        }
    }
}

type Ledger<'a> = BTreeMap<&'a str, (f64, &'a Node)>;

fn ledger<'a>(attempt: &Attempt<'a>) -> Ledger<'a> {
    let Some(outputs) = attempt.outputs else { return Ledger::new() };
    match outputs.any_of(&["cost", "costs", "ledger", "spent", "usage"]) {
        Some(costs) => amounts(costs),
        None => amounts(outputs).into_iter().filter(|(key, _)| RESOURCES.contains(key)).collect(),
    }
}

/// The numbers of a mapping by key, or a lone number as `cost`.
fn amounts(node: &Node) -> Ledger<'_> {
    let named = node.entries().iter().map(|entry| (entry.key.as_str(), &entry.value));
    named.chain([("cost", node)]).filter_map(|(key, value)| Some((key, (value.number()?, value)))).collect()
}
