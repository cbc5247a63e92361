//! Events: what the runner observed, in the order it happened.
//!
//! Invariant: an event holds no time, path, host or worker, so that replay can reproduce it. Scores are in
//! the outcome's own unit. Enums are externally tagged, because `arbitrary_precision` breaks the other forms.

use serde::{Deserialize, Serialize};

use crate::{
    ArmName, CallKey, Called, CaseFailure, Chain, Change, ContentId, Cost, EventId, EvidenceLevel, Failure, Leak,
    Lines, Part, Resource, Reused, Review, Side, Signed, System, TimeOut,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Event {
    pub chain: Chain,
    pub seq: u64,
    pub prev: Option<EventId>,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[strum(serialize_all = "snake_case")]
#[allow(
    clippy::large_enum_variant,
    reason = "events stream past one at a time, and the large kinds are the common ones"
)]
pub enum Body {
    Locked {
        plan: ContentId,
        leaks: Vec<Leak>,
        /// Names the version of the search that found the leaks. `None` in format 1.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        leak_check: Option<ContentId>,
    },
    /// `lineages` chains the last event ids of all development lineages.
    Frozen {
        lineages: ContentId,
    },
    /// The final families were opened. `unexposed` are those that nobody had met.
    Opened {
        standing: EvidenceLevel,
        reasons: Vec<String>,
        unexposed: Vec<String>,
    },
    Assessed {
        /// Why it confirms nothing, whatever its standing was when it was opened.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        reasons: Vec<String>,
    },
    Branched(Branch),
    Omitted(Omission),
    Reviewed(Signed<Review>),

    Started(Started),
    Called(Called),
    Evaluated(Receipt),
    Tried(Trial),
    Refused(Refusal),
    TimedOut(TimeOut),
    Attempted(Attempt),
    Revised(Revision),
    Probed(Probe),
    RolledBack(Rollback),
    /// How the installed improver differs from the lineage's first: at its end, and in a retuned lineage after each
    /// change too. Format 1 has no such event.
    Compared(Difference),
    Scored(Scoring),
    Ended(Ending),
}

/// Old against new improver, from the moment that one generation of a recursive lineage was installed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Branch {
    pub lineage: u32,
    pub generation: u32,
    pub repeats: u32,
    pub budget: Cost,
}

/// A lineage's last scoring is run again, with the same seeds and without the entries of its history that have this id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Omission {
    pub arm: ArmName,
    pub lineage: u32,
    pub entry: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Started {
    pub plan: ContentId,
    pub system: System,
    /// The first improver's identity, which does not depend on file names.
    pub improver_hash: ContentId,
    pub budget: Cost,
}

/// One `ctx.evaluate`, or the scoring that ends a trial.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Receipt {
    pub attempt: u64,
    /// How many trials enclose the call.
    pub depth: u32,
    pub program: ContentId,
    pub history: ContentId,
    pub seed: i64,
    /// The cases that ran: fewer than were asked for if the budget ran out.
    pub cases: Vec<String>,
    pub scores: Vec<f64>,
    pub failures: Vec<CaseFailure>,
    /// A digest of every query and its answer.
    pub queries: ContentId,
    pub cost: Cost,
    /// With it, the evaluation can be run again without the improver that asked for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<CallKey>,
}

/// One `ctx.trial`. Its evaluations come before it, as receipts one level deeper.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trial {
    pub attempt: u64,
    pub depth: u32,
    pub improver: ContentId,
    /// Whether the caller's history held this improver's code.
    pub from_history: bool,
    pub budget: Cost,
    pub seed: i64,
    pub attempts: u64,
    /// The program that it ended with.
    pub program: ContentId,
    pub failure: Option<Failure>,
    /// The tried improver's own steps.
    pub cost: Cost,
}

