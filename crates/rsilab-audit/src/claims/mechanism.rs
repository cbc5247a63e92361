//! The claim that a revised improver took over and drove a later change.

use std::collections::BTreeSet;

use rsilab_record::ArmRole;

use super::{Case, Claim, Status};
use crate::{Generation, Probes, RevisionClass};

impl Case<'_> {
    pub(super) fn recursive_use(&self) -> Claim {
        if !self.record.plan.has_role(ArmRole::Recursive) {
            return Claim::new(Status::NotTested, "The study has no recursive arm.")
                .settled_by("Add `recursive` to the arms.");
        }
        let all: Vec<&Generation> = self.generations.iter().filter(|generation| generation.is_recursive()).collect();
        let those = |test: fn(&Generation) -> bool| {
            all.iter().copied().filter(|generation| test(generation)).collect::<Vec<_>>()
        };
        let shown = those(|generation| generation.shows_recursion);
        let undecided =
            those(|g| g.review.is_none() && g.rung == RevisionClass::ChangedLogicRan && g.probes != Probes::Differ);
        let unread = those(|g| g.review.is_none() && g.rung == RevisionClass::NotExamined && g.changes_installed > 0);
        let real = those(Generation::is_real);
        let review = "Read a generation's diff, and sign a verdict, with `rsilab review`.";

        let (mut claim, witnesses) = if !shown.is_empty() {
            let lineages = shown.iter().map(|generation| generation.lineage).collect::<BTreeSet<_>>().len();
            let reason = format!(
                "In {lineages} of {} lineages, an improver with a changed mechanism took over and got a later change installed.",
                self.record.plan.lineages
            );
            (Claim::new(Status::Supported, reason), shown)
        } else if !undecided.is_empty() {
            let reason = "Changed logic ran, but no probe showed it acting differently. Equal probes do not make two improvers equivalent.";
            (Claim::new(Status::Inconclusive, reason).settled_by(review), undecided)
        } else if !unread.is_empty() {
            let reason =
                "A revised improver got changes installed, but rsilab cannot read its language to say what changed.";
            (Claim::new(Status::Inconclusive, reason).settled_by(review), unread)
        } else if !real.is_empty() {
            let reason = "An improver with a changed mechanism took over, but then got no change to the program or the improver installed.";
            (Claim::new(Status::NotSupported, reason).settled_by("More attempts after the revision."), real)
        } else if all.iter().any(|generation| generation.attempts > 0) {
            (
                Claim::new(Status::NotSupported, "The revisions that acted show no changed mechanism.")
                    .settled_by(review),
                all,
            )
        } else if !all.is_empty() {
            (
                Claim::new(Status::NotSupported, "No revised improver ever acted.")
                    .settled_by("More attempts after the revision."),
                all,
            )
        } else {
            let step = "An improver that returns a changed `improver` when ctx.editable allows it.";
            let claim =
                Claim::new(Status::NotSupported, "The starting improver stayed in charge throughout.").settled_by(step);
            return claim.resting_on(self.record.in_role(ArmRole::Recursive).map(|(_, lineage)| lineage.last));
        };
        let basis = match witnesses.iter().filter(|generation| generation.review.is_some()).count() {
            0 => "the ladder and the paired probes",
            reviewed if reviewed == witnesses.len() => "signed reviews, which outrank the ladder",
            _ => "signed reviews for some generations, and on the ladder for the others",
        };
        claim.reasons[0] += &format!(" This rests on {basis}.");
        claim.resting_on(witnesses.iter().flat_map(|generation| generation.evidence.iter().copied()))
    }
}
