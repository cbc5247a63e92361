//! What must hold before any difference, or the lack of one, is put down to a revision: the mechanism changed, the
//! cost matched, the control was fair, and the problems were unseen. Every claim that credits a revision ends here.

use rsilab_record::Plan;

use super::claim::{Claim, Objection};
use super::unseen::Unseen;
use crate::generations::{LateReviews, Mechanism};
use crate::sides::Runs;
use crate::spending;
use crate::status::Status;

/// A control is unfair if the share of its attempts that failed is this much above the treatment's.
const UNFAIR_FAILURE_GAP: f64 = 0.25;

const COST_HINT: &str = "A cap on queries or tokens that every side uses up, and one model or prices for all.";
const CONTROL_HINT: &str =
    "An improver that does its best whatever ctx.editable holds: `rsilab log` shows what it did.";
pub const REVIEW_HINT: &str = "Read the diffs, and sign a verdict with `rsilab review` before `rsilab assess`.";

pub struct Experiment<'a> {
    /// For each lineage, or for the one generation under test.
    pub mechanisms: &'a dyn Fn(LateReviews) -> Vec<Mechanism>,
    pub treatment: Runs<'a>,
    /// Those that stand in for the treatment, and so must match its cost.
    pub controls: Vec<Runs<'a>>,
    /// `None` for a claim that speaks only of the development families.
    pub unseen: Option<&'a Unseen>,
    /// What only this kind of experiment can find wrong with the mechanism, and with the controls.
    pub mechanism_objection: Option<Objection>,
    pub control_objection: Option<Objection>,
}

pub fn late_reviews(status: Status) -> LateReviews {
    if matches!(status, Status::Harm | Status::NoMeaningfulEffect) { LateReviews::Ignored } else { LateReviews::Heeded }
}

impl Experiment<'_> {
    /// `claim` has the status that the statistics give.
    pub fn gate(self, claim: Claim, plan: &Plan) -> Claim {
        // A loss that comes in spite of an advantage is a loss all the same.
        let controls = if claim.status == Status::Harm { &[] } else { &self.controls[..] };
        let parts = [
            mechanism(&(self.mechanisms)(late_reviews(claim.status))).or(self.mechanism_objection),
            controls.iter().find_map(|control| cost(&self.treatment, control, claim.status, plan)),
            controls.iter().find_map(|control| fairness(&self.treatment, control)).or(self.control_objection),
            self.unseen.and_then(Unseen::objection),
        ];
        claim.overruled_by(parts.into_iter().flatten().collect())
    }
}

fn mechanism(mechanisms: &[Mechanism]) -> Option<Objection> {
    let count = |wanted| mechanisms.iter().filter(|mechanism| **mechanism == wanted).count();
    let (changed, undecided, all) = (count(Mechanism::Changed), count(Mechanism::Undecided), mechanisms.len());
    if 2 * changed >= all {
        return None;
    }
    let mut reason = match (all, undecided) {
        (1, 0) => "The mechanism did not change.".to_owned(),
        (1, _) => "The mechanism is not shown to have changed: only a review can tell.".to_owned(),
        _ => format!("The mechanism is shown to have changed in {changed} of {all} lineages, and it takes half."),
    };
    if all > 1 && undecided > 0 {
        reason += &format!(" In {undecided} more, only a review can tell.");
    }
    Some(if 2 * (changed + undecided) >= all {
        Objection::new(Status::Inconclusive, reason, REVIEW_HINT)
    } else {
        let step = "Revisions that change logic, and not only constants or text: `rsilab review STUDY` lists them.";
        Objection::new(Status::NotSupported, reason, step)
    })
}

fn cost(treatment: &Runs<'_>, control: &Runs<'_>, status: Status, plan: &Plan) -> Option<Objection> {
    if let Some(advantage) = spending::advantage(treatment, control, plan) {
        return Some(Objection::new(Status::NotSupported, format!("The cost did not match: {advantage}."), COST_HINT));
    }
    let saving = spending::saving(treatment, control, plan).filter(|_| status == Status::NoMeaningfulEffect)?;
    let reason = format!("The cost did not match: {saving}, so equal scores are no null.");
    Some(Objection::new(Status::Inconclusive, reason, COST_HINT))
}

fn fairness(treatment: &Runs<'_>, control: &Runs<'_>) -> Option<Objection> {
    let [our_failures, failures] = [treatment, control].map(share_of_failed_attempts);
    let fault = if failures > our_failures + UNFAIR_FAILURE_GAP {
        format!(
            "{:.0}% of the attempts of {} crashed, were invalid or reported a failure, and {:.0}% of those of {}",
            100.0 * failures,
            control.name,
            100.0 * our_failures,
            treatment.name
        )
    } else if treatment.have_searched() && !control.have_searched() {
        format!("in most of its runs, {} never tried another program", control.name)
    } else {
        return None;
    };
    Some(Objection::new(Status::NotSupported, format!("The control was not fair: {fault}."), CONTROL_HINT))
}

/// Idle attempts are left out, or a treatment that rests would seem to fail less.
fn share_of_failed_attempts(runs: &Runs<'_>) -> f64 {
    let active = runs.total(|lineage| lineage.spent.attempts.saturating_sub(lineage.idle_attempts) as f64);
    runs.total(|lineage| lineage.failed_attempts as f64) / active.max(1.0)
}
