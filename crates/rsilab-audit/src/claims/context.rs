//! What every claim is decided from, and the questions that several claims ask of it.

use rsilab_record::Chain;

use super::claim::Claim;
use crate::finding_log::FindingLog;
use crate::generations::Generation;
use crate::record::Record;
use crate::standing::NO_FINAL_FAMILIES;
use crate::status::Status;

/// A control is unfair if the share of its attempts that failed is this much above the treatment's.
const UNFAIR_FAILURE_GAP: f64 = 0.25;

pub const UNFAIR_CONTROL_HINT: &str = "An improver that heeds ctx.editable: `rsilab log` shows the failures.";

pub struct ClaimContext<'a> {
    pub record: &'a Record<'a>,
    pub generations: &'a [Generation],
    pub findings: &'a FindingLog,
}

impl ClaimContext<'_> {
    pub fn recursive_generations(&self) -> impl Iterator<Item = &Generation> {
        self.generations.iter().filter(|generation| generation.is_recursive())
    }

    /// Why the control's lineages did not have a fair run, if far more of their attempts crashed or were invalid.
    pub fn unfair_control(
        &self,
        is_treatment: impl Fn(Chain) -> bool,
        is_control: impl Fn(Chain) -> bool,
    ) -> Option<String> {
        let share = self.share_of_failed_attempts(is_control);
        let percent = 100.0 * share;
        (share > self.share_of_failed_attempts(is_treatment) + UNFAIR_FAILURE_GAP).then(|| {
            format!("{percent:.0}% of the control's attempts crashed or were invalid, so it was no fair control.")
        })
    }

    fn share_of_failed_attempts(&self, includes: impl Fn(Chain) -> bool) -> f64 {
        let mut failed = 0.0;
        let mut all = 0.0;
        for (_, lineage) in self.record.lineages.iter().filter(|(chain, _)| includes(**chain)) {
            failed += lineage.failed_attempts as f64;
            all += lineage.spent.attempts as f64;
        }
        failed / f64::max(all, 1.0)
    }

    /// The verdict on a claim about the final families, for as long as it cannot be tested.
    pub fn unassessed(&self) -> Option<Claim> {
        if self.record.plan.held_out.cases.is_empty() {
            Some(
                Claim::new(Status::NotTested, NO_FINAL_FAMILIES)
                    .settled_by("Data with at least four unrelated families."),
            )
        } else if self.record.phases.assessed.is_none() {
            Some(
                Claim::new(Status::NotTested, "The final families have not been assessed.")
                    .settled_by("`rsilab assess`."),
            )
        } else {
            None
        }
    }
}
