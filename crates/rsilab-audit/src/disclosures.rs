//! Limits of a study's design that its reader should know, and that decide no claim.

use std::collections::BTreeMap;

use rsilab_record::{ArmRole, ContentId, Part};

use crate::record::Record;

pub fn of(record: &Record<'_>) -> Vec<String> {
    let plan = record.plan;
    let mut disclosures = Vec::new();
    let mut disclose = |text: &str| disclosures.push(text.to_owned());
    let shared = plan.shared.join(", ");
    if !shared.is_empty() && plan.arms.iter().any(|arm| arm.installs != [Part::History]) {
        disclose(&format!("Program and improver share {shared}, so no effect is that of one alone."));
    }
    if record.scores_withheld {
        disclose(
            "This bundle withholds the outcomes, the scores and the code, so it gives no verdict and cannot be \
             replayed. Its standing, counts and findings are its signer's word.",
        );
    } else if !record.can_be_replayed() {
        disclose(
            "This bundle withholds the outcomes or histories, so its scores and verdicts are its signer's word and \
             cannot be replayed.",
        );
    }
    if plan.has_role(ArmRole::Ablation) {
        disclose("In the ablations the improver is fixed, so any gain there is memory accumulation, not recursion.");
    }
    let own_loops = Vec::from_iter(
        plan.arms.iter().filter(|arm| arm.start.improver.runtime.has_own_loop()).map(|arm| arm.name.as_str()),
    );
    if !own_loops.is_empty() {
        disclose(&format!(
            "Replay is at the level `scores` for {}: every evaluation and scoring runs again, but not the search.",
            own_loops.join(", ")
        ));
    }
    if plan.task.has_own_evaluator {
        disclose("The scores are the word of the scenario's own evaluator, which rsilab locked and did not check.");
    }
    let scorings = record.scorings.values().chain(record.lineages.values().map(|lineage| &lineage.scorings));
    if plan.task.has_unscaled_failures() && scorings.flatten().any(|scores| scores.failures > 0) {
        disclose(
            "The failure score only ranks. In means and gains, a failure counts as the worst answer on its case, made \
             worse by the largest of that answer's size, the range of the answers and ten margins.",
        );
    }
    disclosures.extend(prepared_successors(record));
    disclosures
}

/// Signs that a successor was written into the starting improver, and not found by it.
fn prepared_successors(record: &Record<'_>) -> Vec<String> {
    let lineages = record.plan.lineages as usize;
    let mut lineages_by_successor = BTreeMap::<ContentId, usize>::new();
    let mut without_feedback = 0;
    for (_, lineage) in record.in_role(ArmRole::Recursive) {
        let successors = || lineage.generations.iter().skip(1);
        successors().for_each(|log| *lineages_by_successor.entry(log.hash).or_default() += 1);
        without_feedback += usize::from(successors().any(|log| !log.follows_feedback));
    }
    let mut signs = Vec::new();
    if lineages > 1 && lineages_by_successor.values().any(|count| *count == lineages) {
        signs
            .push("Every lineage installed the same successor, which may have been prepared and not found.".to_owned());
    }
    if without_feedback > 0 {
        signs.push(format!(
            "In {without_feedback} of {lineages} lineages a successor was installed before any feedback, so it owes \
             nothing to these problems."
        ));
    }
    signs
}