/// A request for something out of reach.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Refusal {
    pub attempt: u64,
    pub wanted: DeniedAccess,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum DeniedAccess {
    /// A case that is held out or does not exist: the broker cannot tell which.
    Case(String),
    /// An edit to something immutable: the judge, the scenario, a pinned file or a path outside the system.
    Edit(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Attempt {
    /// From 1.
    pub attempt: u64,
    /// The improver that the runner called.
    pub acting: ContentId,
    /// Its generation; `None` for an arm's fixed optimiser.
    pub generation: Option<u32>,
    pub candidate: Option<Candidate>,
    pub decision: Decision,
    /// The system afterwards.
    pub system: System,
    /// How many receipts and trials belong to the attempt.
    pub calls: u64,
    pub own_steps: u64,
    /// Everything charged: the receipts, the trials, the own steps and the attempt.
    pub cost: Cost,
    pub log: Vec<String>,
    /// Only for an improver with its own loop.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub span: Option<Span>,
}

/// How an attempt lies in the life of a process.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Span {
    /// The process is that of the attempt before.
    pub continues: bool,
    /// It ended in a commit, and not with the process.
    pub commits: bool,
}

/// What the improver selected: the parts that differ from the installed ones.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Candidate {
    pub program: Option<ContentId>,
    pub improver: Option<ContentId>,
    pub history: Option<HistoryDelta>,
    /// The improver's own words, and so not evidence.
    pub parent: Option<String>,
    pub hypothesis: Option<String>,
    /// Why it has nothing to offer, such as a model's edit that did not apply.
    pub failure: Option<String>,
}

/// A [`crate::HistoryPatch`] as it is stored, with its new entries in an artifact.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HistoryDelta {
    pub kept: u64,
    pub added: ContentId,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reused: Vec<Reused>,
    /// The id of the history that it leads to.
    pub result: ContentId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Decision {
    /// `denied` holds the parts that the arm may edit, but does not install.
    Installed {
        parts: Vec<Part>,
        denied: Vec<Part>,
    },
    /// The improver selected no change.
    Unchanged {},
    Invalid {
        reason: String,
    },
    Failed(Failure),
}

impl Decision {
    /// Why the improver failed. Running out of budget is how a lineage ends, and no crash.
    pub fn crash(&self) -> Option<&Failure> {
        match self {
            Self::Failed(failure) if failure.kind != crate::FailureKind::OverBudget => Some(failure),
            _ => None,
        }
    }
}

/// The attempt before it installed an improver with other bytes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Revision {
    pub attempt: u64,
    /// A new number if the improver is distinct; otherwise that of the generation with the same `improver_hash`.
    pub generation: u32,
    pub improver: ContentId,
    pub improver_hash: ContentId,
    pub replaced: ContentId,
    /// `None` if the improver is not distinct.
    pub difference: Option<Difference>,
}

/// A [`crate::Comparison`] as it is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Difference {
    pub change: Change,
    pub changed: Lines,
    pub deleted: Lines,
    pub unloaded: Vec<String>,
    pub discarded: crate::Discarded,
    pub control: ContentId,
}

