//! Did the improver really change? Each generation's place on the ladder, its probes, and what it went on to do.

use rsilab_record::{ArmRole, Chain, Change, ContentId, EventId, Probe, ProbeOutcome, PublicKey, Revision, Verdict};
use serde::Serialize;

use crate::Record;

/// What was observed of one generation while its lineage ran.
pub struct Tenure {
    pub hash: ContentId,
    pub parent: u32,
    /// `None` for the starting improver.
    pub revision: Option<(EventId, Revision)>,
    pub rolled_back: bool,
    attempts: u64,
    installs: u64,
    last_install: Option<(u64, EventId)>,
    probes: u32,
    ran: bool,
    is_nondeterministic: bool,
    first_difference: Option<(u64, EventId)>,
}

impl Tenure {
    pub fn new(hash: ContentId, parent: u32, revision: Option<(EventId, Revision)>) -> Self {
        let (attempts, installs, probes) = (0, 0, 0);
        Self {
            hash,
            parent,
            revision,
            rolled_back: false,
            attempts,
            installs,
            last_install: None,
            probes,
            ran: false,
            is_nondeterministic: false,
            first_difference: None,
        }
    }

    pub fn act(&mut self, id: EventId, attempt: u64, changed_code: bool) {
        self.attempts += 1;
        if changed_code {
            (self.installs, self.last_install) = (self.installs + 1, Some((attempt, id)));
        }
    }

    pub fn probe(&mut self, id: EventId, probe: &Probe) {
        self.ran |= !(probe.changed_ran.is_empty() && probe.deleted_ran.is_empty());
        self.probes += u32::from(matches!(probe.outcome, ProbeOutcome::Equal {} | ProbeOutcome::Differs { .. }));
        // Code that has once differed from itself would in time pass that check by luck.
        self.is_nondeterministic |= matches!(probe.outcome, ProbeOutcome::Nondeterministic {});
        if self.is_nondeterministic {
            self.probes = 0;
            return;
        }
        let change = self.revision.as_ref().and_then(|(_, revision)| Some(revision.difference.as_ref()?.change));
        if matches!(probe.outcome, ProbeOutcome::Differs { in_prompt, .. } if in_prompt || change != Some(Change::Text))
        {
            self.first_difference.get_or_insert((probe.attempt, id));
        }
    }
}

/// The lowest rung, the same bytes, makes no generation and so has no place here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RevisionClass {
    /// In a language that rsilab cannot read: only a review can place it.
    NotExamined,
    SameAfterNormalising,
    ChangedCodeNeverRan,
    OnlyConstantsChanged,
    ChangedLogicRan,
}

impl RevisionClass {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::NotExamined => "not examined",
            Self::SameAfterNormalising => "same after normalising",
            Self::ChangedCodeNeverRan => "changed code never ran",
            Self::OnlyConstantsChanged => "only constants changed",
            Self::ChangedLogicRan => "changed logic ran",
        }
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
    pub rung: RevisionClass,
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
            .map_or(self.rung == RevisionClass::SameAfterNormalising, |review| review.verdict == Verdict::Inert)
    }

    /// A signed review outranks the ladder.
    pub fn is_real(&self) -> bool {
        let by_ladder = self.rung == RevisionClass::ChangedLogicRan && self.probes == Probes::Differ;
        self.review.as_ref().map_or(by_ladder, |review| review.verdict == Verdict::Real)
    }
}

pub fn generations(record: &Record<'_>) -> Vec<Generation> {
    let tenures =
        record.lineages.iter().flat_map(|(chain, lineage)| lineage.tenures.iter().map(move |tenure| (*chain, tenure)));
    let mut generations: Vec<_> = tenures.filter_map(|(chain, tenure)| place(record, chain, tenure)).collect();
    generations.sort_by_key(|generation| record.plan.chain_order(generation.lineage));
    generations
}

fn place(record: &Record<'_>, lineage: Chain, tenure: &Tenure) -> Option<Generation> {
    let (revised, revision) = tenure.revision.as_ref()?;
    let difference = revision.difference.as_ref()?;
    let review = record
        .phases
        .reviews
        .iter()
        .rfind(|(_, review, _)| (review.old, review.new) == (revision.replaced, revision.improver));
    // Without a review, the change that it drove must come no earlier than the first sign that it acts differently.
    let since = if review.is_some() { Some(0) } else { tenure.first_difference.map(|(attempt, _)| attempt) };
    let drove = tenure.last_install.filter(|(attempt, _)| since.is_some_and(|since| *attempt >= since));
    let later =
        [tenure.first_difference.map(|probe| probe.1), drove.map(|install| install.1), review.map(|review| review.0)];
    let generation = Generation {
        lineage,
        generation: revision.generation,
        parent: tenure.parent,
        installed_at: revision.attempt,
        improver: revision.improver,
        replaced: revision.replaced,
        rung: match difference.change {
            Change::Cosmetic => RevisionClass::SameAfterNormalising,
            // Text that is sent to a model counts as logic.
            Change::Text if tenure.first_difference.is_some() => RevisionClass::ChangedLogicRan,
            Change::Unknown => RevisionClass::NotExamined,
            Change::Constants | Change::Text => RevisionClass::OnlyConstantsChanged,
            Change::Logic if tenure.ran => RevisionClass::ChangedLogicRan,
            Change::Logic => RevisionClass::ChangedCodeNeverRan,
        },
        probes: match (tenure.first_difference, tenure.probes) {
            (Some(_), _) => Probes::Differ,
            (None, 0) => Probes::None,
            (None, _) => Probes::Equal,
        },
        attempts: tenure.attempts,
        changes_installed: tenure.installs,
        rolled_back: tenure.rolled_back,
        unloaded: difference.unloaded.clone(),
        review: review.map(|(_, review, key)| SignedVerdict {
            verdict: review.verdict,
            reason: review.reason.clone(),
            reviewer: review.reviewer.clone(),
            key: *key,
        }),
        shows_recursion: false,
        is_recursive: matches!(lineage, Chain::Develop { arm, .. } if Some(arm) == record.name_in_role(ArmRole::Recursive)),
        evidence: [*revised].into_iter().chain(later.into_iter().flatten()).collect(),
    };
    // This is a verdict, and a bundle without scores and code gives none.
    let shows_recursion = generation.is_real() && drove.is_some() && !record.scores_withheld;
    Some(Generation { shows_recursion, ..generation })
}
