//! Did the improver really change? Each generation's class, its probes, and what it went on to do.

use std::fmt;

use rsilab_record::{Chain, Change, ContentId, EventId, PublicKey, Review, Signed, Verdict};
use serde::Serialize;

use crate::lineage::GenerationLog;
use crate::record::Record;

/// How far a revision goes, from least to most. An improver with the same bytes is no new generation, and has no class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RevisionClass {
    /// In a language, or a form, that rsilab cannot read: only a review can judge it.
    NotExamined,
    SameAfterNormalising,
    ChangedCodeNeverRan,
    OnlyConstantsChanged,
    /// A model was sent other words. They may be a better method, or notes, which are memory.
    OnlyPromptChanged,
    ChangedLogicRan,
}

impl fmt::Display for RevisionClass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::NotExamined => "not examined",
            Self::SameAfterNormalising => "same after normalising",
            Self::ChangedCodeNeverRan => "changed code never ran",
            Self::OnlyConstantsChanged => "only constants changed",
            Self::OnlyPromptChanged => "only a prompt changed",
            Self::ChangedLogicRan => "changed logic ran",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Probes {
    None,
    /// On the inputs that it met, which says nothing of others.
    Equal,
    Differ,
}

#[derive(Debug, Serialize)]
pub struct Generation {
    pub lineage: Chain,
    pub generation: u32,
    pub parent: u32,
    pub installed_at: u64,
    /// How many attempts later a probe first saw it act differently.
    #[serde(skip)]
    pub(crate) attempts_to_differ: Option<u64>,
    pub improver: ContentId,
    pub replaced: ContentId,
    #[serde(rename = "rung")]
    pub class: RevisionClass,
    pub probes: Probes,
    /// How many attempts it drove, and in how many of them a change to P or I was installed.
    pub attempts: u64,
    pub changes_installed: u64,
    pub rolled_back: bool,
    pub unloaded: Vec<String>,
    pub review: Option<SignedVerdict>,
    /// Whether it is a changed mechanism that went on to change the system.
    pub shows_recursion: bool,
    pub evidence: Vec<EventId>,
    #[serde(skip)]
    pub(crate) change: Change,
    /// Whether it has other constants, text or comments than its parent.
    #[serde(skip)]
    pub(crate) has_lesser_change: bool,
    #[serde(skip)]
    is_recursive: bool,
    /// That of the last review before the final families were opened.
    #[serde(skip)]
    timely_verdict: Option<Verdict>,
    /// Whether a later review calls it inert.
    #[serde(skip)]
    has_late_doubt: bool,
    /// Whether it did, or a descendant with the same logic.
    #[serde(skip)]
    pub(crate) got_change_installed: bool,
    /// Whether it got a change installed once it was known to act differently.
    #[serde(skip)]
    drove_change: bool,
}

#[derive(Debug, Serialize)]
pub struct SignedVerdict {
    pub verdict: Verdict,
    pub reason: String,
    pub reviewer: String,
    pub key: PublicKey,
    /// Such a review can lower a verdict, and never lift one.
    pub after_assess: bool,
}

/// Whether an improver's mechanism differs from an earlier one's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Mechanism {
    Unchanged,
    /// Only a review can tell.
    Undecided,
    Changed,
}

/// A review signed with the results in view may take a gain away. It may not take away a null or a loss.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LateReviews {
    Heeded,
    Ignored,
}

impl Generation {
    pub fn is_recursive(&self) -> bool {
        self.is_recursive
    }

    pub fn is_real(&self) -> bool {
        self.mechanism(LateReviews::Heeded) == Mechanism::Changed
    }

    pub(crate) fn is_reviewed_as_inert(&self) -> bool {
        self.has_late_doubt || self.timely_verdict == Some(Verdict::Inert)
    }

    pub(crate) fn is_reviewed_as_real(&self) -> bool {
        self.timely_verdict == Some(Verdict::Real) && self.class != RevisionClass::SameAfterNormalising
    }

    /// A signed review outranks the class and the probes, but cannot make the same code into other code.
    pub(crate) fn mechanism(&self, late_reviews: LateReviews) -> Mechanism {
        if self.timely_verdict == Some(Verdict::Inert) || (self.has_late_doubt && late_reviews == LateReviews::Heeded) {
            return Mechanism::Unchanged;
        }
        match self.class {
            _ if self.is_reviewed_as_real() => Mechanism::Changed,
            RevisionClass::ChangedLogicRan if self.probes == Probes::Differ => Mechanism::Changed,
            RevisionClass::ChangedLogicRan | RevisionClass::OnlyPromptChanged | RevisionClass::NotExamined => {
                Mechanism::Undecided
            }
            RevisionClass::ChangedCodeNeverRan if self.attempts == 0 => Mechanism::Undecided,
            _ => Mechanism::Unchanged,
        }
    }

