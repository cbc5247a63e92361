//! Events: what the runner observed, in the order it happened.
//!
//! Invariant: an event holds no time, path, host or worker, so that replay reproduces it to the byte. Scores are in
//! the outcome's own unit. Enums are externally tagged, because `arbitrary_precision` breaks the other forms.

use serde::{Deserialize, Serialize};

use crate::{
    Chain, Change, ContentId, Cost, EventId, EvidenceLevel, Leak, Lines, Part, Resource, Review, Signed, System,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Event {
    pub chain: Chain,
    pub seq: u64,
    pub prev: Option<EventId>,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[allow(
    clippy::large_enum_variant,
    reason = "events stream past one at a time, and the large kinds are the common ones"
)]
pub enum Body {
    Locked {
        plan: ContentId,
        leaks: Vec<Leak>,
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
    Assessed {},
    Branched(Branch),
    Omitted(Omission),
    Reviewed(Signed<Review>),

    Started(Started),
    Called(Called),
    Evaluated(Receipt),
    Tried(Trial),
    Refused(Refusal),
    Attempted(Attempt),
    Revised(Revision),
    Probed(Probe),
    RolledBack(Rollback),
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
    pub arm: crate::Arm,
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

/// A call that cannot be recomputed, stored whole so that replay can read it back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Called {
    /// `None` within the runner's own scoring.
    pub attempt: Option<u64>,
    /// Names the request and its place in the chain.
    pub key: ContentId,
    pub callee: Callee,
    /// An artifact: the request and its reply, or for the judge its results.
    pub record: ContentId,
    /// Only for a model, and not if its server rejected the request.
    pub usage: Option<Usage>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Callee {
    Model,
    Judge,
    Workspace,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Usage {
    pub model: String,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// The server gave no counts, so these come from the lengths of the texts.
    pub estimated: bool,
}

impl Usage {
    pub fn cost(&self) -> Cost {
        Cost { tokens: self.input_tokens.saturating_add(self.output_tokens), ..Cost::default() }
    }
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
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CaseFailure {
    pub case: String,
    pub failure: Failure,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// The code raised an error or returned nonsense.
    Error,
    /// It passed a limit on steps or queries.
    Limit,
    /// It took its process down.
    Killed,
    /// It used up its time: the one outcome that a clock decides.
    TimedOut,
    OverBudget,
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
    /// A case that is protected or does not exist: the broker cannot tell which.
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
    /// Its generation; `None` for the fixed optimiser of `external-tuning`.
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

/// A history as its predecessor's first `kept` entries and an artifact of further ones.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HistoryDelta {
    pub kept: u64,
    pub added: ContentId,
    pub result: ContentId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Decision {
    /// `denied` holds the improver where the `no-install` arm selected one.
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

/// The generation's predecessor, run on the inputs of the attempt before this event.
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
    pub exhausted: Resource,
    pub system: System,
    pub spent: Cost,
}

impl Failure {
    /// Longer messages are cut: they come from untrusted code.
    pub const MAX_CHARS: usize = 500;

    pub fn new(kind: FailureKind, message: impl AsRef<str>) -> Self {
        Self { kind, message: message.as_ref().chars().take(Self::MAX_CHARS).collect() }
    }
}

impl Body {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Locked { .. } => "locked",
            Self::Frozen { .. } => "frozen",
            Self::Opened { .. } => "opened",
            Self::Assessed {} => "assessed",
            Self::Branched(_) => "branched",
            Self::Omitted(_) => "omitted",
            Self::Reviewed(_) => "reviewed",
            Self::Started(_) => "started",
            Self::Called(_) => "called",
            Self::Evaluated(_) => "evaluated",
            Self::Tried(_) => "tried",
            Self::Refused(_) => "refused",
            Self::Attempted(_) => "attempted",
            Self::Revised(_) => "revised",
            Self::Probed(_) => "probed",
            Self::RolledBack(_) => "rolled_back",
            Self::Scored(_) => "scored",
            Self::Ended(_) => "ended",
        }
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
            Self::Called(called) => called.attempt,
            _ => None,
        }
    }

    /// The one of its artifacts that may copy recorded outcomes, and so may be withheld in version 1.
    pub fn restricted_artifact(&self) -> Option<ContentId> {
        match self {
            Self::Called(called) => Some(called.record),
            Self::Attempted(attempt) => attempt.candidate.as_ref()?.history.map(|delta| delta.added),
            _ => None,
        }
    }

    /// The artifacts that the event brings into the study.
    pub fn artifacts(&self) -> Vec<ContentId> {
        match self {
            Self::Locked { plan, .. } => vec![*plan],
            Self::Started(started) => vec![started.system.program, started.system.improver],
            Self::Called(called) => vec![called.record],
            Self::Evaluated(receipt) => vec![receipt.program],
            Self::Tried(trial) => vec![trial.improver, trial.program],
            Self::Attempted(Attempt { candidate: Some(candidate), .. }) => {
                let added = candidate.history.map(|delta| delta.added);
                [candidate.program, candidate.improver, added].into_iter().flatten().collect()
            }
            Self::Revised(revision) => revision.difference.iter().map(|difference| difference.control).collect(),
            _ => Vec::new(),
        }
    }
}
