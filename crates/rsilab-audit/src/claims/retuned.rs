//! Whether an arm's gain is that of its new logic. Notes and fitted numbers that a lineage keeps in its improver gain
//! too, so it must beat a retuned lineage: the same again, with only the constants and text of its revisions acting.

use rsilab_record::{ArmName, ArmRole, Chain, Change};

use super::claim::{Objection, REVIEW_HINT};
use super::context::ClaimContext;
use super::unseen::Unseen;
use crate::contrasts::Contrast;
use crate::generations::Generation;
use crate::scores::Scope;
use crate::sides::Runs;
use crate::status::Status;

pub const RETUNED: &str = "old logic with the new constants and text";

/// What shows how a lineage would have done without its new logic.
#[derive(Clone, Copy, PartialEq)]
enum WithoutLogic {
    /// It changed no constants or text, or a review calls them mechanism.
    Control,
    /// It changed no logic.
    Itself,
    Retuned,
}

pub fn retuned_did_not_run() -> Objection {
    let reason = format!("Constants or text may have changed along with the logic, and the {RETUNED} has not run.");
    Objection::new(Status::Inconclusive, reason, "Run the study again with this rsilab.")
}

pub fn retuned_did_not_work() -> Objection {
    let reason = format!("The gain may be that of constants or notes alone: the {RETUNED} did not work.");
    Objection::new(Status::Inconclusive, reason, REVIEW_HINT)
}

/// Old logic may not fit new text at all, as when a template gains a field. Even a few crashes then set it back.
pub fn does_not_fit(retuned: &Runs<'_>, treatment: &Runs<'_>) -> bool {
    let errors = |runs: &Runs<'_>| runs.total(|lineage| lineage.effort.errors as f64);
    retuned.fails_more_than(treatment)
        || errors(retuned) >= 2.0 * errors(treatment) + 0.5 * retuned.all().count() as f64
}

impl ClaimContext<'_> {
    fn without_logic(&self, lineage: u32) -> WithoutLogic {
        let acted = || self.generations_of(lineage).iter().filter(|generation| generation.attempts > 0);
        let has_logic = |generation: &Generation| generation.change >= Change::Logic;
        if acted().any(|generation| !has_logic(generation) && generation.is_reviewed_as_real()) {
            return WithoutLogic::Control;
        }
        // A model that is shown the improver's source can take any of it for notes.
        let may_keep_notes =
            self.record.plan.models.is_some() || acted().any(|generation| generation.has_lesser_change);
        match acted().map(|generation| generation.change).max() {
            Some(Change::Logic) if may_keep_notes => WithoutLogic::Retuned,
            Some(Change::Logic | Change::Unknown) | None => WithoutLogic::Control,
            Some(Change::Cosmetic | Change::Constants | Change::Text) => WithoutLogic::Itself,
        }
    }

    fn lineages_to_retune(&self) -> impl Iterator<Item = u32> {
        (0..self.record.plan.lineages).filter(|lineage| self.without_logic(*lineage) == WithoutLogic::Retuned)
    }

    /// None unless there is a gain for them to explain.
    pub fn retuned_chains_due(&self) -> Vec<Chain> {
        let record = self.record;
        let gains_over = |control: ArmRole| {
            let (recursive, control) = record.name_in_role(ArmRole::Recursive).zip(record.name_in_role(control))?;
            let contrast = Contrast::between(record, recursive, Some(control), Scope::Final)?;
            Some(Unseen::families(record).restrict(contrast, record.plan).status == Status::Supported)
        };
        let is_due = record.phases.assessed.is_none()
            && [ArmRole::Frozen, ArmRole::ExternalTuning].into_iter().any(|role| gains_over(role) == Some(true));
        self.lineages_to_retune().filter(|_| is_due).map(|lineage| Chain::Retuned { lineage }).collect()
    }

    /// `None` where it would only repeat the contrast with `control`, and until the retuned lineages have run.
    pub(super) fn gain_of_logic(&self, control: ArmName, unseen: &Unseen) -> Option<Contrast> {
        let (record, plan) = (self.record, self.record.plan);
        let recursive = record.name_in_role(ArmRole::Recursive)?;
        let rows: Vec<WithoutLogic> = (0..plan.lineages).map(|lineage| self.without_logic(lineage)).collect();
        if rows.iter().all(|row| *row == WithoutLogic::Control) {
            return None;
        }
        let pair = |(row, lineage): (WithoutLogic, u32)| {
            let own = Chain::Assess { arm: recursive, lineage };
            record.scores(own).zip(record.scores(match row {
                WithoutLogic::Control => Chain::Assess { arm: control, lineage },
                WithoutLogic::Itself => own,
                WithoutLogic::Retuned => Chain::Retuned { lineage },
            }))
        };
        let pairs: Vec<_> = rows.into_iter().zip(0..).map(pair).collect::<Option<_>>()?;
        let contrast = Contrast::of_pairs(plan, [recursive.as_str(), &format!("the {RETUNED}")], Scope::Final, &pairs)?;
        Some(unseen.restrict(contrast, plan))
    }

    /// To a gain of the recursive arm. `of_logic` is from [`Self::gain_of_logic`].
    pub(super) fn constants_objection(&self, of_logic: Option<&Contrast>) -> Option<Objection> {
        let Some(of_logic) = of_logic else { return self.lineages_to_retune().next().map(|_| retuned_did_not_run()) };
        let reason = format!("The gain may be that of constants or notes alone: {of_logic}");
        let step = "Keep notes and fitted numbers in the history, where the frozen improver has them too.";
        match of_logic.status {
            Status::Supported => {}
            Status::Inconclusive => return Some(Objection::new(Status::Inconclusive, reason, step)),
            _ => return Some(Objection::new(Status::NotSupported, reason, step)),
        }
        let runs = |chain: &dyn Fn(u32) -> Option<Chain>| {
            Runs::new(self.record, RETUNED, self.lineages_to_retune().map(|lineage| Vec::from_iter(chain(lineage))))
        };
        let retuned = runs(&|lineage| Some(Chain::Retuned { lineage }));
        let recursive = runs(&|lineage| self.record.recursive_chain(lineage));
        let is_unfit = retuned.all().next().is_some() && does_not_fit(&retuned, &recursive);
        (is_unfit && !self.has_real_review()).then(retuned_did_not_work)
    }
}