/// The generation's predecessor, run on the inputs of the attempt before this event. That attempt is the generation's own,
/// or that of a descendant with the same logic.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Probe {
    pub attempt: u64,
    pub generation: u32,
    /// The changed statements that ran in the attempt, and the deleted ones that ran in the probe.
    pub changed_ran: Lines,
    pub deleted_ran: Lines,
    pub outcome: ProbeOutcome,
    /// Not charged to the lineage.
    pub audit_steps: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum ProbeOutcome {
    Equal {},
    Differs {
        at: String,
        in_prompt: bool,
    },
    /// A limit or a discarded call came between the two. That is no difference of mechanism.
    Unfinished(Failure),
    /// Given the same inputs and replies, the generation differs from itself too.
    #[serde(rename = "unsteady")]
    Nondeterministic {},
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rollback {
    pub attempt: u64,
    pub generation: u32,
    pub improver: ContentId,
}

/// The runner's own scoring of a program. No improver sees it, and no lineage is charged for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scoring {
    pub after_attempt: u64,
    pub program: ContentId,
    pub history: ContentId,
    /// Each case's mean over the repeats, in the order of case ids.
    pub scores: Vec<f64>,
    /// Each failed run as a repeat and a failure.
    pub failures: Vec<(u32, CaseFailure)>,
    pub queries: ContentId,
    pub audit_cost: Cost,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ending {
    /// `None` for a fixed program, and for an improver that stopped spending.
    pub exhausted: Option<Resource>,
    pub system: System,
    pub spent: Cost,
}

impl Attempt {
    /// The change to the history, if it took effect.
    pub fn installed_history(&self) -> Option<&HistoryDelta> {
        let is_installed =
            matches!(&self.decision, Decision::Installed { parts, .. } if parts.contains(&Part::History));
        self.candidate.as_ref()?.history.as_ref().filter(|_| is_installed)
    }
}

impl Revision {
    /// On one side of a branch: the installed improver, and the one that acts in its place.
    pub fn improvers_of(&self, side: Side) -> (ContentId, Option<ContentId>) {
        match (side, self.difference.as_ref().and_then(Difference::old_logic)) {
            (Side::Retuned | Side::EarlierOld, Some(old_logic)) => (self.improver, Some(old_logic)),
            (Side::Old | Side::EarlierOld, _) => (self.replaced, None),
            (Side::New | Side::EarlierNew | Side::Retuned, _) => (self.improver, None),
        }
    }
}

impl Difference {
    /// The old improver's logic with the new one's constants and text. `None` if that is the new improver itself.
    pub fn old_logic(&self) -> Option<ContentId> {
        (self.change >= Change::Logic).then_some(self.control)
    }
}

impl HistoryDelta {
    /// `added` is the contents of its artifact.
    pub fn with_entries(&self, added: Vec<crate::Entry>) -> crate::HistoryPatch {
        crate::HistoryPatch { kept: self.kept, added, reused: self.reused.clone() }
    }
}

impl Body {
    pub fn kind(&self) -> &'static str {
        self.into()
    }

    /// Whether it stands for one of the calls that come before an attempt's decision or a scoring. Their order is that
    /// in which they arrived, which threads can change, so nothing may depend on it.
    pub fn is_call(&self) -> bool {
        matches!(self, Self::Called(_) | Self::Evaluated(_) | Self::Tried(_) | Self::Refused(_) | Self::TimedOut(_))
    }

    /// The attempt that the event belongs to.
    pub fn attempt(&self) -> Option<u64> {
        match self {
            Self::Evaluated(Receipt { attempt, .. })
            | Self::Tried(Trial { attempt, .. })
            | Self::Refused(Refusal { attempt, .. })
            | Self::Attempted(Attempt { attempt, .. })
            | Self::Revised(Revision { attempt, .. })
            | Self::Probed(Probe { attempt, .. })
            | Self::RolledBack(Rollback { attempt, .. }) => Some(*attempt),
            Self::Called(Called { attempt, .. }) | Self::TimedOut(TimeOut { attempt, .. }) => *attempt,
            _ => None,
        }
    }

    /// The one of its artifacts that may copy recorded outcomes: a call's record, or new entries of a history.
    pub fn restricted_artifact(&self) -> Option<ContentId> {
        match self {
            Self::Called(called) => Some(called.record),
            Self::Attempted(attempt) => Some(attempt.candidate.as_ref()?.history.as_ref()?.added),
            _ => None,
        }
    }

    /// The programs and improvers that it names. Each is a [`crate::Manifest`], which may name further artifacts.
    pub fn code(&self) -> Vec<ContentId> {
        match self {
            Self::Started(started) => vec![started.system.program, started.system.improver],
            Self::Evaluated(receipt) => vec![receipt.program],
            Self::Tried(trial) => vec![trial.improver, trial.program],
            Self::Attempted(Attempt { candidate: Some(candidate), .. }) => {
                candidate.program.into_iter().chain(candidate.improver).collect()
            }
            Self::Revised(revision) => revision.difference.iter().map(|difference| difference.control).collect(),
            Self::Compared(difference) => vec![difference.control],
            _ => Vec::new(),
        }
    }

    /// The artifacts that it names itself.
    pub fn artifacts(&self) -> Vec<ContentId> {
        match self {
            Self::Locked { plan, .. } => vec![*plan],
            _ => self.code().into_iter().chain(self.restricted_artifact()).collect(),
        }
    }
}
