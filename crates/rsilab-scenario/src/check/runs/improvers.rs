//! Which improver a run's attempts install and call, and whether a revision ever takes over.

use std::collections::{HashMap, HashSet};

use rsilab_input::wording::quoted;
use rsilab_record::ArmRole;
use rsilab_record::FindingCode::{InertRevision, UnchangedImprover, UnusedRevision};

use super::Run;
use super::attempt::NO_PARENT;
use super::lineage::mismatch;
use crate::check::Findings;
use crate::check::lenient::{is_nothing, mentions, name};

/// Returns whether a revised improver is recorded as driving a later change.
pub fn check(run: &Run, findings: &mut Findings) -> bool {
    let mut improvers = Improvers::new(run);
    for index in 0..run.attempts.len() {
        improvers.acts(index, findings);
        improvers.results(index, findings);
    }
    improvers.later_calls(findings);
    improvers.conclude(findings)
}

/// An improver with a hash that the run had not seen.
struct Revision<'a> {
    attempt: usize,
    reference: &'a str,
    installed: bool,
    acted: bool,
    drove_change: bool,
}

struct Improvers<'a> {
    run: &'a Run<'a>,
    /// The installed improver, or `None` where the record leaves it open.
    current: Option<&'a str>,
    /// Each reference's hash, where one is recorded.
    hashes: HashMap<&'a str, Option<&'a str>>,
    /// Each hash's place in `revisions`; the first improver has none.
    generations: HashMap<&'a str, Option<usize>>,
    revisions: Vec<Revision<'a>>,
    /// The fixed optimiser of `external-tuning`.
    optimizer: Option<&'a str>,
    relabelled: Option<usize>,
    bypassed: HashSet<&'a str>,
}

impl<'a> Improvers<'a> {
    fn new(run: &'a Run<'a>) -> Self {
        let declared = |key: &str| run.root.get("condition_and_reset")?.get(key).and_then(name);
        let first_acting = run.attempts.first().and_then(|attempt| attempt.acting);
        let current = declared("improver_artifact_ref").or(first_acting);
        let hash = declared("improver_hash");
        Self {
            run,
            current,
            hashes: current.map(|reference| (reference, hash)).into_iter().collect(),
            generations: hash.map(|hash| (hash, None)).into_iter().collect(),
            revisions: Vec::new(),
            optimizer: None,
            relabelled: None,
            bypassed: HashSet::new(),
        }
    }

