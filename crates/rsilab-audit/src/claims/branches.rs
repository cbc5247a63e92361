//! The claim that one particular revision helped: a generation against its parent, both frozen, from one checkpoint.

use rsilab_record::{Branch, Chain, EventId, Revision, Side};
use rsilab_stats::holm;

use super::claim::Claim;
use super::context::ClaimContext;
use super::gate::{Experiment, frozen_test_objection};
use super::retuned::{RETUNED, retuned_did_not_run};
use crate::contrasts::Contrast;
use crate::generations::{Generation, Mechanism};
use crate::scores::Scope;
use crate::sides::Runs;
use crate::status::Status;

const COLUMNS: &str = "development families";
/// A record that claims more is not given the memory to list them.
const MAX_BRANCHES: usize = 1_000_000;
/// Of several branches, the one whose status comes first here decides the claim.
const PRECEDENCE: [Status; 5] =
    [Status::Supported, Status::Harm, Status::Inconclusive, Status::NoMeaningfulEffect, Status::NotSupported];

struct BranchResult<'a> {
    branch: &'a Branch,
    number: u32,
    /// The first stands for the parent.
    controls: Vec<Side>,
    /// One for each control.
    contrasts: Vec<Contrast>,
}

fn name(side: Side) -> String {
    match side {
        Side::Old => "its parent".to_owned(),
        Side::New => "the new generation".to_owned(),
        Side::Retuned => format!("the {RETUNED}"),
        Side::Rewound => "its parent with the history that it had".to_owned(),
    }
}

impl ClaimContext<'_> {
    pub(super) fn revision_effect(&self) -> Claim {
        let branches = self.record.phases.branches.iter().zip(0..);
        let results = branches.map(|((declared, branch), number)| self.branch_result(*declared, branch, number));
        let Some(mut results) = results.collect::<Option<Vec<_>>>() else {
            return Claim::new(Status::Inconclusive, "A branch was stopped before its end.")
                .settled_by("Run the same `rsilab branch` command again.");
        };
        let count = results.len().max(self.record.branches_in_ledger.min(MAX_BRANCHES));
        apply_holm(&mut results, count, self.record.plan.analysis.tested_alpha());

        let mut claims: Vec<Claim> = results.iter().map(|result| self.branch_claim(result)).collect();
        let first_with = |status| claims.iter().position(|claim| claim.status == status);
        let Some(deciding) = PRECEDENCE.into_iter().find_map(first_with) else {
            return Claim::new(Status::NotTested, "No revision was branched.")
                .settled_by("`rsilab branch`, for one generation.");
        };
        let mut claim = claims.remove(deciding);
        claim
            .reasons
            .extend(claims.iter().map(|other| format!("Another branch is {}. {}", other.status, other.reasons[0])));
        if count > 1 {
            claim
                .reasons
                .push(format!("The p-values carry Holm's correction for the {count} branches of these lineages."));
        }
        claim.with_contrasts(results.into_iter().flat_map(|result| result.contrasts).collect())
    }

    fn branch_runs(&self, branch: &Branch, number: u32, side: Side) -> Runs<'_> {
        let rows = (0..branch.repeats).map(|repeat| vec![Chain::Branch { branch: number, repeat, side }]);
        Runs::new(self.record, &name(side), rows)
    }

    fn branch_controls(&self, branch: &Branch, number: u32) -> Vec<Side> {
        let Some(revision) = self.record.branched_revision(branch).filter(|_| self.record.plan.engine > 1) else {
            return vec![Side::Old];
        };
        let [new, old, rewound] =
            [Side::New, Side::Old, Side::Rewound].map(|side| self.branch_runs(branch, number, side));
        if revision.rewrote_history && old.fails_more_than(&new) && !rewound.fails_more_than(&new) {
            return vec![Side::Rewound];
        }
        revision.sides().filter(|side| *side != Side::New).collect()
    }

    /// `None` if the branch was stopped before its end.
    fn branch_result<'a>(&self, declared: EventId, branch: &'a Branch, number: u32) -> Option<BranchResult<'a>> {
        let generation =
            format!("generation {} of {}", branch.generation, self.record.recursive_chain(branch.lineage)?);
        let against = |control: Side| {
            let scores = |repeat, side| self.record.scores(Chain::Branch { branch: number, repeat, side });
            let pairs = (0..branch.repeats).map(|repeat| scores(repeat, Side::New).zip(scores(repeat, control)));
            let pairs: Vec<_> = pairs.collect::<Option<_>>()?;
            Contrast::of_pairs(self.record.plan, [&generation, &name(control)], Scope::Development, &pairs)
        };
        let controls = self.branch_controls(branch, number);
        let mut contrasts: Vec<_> = controls.iter().copied().map(against).collect::<Option<_>>()?;
        contrasts[0].evidence.insert(0, declared);
        Some(BranchResult { branch, number, controls, contrasts })
    }

    fn branch_claim(&self, result: &BranchResult<'_>) -> Claim {
        let BranchResult { branch, number, controls, contrasts } = result;
        let plan = self.record.plan;
        let mut claim = Claim::from_contrast(&contrasts[0], COLUMNS, plan);
        claim.reasons[0].insert_str(0, "On the development families, ");
        for contrast in &contrasts[1..] {
            claim = claim.with_further_control(contrast, COLUMNS, plan);
        }

        let generation = self.generations_of(branch.lineage).iter().find(|found| found.generation == branch.generation);
        let runs = |side: Side| self.branch_runs(branch, *number, side);
        let needs_retuned = self.record.branched_revision(branch).and_then(Revision::retuned).is_some();
        let lacks_retuned = claim.status == Status::Supported && needs_retuned && plan.engine == 1;
        let [new, old] = [Side::New, controls[0]].map(runs);
        let retuned = controls.contains(&Side::Retuned).then(|| runs(Side::Retuned));
        let is_reviewed = generation.is_some_and(Generation::is_reviewed_as_real);
        let objection = frozen_test_objection(claim.status, [&new, &old], retuned.as_ref(), is_reviewed);
        let experiment = Experiment {
            mechanisms: &|late| vec![generation.map_or(Mechanism::Unchanged, |generation| generation.mechanism(late))],
            is_reviewed,
            treatment: new,
            control: old,
            unseen: None,
            mechanism_objection: objection.or_else(|| lacks_retuned.then(retuned_did_not_run)),
            control_objection: None,
        };
        experiment.gate(claim, plan)
    }
}

/// All `count` branches that were ever run count, so trying revisions until one wins gains nothing.
fn apply_holm(results: &mut [BranchResult<'_>], count: usize, alpha: f64) {
    // A gain must pass all the tests of its branch, so the largest of their p-values is the one to correct.
    let p_of = |result: &BranchResult<'_>| {
        let tests = if result.contrasts[0].estimate > 0.0 { result.contrasts.len() } else { 1 };
        result.contrasts[..tests].iter().map(|contrast| contrast.p.unwrap_or(1.0)).fold(0.0, f64::max)
    };
    let mut unadjusted: Vec<f64> = results.iter().map(p_of).collect();
    unadjusted.resize(count, 1.0);
    for ((result, adjusted), before) in results.iter_mut().zip(holm(&unadjusted)).zip(unadjusted) {
        for contrast in result.contrasts.iter_mut().filter(|contrast| contrast.p == Some(before)) {
            contrast.p = Some(adjusted);
            if adjusted >= alpha && matches!(contrast.status, Status::Supported | Status::Harm) {
                contrast.status = Status::Inconclusive;
            }
        }
    }
}
