//! The claim that one particular revision helped: a generation against its parent, both frozen, from one checkpoint.

use rsilab_record::{Branch, Chain, Side};
use rsilab_stats::holm;

use super::claim::{Claim, Objection, REVIEW_HINT};
use super::context::ClaimContext;
use super::experiment::{Design, Experiment};
use super::gate::Gate;
use super::retuned::LogicTest;
use super::short_test::too_short;
use crate::contrasts::Contrast;
use crate::generations::{Generation, Mechanism};
use crate::status::Status;

const COLUMNS: &str = "development families";
/// A record that claims more is not given the memory to list them.
const MAX_BRANCHES: usize = 1_000_000;
/// Of several branches, the one whose status comes first here decides the claim.
const PRECEDENCE: [Status; 5] =
    [Status::Supported, Status::Harm, Status::Inconclusive, Status::NoMeaningfulEffect, Status::NotSupported];

const EARLIER: [Side; 2] = [Side::EarlierNew, Side::EarlierOld];

struct BranchTest<'a> {
    experiment: Experiment<'a>,
    generation: Option<&'a Generation>,
    came_with_other_changes: bool,
}

impl ClaimContext<'_> {
    fn branch_tests(&self) -> impl Iterator<Item = BranchTest<'_>> {
        let record = self.record;
        record.phases.branches.iter().zip(0..).map(move |((_, branch), number)| {
            let Branch { lineage, generation, repeats, .. } = *branch;
            let chain = record.recursive_chain(lineage).map_or(String::new(), |chain| chain.to_string());
            let design = Design::Branch { number, repeats, generation: format!("generation {generation} of {chain}") };
            BranchTest {
                experiment: Experiment { record, design, unseen: None },
                generation: self.generations_of(lineage).iter().find(|found| found.generation == generation),
                came_with_other_changes: record
                    .branched_generation(branch)
                    .is_some_and(|log| log.came_with_other_changes),
            }
        })
    }

    pub(super) fn branch_follow_ups(&self) -> Vec<Chain> {
        self.branch_tests().filter(|test| test.experiment.has_gain()).flat_map(|test| test.follow_ups()).collect()
    }

    pub(super) fn revision_effect(&self) -> Claim {
        let declared = self.record.phases.branches.iter().map(|(event, _)| *event);
        let claims = self.branch_tests().zip(declared).map(|(test, event)| Some(test.claim()?.with_evidence([event])));
        let Some(mut claims) = claims.collect::<Option<Vec<_>>>() else {
            return Claim::new(Status::Inconclusive, "A branch was stopped before its end.")
                .settled_by("Run the same `rsilab branch` command again.");
        };
        let count = claims.len().max(self.record.branches_in_ledger.min(MAX_BRANCHES));
        apply_holm(&mut claims, count, self.record.plan.analysis.tested_alpha());

        let contrasts = claims.iter_mut().flat_map(|claim| std::mem::take(&mut claim.contrasts)).collect();
        let follow_ups = claims.iter_mut().flat_map(|claim| std::mem::take(&mut claim.follow_ups)).collect();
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
        Claim { contrasts, follow_ups, ..claim }
    }
}

impl BranchTest<'_> {
    fn logic_test(&self) -> LogicTest<'_> {
        LogicTest::new(&self.experiment, |_| Vec::from_iter(self.generation))
    }

    fn follow_ups(&self) -> Vec<Chain> {
        let earlier = self.experiment.rows().flat_map(|row| EARLIER.map(|side| self.experiment.chains(row, side)));
        self.logic_test()
            .chains()
            .into_iter()
            .chain(earlier.flatten().filter(|_| self.came_with_other_changes))
            .collect()
    }

    /// `None` if the branch was stopped before its end.
    fn claim(&self) -> Option<Claim> {
        let contrast = self.experiment.contrast(Side::New, Side::Old)?;
        let mut claim = Claim::from_contrast(&contrast, COLUMNS, self.experiment.record.plan);
        claim.reasons[0].insert_str(0, "On the development families, ");
        let is_reviewed = self.generation.is_some_and(Generation::is_reviewed_as_real);
        let mut control_objection = None;
        if claim.status == Status::Supported && self.came_with_other_changes {
            let earlier = self.experiment.contrast(Side::EarlierNew, Side::EarlierOld);
            control_objection = self.unreadable_start(earlier.as_ref(), is_reviewed);
            claim.follow_ups.extend(earlier);
        }
        let (claim, objection) = self.logic_test().apply(claim);
        let gate = Gate {
            experiment: &self.experiment,
            mechanisms: &|late| vec![self.generation.map_or(Mechanism::Unchanged, |it| it.mechanism(late))],
            is_reviewed,
            mechanism_objection: objection
                .or_else(|| too_short(&self.experiment, claim.status, &[Vec::from_iter(self.generation)], None)),
            control_objection,
        };
        Some(gate.apply(claim).with_contrasts(vec![contrast]))
    }

    /// The revising attempt may have written history, or a program, in a form that only its successor reads. So a gain must also hold
    /// when both start from before that attempt.
    fn unreadable_start(&self, earlier: Option<&Contrast>, is_reviewed: bool) -> Option<Objection> {
        let doubt = |why: &str, step| {
            let reason = format!(
                "The parent may be unable to read the history or the program that came with the revision: {why}"
            );
            Some(Objection::new(Status::Inconclusive, reason, step))
        };
        let [new, old] = EARLIER.map(|side| self.experiment.runs(side));
        match earlier {
            None => doubt("no branch ran from before it.", "Run the same `rsilab branch` command again."),
            Some(contrast) if contrast.status == Status::Supported => None,
            Some(_) if new.fails_more_than(&old) && is_reviewed => None,
            Some(_) if new.fails_more_than(&old) => doubt("the new generation fails without it.", REVIEW_HINT),
            Some(contrast) => doubt(
                &contrast.to_string(),
                "The ability test, in which both start from the first program and history.",
            ),
        }
    }
}

/// All `count` branches that were ever run count, so trying revisions until one wins gains nothing.
fn apply_holm(claims: &mut [Claim], count: usize, alpha: f64) {
    // A gain must pass all the tests of its branch, so the largest of their p-values is the one to correct.
    let p_of = |claim: &Claim| {
        let passed = claim.follow_ups.iter().filter(|contrast| contrast.status == Status::Supported);
        claim.contrasts.iter().chain(passed).map(|contrast| contrast.p.unwrap_or(1.0)).fold(0.0, f64::max)
    };
    let mut unadjusted: Vec<f64> = claims.iter().map(p_of).collect();
    unadjusted.resize(count, 1.0);
    for ((claim, adjusted), before) in claims.iter_mut().zip(holm(&unadjusted)).zip(unadjusted) {
        let is_lost = |status| adjusted >= alpha && matches!(status, Status::Supported | Status::Harm);
        for contrast in claim.contrasts.iter_mut().chain(&mut claim.follow_ups) {
            if contrast.p == Some(before) && is_lost(contrast.status) {
                contrast.status = Status::Inconclusive;
            }
            contrast.p = contrast.p.map(|p| if p == before { adjusted } else { (p * adjusted / before).min(1.0) });
        }
        if is_lost(claim.status) {
            claim.status = Status::Inconclusive;
            claim.reasons.insert(0, format!("With {count} branches tried, this result could be chance."));
            claim.would_settle = Some("More repeats.".to_owned());
        }
    }
}