    /// Whether a changed mechanism went on to change the system.
    pub(crate) fn recursion(&self, late_reviews: LateReviews) -> Mechanism {
        match self.mechanism(late_reviews) {
            _ if !self.got_change_installed => Mechanism::Unchanged,
            Mechanism::Changed if !self.drove_change => Mechanism::Undecided,
            mechanism => mechanism,
        }
    }
}

pub fn of(record: &Record<'_>) -> Vec<Generation> {
    let mut generations = Vec::new();
    for (chain, lineage) in record.lineages.iter().filter(|(chain, _)| matches!(chain, Chain::Develop { .. })) {
        generations.extend(lineage.generations.iter().filter_map(|log| generation(record, *chain, log)));
    }
    generations.sort_by_key(|generation| record.plan.chain_order(generation.lineage));
    generations
}

/// `None` for the starting improver.
fn generation(record: &Record<'_>, lineage: Chain, log: &GenerationLog) -> Option<Generation> {
    let (revised, revision) = log.revision.as_deref()?;
    let difference = revision.difference.as_ref()?;
    let change = log.change()?;
    let is_of_it = |(_, review): &&(EventId, Signed<Review>)| {
        (review.body.old, review.body.new) == (revision.replaced, revision.improver)
    };
    let timely = record.phases.reviews.iter().rfind(is_of_it);
    let late = || record.phases.late_reviews.iter().filter(is_of_it);
    let late_doubt = late().rfind(|(_, review)| review.body.verdict == Verdict::Inert);
    // The one that counts, or failing that the last.
    let review = late_doubt.or(timely).or(late().next_back());
    // Without a review, the change that it drove must come no earlier than the first sign that it acts differently.
    let counts_from = if timely.is_some() { Some(0) } else { log.first_difference.map(|probe| probe.attempt) };
    let driven_change = log.last_install.filter(|install| counts_from.is_some_and(|first| install.attempt >= first));

    let mut evidence = vec![*revised];
    evidence.extend(log.first_difference.map(|probe| probe.event));
    evidence.extend(driven_change.map(|install| install.event));
    evidence.extend(review.map(|(event, _)| *event));
    let mut generation = Generation {
        lineage,
        generation: revision.generation,
        parent: log.parent,
        installed_at: revision.attempt,
        attempts_to_differ: log.first_difference.map(|first| first.attempt.saturating_sub(revision.attempt)),
        improver: revision.improver,
        replaced: revision.replaced,
        class: classify(change, log),
        probes: match (log.first_difference, log.conclusive_probes) {
            (Some(_), _) => Probes::Differ,
            (None, 0) => Probes::None,
            (None, _) => Probes::Equal,
        },
        attempts: log.attempts,
        changes_installed: log.installs,
        rolled_back: log.rolled_back,
        unloaded: difference.unloaded.clone(),
        review: review.map(|(_, review)| SignedVerdict {
            verdict: review.body.verdict,
            reason: review.body.reason.clone(),
            reviewer: review.body.reviewer.clone(),
            key: review.key,
            after_assess: late_doubt.is_some() || timely.is_none(),
        }),
        shows_recursion: false,
        evidence,
        change,
        has_lesser_change: difference.old_logic() != Some(revision.replaced),
        is_recursive: record.is_recursive(lineage),
        timely_verdict: timely.map(|(_, review)| review.body.verdict),
        has_late_doubt: late_doubt.is_some(),
        got_change_installed: log.last_install.is_some(),
        drove_change: driven_change.is_some(),
    };
    // This is a verdict, and a bundle without scores and code gives none.
    generation.shows_recursion =
        generation.recursion(LateReviews::Heeded) == Mechanism::Changed && !record.scores_withheld;
    Some(generation)
}

fn classify(change: Change, log: &GenerationLog) -> RevisionClass {
    match change {
        Change::Unknown => RevisionClass::NotExamined,
        Change::Cosmetic => RevisionClass::SameAfterNormalising,
        Change::Text if log.first_difference.is_some() => RevisionClass::OnlyPromptChanged,
        Change::Constants | Change::Text => RevisionClass::OnlyConstantsChanged,
        Change::Logic if log.changed_code_ran => RevisionClass::ChangedLogicRan,
        Change::Logic => RevisionClass::ChangedCodeNeverRan,
    }
}
