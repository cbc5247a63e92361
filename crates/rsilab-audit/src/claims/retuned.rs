//! Whether a gain is that of new logic. Notes and fitted numbers that are kept in an improver gain too, so the new one
//! must also beat the old logic with the new constants and text.

use rsilab_record::{Chain, Change, Plan, Side};
use rsilab_stats::sign_test;

use super::claim::{Claim, Objection, REVIEW_HINT};
use super::experiment::{Experiment, RETUNED};
use crate::contrasts::Contrast;
use crate::generations::{Generation, Probes};
use crate::sides::Runs;
use crate::spending;
use crate::status::Status;

const DOUBT: &str = "The gain may be that of constants or notes alone";
const STALL_ALPHA: f64 = 0.05;

pub struct LogicTest<'a> {
    experiment: &'a Experiment<'a>,
    /// By row, the side that shows how it would have done without its new logic.
    stand_ins: Vec<Side>,
    is_reviewed: bool,
    has_inseparable: bool,
}

impl<'a> LogicTest<'a> {
    /// `under_test` gives the generations that make a row's new side what it is.
    pub fn new<'g>(experiment: &'a Experiment<'a>, under_test: impl Fn(u32) -> Vec<&'g Generation>) -> Self {
        let rows: Vec<_> = experiment.rows().map(under_test).collect();
        Self {
            experiment,
            stand_ins: rows.iter().map(|generations| stand_in(generations, experiment.record.plan)).collect(),
            is_reviewed: rows.iter().flatten().any(|generation| generation.is_reviewed_as_real()),
            has_inseparable: rows.iter().any(|generations| is_inseparable(generations)),
        }
    }

    fn retuned_rows(&self) -> impl Iterator<Item = u32> {
        self.experiment.rows().filter(|row| self.stand_ins[*row as usize] == Side::Retuned)
    }

    pub fn chains(&self) -> Vec<Chain> {
        self.retuned_rows().flat_map(|row| self.experiment.chains(row, Side::Retuned)).collect()
    }

    /// `None` where it would only repeat the contrast with the old side, and until the retuned side has run.
    fn contrast(&self) -> Option<Contrast> {
        self.stand_ins.iter().find(|side| **side != Side::Old)?;
        self.experiment.contrast_by_row(Side::New, Side::Retuned, |row| self.stand_ins[row as usize])
    }

    /// A gain gets the contrast, and perhaps an objection for the gate.
    pub fn apply(&self, mut claim: Claim) -> (Claim, Option<Objection>) {
        if claim.status != Status::Supported {
            return (claim, None);
        }
        let contrast = self.contrast();
        let objection = self.objection(contrast.as_ref());
        claim.reasons.extend(contrast.iter().filter(|it| it.status == Status::Supported).map(Contrast::to_string));
        claim.follow_ups.extend(contrast);
        (claim, objection)
    }

    /// To a gain, given [`Self::contrast`].
    fn objection(&self, contrast: Option<&Contrast>) -> Option<Objection> {
        let Some(contrast) = contrast else {
            let step = "Run the command again if it was stopped, or else the study, with this rsilab.";
            let reason = format!("{DOUBT}: {RETUNED} has not run.");
            return self.retuned_rows().next().map(|_| Objection::new(Status::Inconclusive, reason, step));
        };
        if contrast.status != Status::Supported && self.has_inseparable {
            let reason = format!("{DOUBT}: some revisions that are not shown to be mechanism cannot be tested apart.");
            let step = "Review those that have no review, and test a real one with `rsilab branch`.";
            return Some(Objection::new(Status::Inconclusive, reason, step));
        }
        if contrast.status != Status::Supported {
            let status = if contrast.status == Status::Inconclusive { contrast.status } else { Status::NotSupported };
            let step = "Keep notes and fitted numbers in the history, where the frozen improver has them too.";
            return Some(Objection::new(status, format!("{DOUBT}: {contrast}"), step));
        }
        let sides =
            [Side::Retuned, Side::New, Side::Old].map(|side| self.experiment.runs_in(self.retuned_rows(), side));
        let [retuned, new, old] = &sides;
        let saving = |other| spending::saving(retuned, other, self.experiment.record.plan);
        if let Some((saving, _)) = saving(new).zip(saving(old)).filter(|_| !self.is_reviewed) {
            return Some(Objection::new(Status::Inconclusive, format!("{DOUBT}: {saving}."), REVIEW_HINT));
        }
        (!self.is_reviewed && does_not_fit(&sides)).then(|| {
            Objection::new(
                Status::Inconclusive,
                format!("{DOUBT}: {RETUNED} failed too often, or stalled."),
                REVIEW_HINT,
            )
        })
    }
}

