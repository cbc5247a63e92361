//! The verdict on each claim. Every path to `supported` is spelled out; anything else falls to a weaker status.

mod effects;
mod experiments;
mod mechanism;
mod trust;

use std::collections::BTreeMap;

use rsilab_record::{Chain, ClaimName, EventId, FindingCode};
use rsilab_stats::MIN_LINEAGES;
use serde::Serialize;

use crate::findings::Faults;
use crate::{Contrast, Generation, Record};

const MAX_EVIDENCE: usize = 24;
const UNFAIR_FAILURE_GAP: f64 = 0.25;
const HEED: &str = "An improver that heeds ctx.editable: `rsilab log` shows the failures.";
const SIGNERS_WORD: &str = " This is the signer's word: the bundle cannot be replayed.";

pub const NO_FINAL_FAMILIES: &str = "No family was held out, so every score is on material that the system has seen. \
    It can be developed on, but cannot show progress on, or transfer to, unseen problems.";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Supported,
    NotSupported,
    NoMeaningfulEffect,
    Harm,
    Inconclusive,
    NotTested,
    Invalid,
}

impl From<rsilab_stats::Status> for Status {
    fn from(status: rsilab_stats::Status) -> Self {
        match status {
            rsilab_stats::Status::Supported => Self::Supported,
            rsilab_stats::Status::NoMeaningfulEffect => Self::NoMeaningfulEffect,
            rsilab_stats::Status::Harm => Self::Harm,
            rsilab_stats::Status::Inconclusive => Self::Inconclusive,
        }
    }
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Serialize)]
pub struct Claim {
    pub status: Status,
    /// The one that decided the status comes first.
    pub reasons: Vec<String>,
    /// What the verdict speaks for.
    pub scope: String,
    pub would_settle: Option<String>,
    pub evidence: Vec<EventId>,
    pub contrasts: Vec<Contrast>,
}

impl Claim {
    fn new(status: Status, reason: impl Into<String>) -> Self {
        Self {
            status,
            reasons: vec![reason.into()],
            scope: String::new(),
            would_settle: None,
            evidence: Vec::new(),
            contrasts: Vec::new(),
        }
    }

    /// Takes its status from one contrast.
    fn from_contrast(contrast: &Contrast, columns: &str) -> Self {
        let mut claim = Self::new(contrast.status, contrast.in_words());
        let (rows, count) = contrast.shape();
        if rows < MIN_LINEAGES {
            claim.reasons.push(format!(
                "With fewer than {MIN_LINEAGES} lineages, false positives can exceed their stated rate."
            ));
        }
        if count == 1 {
            claim.reasons.push("With one family, the result speaks for that one problem only.".to_owned());
        }
        if contrast.rests_on_failures {
            return claim.settled_by("A failure score that is no better than the worst outcome.");
        }
        claim.would_settle = (contrast.status == Status::Inconclusive).then(|| match contrast.size_to_settle {
            Some(size) if size.lineages > rows || size.families > count => {
                format!(
                    "About {} lineages and {} {columns} would detect an effect of the margin's size.",
                    size.lineages, size.families
                )
            }
            Some(_) => format!(
                "The effect lies near the edge of what this size can tell: repeat with more lineages and new {columns}."
            ),
            None if contrast.margin.is_none() => {
                "Declare a margin, so that a null can be told from too small a study.".to_owned()
            }
            None => format!("At least {MIN_LINEAGES} lineages whose results differ, on several {columns}."),
        });
        claim
    }

    fn settled_by(self, step: impl Into<String>) -> Self {
        Self { would_settle: Some(step.into()), ..self }
    }

    fn resting_on(mut self, events: impl IntoIterator<Item = EventId>) -> Self {
        self.evidence.extend(events.into_iter().take(MAX_EVIDENCE.saturating_sub(self.evidence.len())));
        self
    }

    fn showing(self, contrasts: Vec<Contrast>) -> Self {
        let claim = self.resting_on(contrasts.iter().flat_map(|contrast| contrast.evidence.iter().copied()));
        Self { contrasts, ..claim }
    }

    /// Replaces the status, and keeps what was said before as further reasons.
    fn overruled(mut self, status: Status, reason: impl Into<String>, step: impl Into<String>) -> Self {
        self.reasons.insert(0, reason.into());
        Self { status, ..self.settled_by(step) }
    }
}

/// What every claim is decided from.
struct Case<'a> {
    record: &'a Record<'a>,
    generations: &'a [Generation],
    faults: &'a Faults,
}

pub fn decide(record: &Record<'_>, generations: &[Generation], faults: &Faults) -> BTreeMap<ClaimName, Claim> {
    let case = Case { record, generations, faults };
    let unseen =
        format!("{} final families, at this budget and from this start.", record.plan.held_out.families().len());
    let scopes = [
        (ClaimName::ScientificReplay, "The starting program on the development families."),
        (ClaimName::ScientificProgress, &unseen),
        (ClaimName::RecursiveUse, "The mechanism only: it says nothing of benefit."),
        (ClaimName::ActualExecution, "The record as it was signed; `rsilab verify --replay` runs it again."),
        (ClaimName::ImprovementAbility, "The last improver against the first, both frozen, in the planned workspaces."),
        (ClaimName::OverallEffect, &unseen),
        (ClaimName::Transfer, "Families like the final ones that the ledger shows nobody had met."),
        (ClaimName::AssessmentIntegrity, "What the runner can see: not what people knew, which the standing covers."),
        (ClaimName::RevisionEffect, "The revisions that were branched, on the development families only."),
        (ClaimName::ExternalTuning, &unseen),
    ];
    let decided = |(name, scope): (ClaimName, &str)| {
        let mut claim = case.guarded(name, case.tested(name));
        if record.cannot_be_replayed && !record.scores_withheld && claim.status != Status::NotTested {
            claim.reasons[0] += SIGNERS_WORD;
        }
        (name, Claim { scope: scope.to_owned(), ..claim })
    };
    scopes.into_iter().map(decided).collect()
}