    fn hash(&self, reference: &str) -> Option<&'a str> {
        *self.hashes.get(reference)?
    }

    fn same_content(&self, a: &str, b: &str) -> bool {
        a == b || self.hash(a).is_some_and(|hash| self.hash(b) == Some(hash))
    }

    fn acts(&mut self, index: usize, findings: &mut Findings) {
        let attempt = &self.run.attempts[index];
        let Some(acting) = attempt.acting else { return };
        let current = *self.current.get_or_insert(acting);
        if acting != current {
            if self.run.arm == Some(ArmRole::ExternalTuning) && *self.optimizer.get_or_insert(acting) == acting {
                return;
            }
            if !self.hashes.contains_key(acting) {
                let cause = format!("the acting improver {} was never installed", quoted(acting));
                return mismatch(attempt, "acting_improver_ref", cause, findings);
            }
            if attempt.decision.branched && !self.run.is_own {
                self.current = Some(acting);
            } else if (self.run.is_own || !self.same_content(acting, current)) && self.bypassed.insert(current) {
                let current = quoted(current);
                let acting = quoted(acting);
                let cause = format!("{current} is installed, but {acting} acts, and no rollback is recorded");
                findings.fault(
                    UnusedRevision,
                    attempt.node.place_of("acting_improver_ref"),
                    cause + ". Call what is installed.",
                );
            }
        }
        if self.run.is_own
            && acting == current
            && let Some(rule) = attempt.selection_rule
            && rule != acting
            && self.hash(acting).is_some_and(|hash| hash != rule)
        {
            mismatch(attempt, "selection_rule_version", "this is not the hash of the acting improver", findings);
        }
        let generation = self.hash(acting).and_then(|hash| *self.generations.get(hash)?);
        if let Some(revision) = generation.map(|index| &mut self.revisions[index]) {
            revision.acted = true;
            revision.drove_change |= attempt.modified_system();
        }
    }

    fn results(&mut self, index: usize, findings: &mut Findings) {
        let attempt = &self.run.attempts[index];
        let before = self.current;
        let decision = &attempt.decision;
        let Some(reference) = attempt.improver else {
            self.current = None;
            return;
        };
        let is_known = self.hashes.contains_key(reference);
        let recorded = self.hashes.entry(reference).or_default();
        if let Some(hash) = attempt.hash.filter(|hash| *recorded.get_or_insert(hash) != *hash) {
            let cause = format!("{} has the hash {} here and another before", quoted(reference), quoted(hash));
            mismatch(attempt, "improver_hash", cause, findings);
        }
        let changed = before.is_some_and(|before| before != reference);
        let is_new = changed && !is_known && attempt.hash.is_none_or(|hash| !self.generations.contains_key(hash));
        if let Some(hash) = attempt.hash {
            self.generations.entry(hash).or_insert(is_new.then_some(self.revisions.len()));
        }
        let installed = decision.installed != Some(false);
        if is_new {
            self.revisions.push(Revision { attempt: index, reference, installed, acted: false, drove_change: false });
        } else if changed && !decision.rolled_back && before.is_some_and(|before| self.same_content(before, reference))
        {
            self.relabelled.get_or_insert(index);
        }
        self.parentage(index, before, is_new, findings);

        let listed = decision.parts.as_ref().is_some_and(|parts| parts.contains(&"improver"));
        if changed && installed && self.run.is_control() {
            mismatch(attempt, "improver_artifact_ref", "the improver changes in an arm that keeps it fixed", findings);
        } else if self.run.is_own && before.is_some() && changed != listed && !decision.rolled_back {
            mismatch(
                attempt,
                "improver_artifact_ref",
                "the improver and the list of installed parts disagree",
                findings,
            );
        } else if is_new && attempt.version.is_some() && attempt.version == attempt.parent_version && installed {
            mismatch(attempt, "system_version", "the improver changes but the system's version does not", findings);
        }
        self.current = match decision.rolled_back_to {
            Some(target) if self.hashes.contains_key(target) => Some(target),
            Some(target) if self.run.is_own => {
                let cause = format!("the rollback is to {}, which was never installed", quoted(target));
                mismatch(attempt, "decision_and_installation", cause, findings);
                None
            }
            _ if decision.rolled_back => None,
            _ if installed || self.run.is_own => Some(reference),
            _ => before,
        };
    }

    fn parentage(&self, index: usize, before: Option<&str>, is_new: bool, findings: &mut Findings) {
        let attempt = &self.run.attempts[index];
        let (Some(reference), Some(parent)) = (attempt.improver, attempt.parent_improver) else { return };
        let above = index.checked_sub(1).map(|above| &self.run.attempts[above]);
        let cause =
            match above.filter(|above| above.improver == Some(reference)).and_then(|above| above.parent_improver) {
                _ if parent == reference => "an improver cannot be its own parent".into(),
                Some(earlier) if earlier != parent && before == Some(reference) && !attempt.decision.rolled_back => {
                    format!("the improver is unchanged, but its parent was {} before", quoted(earlier))
                }
                _ => match before.filter(|_| is_new) {
                    Some(before)
                        if !self.same_content(parent, before)
                            && (self.run.is_own || attempt.acting != Some(parent)) =>
                    {
                        format!("the revision replaces {}, but names {} as its parent", quoted(before), quoted(parent))
                    }
                    None if self.run.is_own && parent != NO_PARENT && !self.hashes.contains_key(parent) => {
                        format!("the parent {} is no improver of this run", quoted(parent))
                    }
                    _ => return,
                },
            };
        mismatch(attempt, "parent_improver_ref", cause, findings);
    }

    fn later_calls(&self, findings: &mut Findings) {
        let attempts = &self.run.attempts;
        let last_call: HashMap<&str, usize> =
            attempts.iter().zip(0..).filter_map(|(a, at)| Some((a.acting?, at))).collect();
        let all_named = attempts.iter().all(|attempt| attempt.acting.is_some());
        for revision in self.revisions.iter().filter(|_| all_named) {
            let attempt = &attempts[revision.attempt];
            let Some(calls) = attempt.later_calls else { continue };
            // Prose may say anything, and a list may name another improver as the one that was called.
            let mut names_other = false;
            calls.walk(&mut |node| {
                names_other |=
                    node.text().is_some_and(|text| text != revision.reference && self.hashes.contains_key(text))
            });
            let claims_calls = calls.text().is_none() && !is_nothing(calls) && !names_other;
            let called = revision.acted || last_call.get(revision.reference).is_some_and(|&at| at > revision.attempt);
            let called_next =
                attempts.get(revision.attempt + 1).is_some_and(|next| next.acting == Some(revision.reference));
            let too_many = calls.get("count").and_then(|count| count.number())
                > Some((attempts.len() - revision.attempt - 1) as f64);
            if claims_calls && !called || self.run.is_own && too_many {
                mismatch(
                    attempt,
                    "later_calls",
                    "the later attempts do not hold the calls that are listed here",
                    findings,
                );
            } else if is_nothing(calls) && called_next {
                mismatch(attempt, "later_calls", "no later call is listed, but the next attempt is one", findings);
            }
        }
    }

    fn conclude(&self, findings: &mut Findings) -> bool {
        let run = self.run;
        let used = self.revisions.iter().any(|revision| revision.drove_change);
        let contradicts =
            !used && mentions(&run.claims.words, &["mechanism", "recurs", "ability", "overall", "revision"]);
        let place = |index: usize| &run.attempts[index].node.place;
        if let Some(index) = self.relabelled {
            run.observe(
                InertRevision,
                place(index),
                "an improver is relabelled but keeps its hash",
                contradicts,
                findings,
            );
        }
        let idle = self.revisions.iter().find(|revision| !revision.acted || !used);
        if let Some(revision) = idle.filter(|revision| !self.bypassed.contains(revision.reference)) {
            let message = match (revision.installed, revision.acted) {
                (_, true) => "a revised improver acts but never changes the system",
                (true, false) => "a revised improver is installed but never acts",
                (false, false) => "a revised improver is saved but never installed",
            };
            run.observe(UnusedRevision, place(revision.attempt), message, contradicts && !run.is_control(), findings);
        }
        if self.revisions.is_empty()
            && !run.is_control()
            && run.attempts.iter().all(|attempt| attempt.improver.is_some())
        {
            run.observe(
                UnchangedImprover,
                &run.root.place,
                "the first improver stays in charge",
                contradicts,
                findings,
            );
        }
        used
    }
}
