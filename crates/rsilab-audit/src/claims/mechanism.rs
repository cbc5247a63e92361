//! The claim that a revised improver took over and drove a later change.

use std::collections::{BTreeMap, BTreeSet};

use rsilab_record::ArmRole;

use super::claim::{Claim, REVIEW_HINT};
use super::context::ClaimContext;
use crate::generations::{Generation, LateReviews, Mechanism, RevisionClass};
use crate::status::Status;

impl ClaimContext<'_> {
    pub(super) fn recursive_use(&self) -> Claim {
        if !self.record.plan.has_role(ArmRole::Recursive) && self.recursive_generations().next().is_none() {
            return Claim::new(Status::NotTested, "The study has no recursive arm.")
                .settled_by("Add `recursive` to the arms.");
        }
        let all: Vec<&Generation> = self.recursive_generations().collect();
        if all.is_empty() {
            return Claim::new(Status::NotSupported, "The starting improver stayed in charge throughout.")
                .settled_by("An improver that returns a changed `improver` when ctx.editable allows it.")
                .with_evidence(self.record.in_role(ArmRole::Recursive).map(|(_, lineage)| lineage.last));
        }
        let with = |wanted: Mechanism| -> Vec<&Generation> {
            all.iter().copied().filter(|generation| generation.recursion(LateReviews::Heeded) == wanted).collect()
        };

        let shown = with(Mechanism::Changed);
        if !shown.is_empty() {
            let lineages = shown.iter().map(|generation| generation.lineage).collect::<BTreeSet<_>>().len();
            let reason = format!(
                "In {lineages} of {} lineages, an improver with a changed mechanism took over and got a later change \
                 installed.",
                self.record.plan.lineages
            );
            return based_on(&shown, Status::Supported, &reason);
        }
        let undecided = with(Mechanism::Undecided);
        if !undecided.is_empty() {
            let reason = format!("Only a review can tell. {}", account_of(&all));
            return based_on(&undecided, Status::Inconclusive, &reason).settled_by(REVIEW_HINT);
        }
        let step = if all.iter().any(|generation| generation.mechanism(LateReviews::Heeded) > Mechanism::Unchanged) {
            "More attempts after the revision."
        } else {
            "Revisions that change logic: `rsilab review STUDY` lists these."
        };
        based_on(&all, Status::NotSupported, &account_of(&all)).settled_by(step)
    }
}

/// Accounts for every revision, so that what is said is true of the whole study.
fn account_of(generations: &[&Generation]) -> String {
    let mut counts = BTreeMap::<&str, usize>::new();
    generations.iter().for_each(|generation| *counts.entry(shortfall(generation)).or_default() += 1);
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    match (&counts[..], generations.len()) {
        ([(what, _)], 1) => format!("The one revision {what}."),
        ([(what, _)], all) => format!("All {all} revisions {what}."),
        (_, all) => {
            let parts: Vec<String> = counts.iter().map(|(what, count)| format!("{count} {what}")).collect();
            format!("Of {all} revisions, {}.", parts.join("; "))
        }
    }
}

/// Why a generation does not show recursion, in the past tense.
fn shortfall(generation: &Generation) -> &'static str {
    match generation.class {
        _ if generation.attempts == 0 => "never acted",
        _ if generation.is_reviewed_as_inert() => "proved inert on review",
        _ if generation.is_real() && !generation.got_change_installed => {
            "changed the mechanism, and then got no change installed"
        }
        _ if generation.is_real() => "got changes installed only before a probe showed a difference",
        RevisionClass::SameAfterNormalising => "changed nothing but form",
        RevisionClass::OnlyConstantsChanged => "changed only constants or data",
        RevisionClass::OnlyPromptChanged => "changed only the words of a prompt, which may be notes and so memory",
        RevisionClass::ChangedCodeNeverRan => "changed code that never ran",
        RevisionClass::ChangedLogicRan => "changed logic that no probe showed acting differently",
        RevisionClass::NotExamined => "changed code that rsilab cannot read",
    }
}

/// A verdict that says how these generations were judged, and cites their events.
fn based_on(generations: &[&Generation], status: Status, reason: &str) -> Claim {
    let is_reviewed = |generation: &&&Generation| generation.is_reviewed_as_real() || generation.is_reviewed_as_inert();
    let basis = match generations.iter().filter(is_reviewed).count() {
        0 => "the ladder and the paired probes",
        reviewed if reviewed == generations.len() => "signed reviews, which outrank the ladder",
        _ => "signed reviews for some generations, and on the ladder for the others",
    };
    let evidence = generations.iter().flat_map(|generation| generation.evidence.iter().copied());
    Claim::new(status, format!("{reason} This rests on {basis}.")).with_evidence(evidence)
}
