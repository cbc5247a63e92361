//! Limits of a study's design that its reader should know, and that decide no claim.

use rsilab_record::{ArmRole, Part};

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
    if plan.task.has_own_evaluator {
        disclose("The scores are the word of the scenario's own evaluator, which rsilab locked and did not check.");
    }
    disclosures
}