/// Whether no retuned side can be given just the changes that are not shown to be mechanism.
fn is_inseparable(generations: &[&Generation]) -> bool {
    let has_real_text = has_real_text(generations);
    generations.iter().any(|generation| {
        let is_real = generation.is_reviewed_as_real() && !generation.is_reviewed_as_inert();
        match generation.change {
            Change::Cosmetic => false,
            Change::Constants | Change::Text => has_real_text && !is_real,
            Change::Logic if has_real_text && generation.has_lesser_change && !is_real => true,
            Change::Logic => generation.is_reviewed_as_inert() && generation.probes != Probes::Equal,
            Change::Unknown => !is_real && generation.probes != Probes::Equal,
        }
    })
}

/// Whether a review calls a change of text or constants alone a change of mechanism.
fn has_real_text(generations: &[&Generation]) -> bool {
    generations.iter().any(|generation| generation.change < Change::Logic && generation.is_reviewed_as_real())
}

fn stand_in(generations: &[&Generation], plan: &Plan) -> Side {
    if is_inseparable(generations) {
        return Side::New;
    }
    if has_real_text(generations) {
        return Side::Old;
    }
    // An improver that reads its own source can take any of it for notes. Format 1 had no run that could show that.
    let may_keep_notes = plan.engine > 1 || plan.models.is_some() || generations.iter().any(|it| it.has_lesser_change);
    let has = |change| generations.iter().any(|generation| generation.change == change);
    match (has(Change::Logic), has(Change::Unknown)) {
        (true, _) if may_keep_notes => Side::Retuned,
        (false, false) if !generations.is_empty() => Side::New,
        _ => Side::Old,
    }
}

/// Old logic may not fit new constants at all. It crashes when a template gains a field, and accepts nothing when a
/// threshold changes its unit.
fn does_not_fit([retuned, new, old]: &[Runs<'_>; 3]) -> bool {
    let half = 0.5 * retuned.all().count() as f64;
    let errors = |runs: &Runs<'_>| runs.total(|lineage| lineage.effort.errors as f64);
    let went_on: Vec<[bool; 2]> = (retuned.all().zip(old.all()))
        .map(|(retuned, old)| [retuned, old].map(|run| run.effort.last_new_program > retuned.effort.first_revision))
        .collect();
    half > 0.0 && (retuned.fails_more_than(new) || errors(retuned) >= 2.0 * errors(new) + half || has_stalled(&went_on))
}

/// `went_on` says of each retuned run and its old partner whether it installed a program after the first revision. A run
/// may find none by chance, so either all must have stopped or too many for chance.
fn has_stalled(went_on: &[[bool; 2]]) -> bool {
    let count = |pair| went_on.iter().filter(|found| **found == pair).count();
    let (only_old, only_retuned) = (count([false, true]), count([true, false]));
    2 * only_old > went_on.len()
        && (went_on.iter().all(|[retuned, _]| !retuned) || sign_test(only_old, only_old + only_retuned) < STALL_ALPHA)
}

#[cfg(test)]
mod tests {
    use super::has_stalled;

    #[test]
    fn a_few_unlucky_runs_are_no_stall() {
        let stalls = |only_old, only_retuned, both, neither| {
            let pairs =
                [([false, true], only_old), ([true, false], only_retuned), ([true; 2], both), ([false; 2], neither)];
            has_stalled(&Vec::from_iter(pairs.into_iter().flat_map(|(pair, count)| vec![pair; count])))
        };
        assert!(!stalls(3, 1, 1, 0) && !stalls(3, 0, 2, 0) && !stalls(9, 5, 2, 0) && !stalls(2, 0, 0, 3));
        assert!(stalls(3, 0, 0, 2) && stalls(9, 1, 6, 0));
    }
}
