//! The claim that a revised improver took over and drove a later change.

use std::collections::BTreeSet;

use rsilab_record::ArmRole;

use super::claim::Claim;
use super::context::ClaimContext;
use crate::generations::{Generation, Probes, RevisionClass};
use crate::status::Status;

const REVIEW_HINT: &str = "Read a generation's diff, and sign a verdict, with `rsilab review`.";
const MORE_ATTEMPTS_HINT: &str = "More attempts after the revision.";

impl ClaimContext<'_> {
    pub(super) fn recursive_use(&self) -> Claim {
        if !self.record.plan.has_role(ArmRole::Recursive) {
            return Claim::new(Status::NotTested, "The study has no recursive arm.")
                .settled_by("Add `recursive` to the arms.");
        }
        let matching = |test: fn(&Generation) -> bool| -> Vec<&Generation> {
            self.recursive_generations().filter(|generation| test(generation)).collect()
        };

        let shown = matching(|generation| generation.shows_recursion);
        if !shown.is_empty() {
            let lineages = shown.iter().map(|generation| generation.lineage).collect::<BTreeSet<_>>().len();
            let reason = format!(
                "In {lineages} of {} lineages, an improver with a changed mechanism took over and got a later change \
                 installed.",
                self.record.plan.lineages
            );
            return based_on(&shown, Status::Supported, &reason);
        }

        let undecided = matching(|generation| {
            generation.review.is_none()
                && generation.class == RevisionClass::ChangedLogicRan
                && generation.probes != Probes::Differ
        });
        if !undecided.is_empty() {
            let reason = "Changed logic ran, but no probe showed it acting differently. Equal probes do not make two \
                          improvers equivalent.";
            return based_on(&undecided, Status::Inconclusive, reason).settled_by(REVIEW_HINT);
        }

        let unread = matching(|generation| {
            generation.review.is_none()
                && generation.class == RevisionClass::NotExamined
                && generation.changes_installed > 0
        });
        if !unread.is_empty() {
            let reason = "A revised improver got changes installed, but rsilab cannot read the files that changed.";
            return based_on(&unread, Status::Inconclusive, reason).settled_by(REVIEW_HINT);
        }

        let real = matching(Generation::is_real);
        if !real.is_empty() {
            let reason = "An improver with a changed mechanism took over, but then got no change to the program or \
                          the improver installed.";
            return based_on(&real, Status::NotSupported, reason).settled_by(MORE_ATTEMPTS_HINT);
        }

        let all = matching(|_| true);
        if all.iter().any(|generation| generation.attempts > 0) {
            let reason = "The revisions that acted show no changed mechanism.";
            return based_on(&all, Status::NotSupported, reason).settled_by(REVIEW_HINT);
        }
        if !all.is_empty() {
            let reason = "No revised improver ever acted.";
            return based_on(&all, Status::NotSupported, reason).settled_by(MORE_ATTEMPTS_HINT);
        }
        Claim::new(Status::NotSupported, "The starting improver stayed in charge throughout.")
            .settled_by("An improver that returns a changed `improver` when ctx.editable allows it.")
            .with_evidence(self.record.in_role(ArmRole::Recursive).map(|(_, lineage)| lineage.last))
    }
}

/// A verdict that says how these generations were judged, and cites their events.
fn based_on(generations: &[&Generation], status: Status, reason: &str) -> Claim {
    let basis = match generations.iter().filter(|generation| generation.review.is_some()).count() {
        0 => "the ladder and the paired probes",
        reviewed if reviewed == generations.len() => "signed reviews, which outrank the ladder",
        _ => "signed reviews for some generations, and on the ladder for the others",
    };
    let evidence = generations.iter().flat_map(|generation| generation.evidence.iter().copied());
    Claim::new(status, format!("{reason} This rests on {basis}.")).with_evidence(evidence)
}