impl Case<'_> {
    fn tested(&self, name: ClaimName) -> Claim {
        // Nobody can replay such a bundle, so a forged one would earn any verdict that was given here.
        if self.record.scores_withheld {
            return Claim::new(Status::Inconclusive, "The evidence for a verdict is withheld from this bundle.")
                .settled_by("A whole bundle, from its signer.");
        }
        match name {
            ClaimName::ScientificReplay => self.scientific_replay(),
            ClaimName::ScientificProgress => self.scientific_progress(),
            ClaimName::RecursiveUse => self.recursive_use(),
            ClaimName::ActualExecution => self.actual_execution(),
            ClaimName::ImprovementAbility => self.improvement_ability(),
            ClaimName::OverallEffect => self.overall_effect(self.recursive_use().status),
            ClaimName::Transfer => self.transfer(),
            ClaimName::AssessmentIntegrity => self.assessment_integrity(),
            ClaimName::RevisionEffect => self.revision_effect(),
            ClaimName::ExternalTuning => self.external_tuning(self.recursive_use().status),
        }
    }

    /// Applies what outranks any claim's own test.
    fn guarded(&self, name: ClaimName, claim: Claim) -> Claim {
        let rests_on_split =
            !matches!(name, ClaimName::ScientificReplay | ClaimName::RecursiveUse | ClaimName::ActualExecution);
        let unknown = self.record.plan.unknowns.iter().find(|unknown| unknown.blocks.contains(&name));
        if self.faults.breached && rests_on_split {
            claim.overruled(
                Status::Invalid,
                "Protected outcomes reached development: see the findings.",
                "A new study, with new final families.",
            )
        } else if self.faults.has(FindingCode::RecordMismatch) {
            claim.overruled(
                Status::Invalid,
                "The record does not reconcile: see the findings.",
                "An intact copy of the record, or a new run.",
            )
        } else if self.faults.has(FindingCode::GroupLeakage) && rests_on_split {
            let step = "Put related groups in one family, and run a new study.";
            claim
                .overruled(Status::Invalid, "Related groups lie on both sides of the split.", step)
                .resting_on(self.record.phases.locked)
        } else if self.record.plan.task.is_unisolated
            && rests_on_split
            && name != ClaimName::AssessmentIntegrity
            && claim.status != Status::NotTested
        {
            claim.overruled(
                Status::Invalid,
                "The candidate could read its evaluator, so the scores prove nothing.",
                "See `assessment_integrity`.",
            )
        } else if claim.status != Status::NotTested && !(self.record.sealed && self.record.phases.frozen.is_some()) {
            claim.overruled(
                Status::Inconclusive,
                "The study is unfinished, so nobody has signed it.",
                "Run the command that was stopped again.",
            )
        } else if let Some(unknown) =
            unknown.filter(|_| matches!(claim.status, Status::Supported | Status::NoMeaningfulEffect))
        {
            let reason = format!("The scenario gives `{}` as unknown.", unknown.field);
            claim.overruled(Status::Inconclusive, reason, "Fill it in, and run a new study.")
        } else {
            claim
        }
    }

    /// Whether the second group of lineages had a fair run beside the first: it did not if far more of its attempts
    /// crashed or were invalid.
    fn unfair_control(&self, ours: impl Fn(Chain) -> bool, theirs: impl Fn(Chain) -> bool) -> Option<String> {
        let failing = |picks: &dyn Fn(Chain) -> bool| {
            let lineages = self.record.lineages.iter().filter(|(chain, _)| picks(**chain));
            let (wasted, all) = lineages
                .fold((0.0, 0.0), |(wasted, all), (_, l)| (wasted + l.wasted as f64, all + l.spent.attempts as f64));
            wasted / f64::max(all, 1.0)
        };
        let share = failing(&theirs);
        (share > failing(&ours) + UNFAIR_FAILURE_GAP).then(|| {
            format!(
                "{:.0}% of the control's attempts crashed or were invalid, so it was no fair control.",
                100.0 * share
            )
        })
    }

    /// Why a claim about the final families cannot be tested yet.
    fn unassessed(&self) -> Option<Claim> {
        if self.record.plan.held_out.cases.is_empty() {
            return Some(
                Claim::new(Status::NotTested, NO_FINAL_FAMILIES)
                    .settled_by("Data with at least four unrelated families."),
            );
        }
        let claim =
            Claim::new(Status::NotTested, "The final families have not been assessed.").settled_by("`rsilab assess`.");
        self.record.phases.assessed.is_none().then_some(claim)
    }
}
