//! Did the improver really change? Each generation's class, its probes, and what it went on to do.

use std::fmt;

use rsilab_record::{ArmRole, Chain, Change, ContentId, EventId, PublicKey, Verdict};
use serde::Serialize;

use crate::lineage::GenerationLog;
use crate::record::Record;

/// How far a revision goes, from least to most. An improver with the same bytes is no new generation, and has no class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RevisionClass {
    /// In a language that rsilab cannot read: only a review can judge it.
    NotExamined,
    SameAfterNormalising,
    ChangedCodeNeverRan,
    OnlyConstantsChanged,
    ChangedLogicRan,
}

impl fmt::Display for RevisionClass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::NotExamined => "not examined",
            Self::SameAfterNormalising => "same after normalising",
            Self::ChangedCodeNeverRan => "changed code never ran",
            Self::OnlyConstantsChanged => "only constants changed",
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
    is_recursive: bool,
}

#[derive(Debug, Serialize)]
pub struct SignedVerdict {
    pub verdict: Verdict,
    pub reason: String,
    pub reviewer: String,
    pub key: PublicKey,
}

impl Generation {
    pub fn is_recursive(&self) -> bool {
        self.is_recursive
    }

    /// Whether it differs from its parent in form alone.
    pub fn is_cosmetic(&self) -> bool {
        self.review
            .as_ref()
            .map_or(self.class == RevisionClass::SameAfterNormalising, |review| review.verdict == Verdict::Inert)
    }

    /// A signed review outranks the class and the probes.
    pub fn is_real(&self) -> bool {
        let was_observed = self.class == RevisionClass::ChangedLogicRan && self.probes == Probes::Differ;
        self.review.as_ref().map_or(was_observed, |review| review.verdict == Verdict::Real)
    }
}

pub fn of(record: &Record<'_>) -> Vec<Generation> {
    let mut generations = Vec::new();
    for (chain, lineage) in &record.lineages {
        generations.extend(lineage.generations.iter().filter_map(|log| generation(record, *chain, log)));
    }
    generations.sort_by_key(|generation| record.plan.chain_order(generation.lineage));
    generations
}

/// `None` for the starting improver.
fn generation(record: &Record<'_>, lineage: Chain, log: &GenerationLog) -> Option<Generation> {
    let (revised, revision) = log.revision.as_ref()?;
    let difference = revision.difference.as_ref()?;
    let mut reviews = record.phases.reviews.iter();
    let review =
        reviews.rfind(|(_, review)| review.body.old == revision.replaced && review.body.new == revision.improver);
    // Without a review, the change that it drove must come no earlier than the first sign that it acts differently.
    let counts_from = if review.is_some() { Some(0) } else { log.first_difference.map(|probe| probe.attempt) };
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
        improver: revision.improver,
        replaced: revision.replaced,
        class: classify(difference.change, log),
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
        }),
        shows_recursion: false,
        evidence,
        is_recursive: record.has_role(lineage, ArmRole::Recursive),
    };
    // This is a verdict, and a bundle without scores and code gives none.
    generation.shows_recursion = generation.is_real() && driven_change.is_some() && !record.scores_withheld;
    Some(generation)
}

fn classify(change: Change, log: &GenerationLog) -> RevisionClass {
    match change {
        Change::Unknown => RevisionClass::NotExamined,
        Change::Cosmetic => RevisionClass::SameAfterNormalising,
        // Text that is sent to a model counts as logic.
        Change::Text if log.first_difference.is_some() => RevisionClass::ChangedLogicRan,
        Change::Constants | Change::Text => RevisionClass::OnlyConstantsChanged,
        Change::Logic if log.changed_code_ran => RevisionClass::ChangedLogicRan,
        Change::Logic => RevisionClass::ChangedCodeNeverRan,
    }
}
