//! How hard a lineage tried: what it tested, and which of its attempts failed.

use std::collections::{BTreeMap, BTreeSet};

use rsilab_record::{Attempt, Body, ContentId, Decision, Failure, FailureKind, Part, System};

const MAX_FAILURE_KINDS: usize = 12;
const MAX_FAILURE_KIND_CHARS: usize = 40;
/// No rule asks whether there were more.
const MAX_CANDIDATES: usize = 3;

#[derive(Default)]
pub struct Effort {
    /// Attempts that crashed, were invalid or reported a failure of their own.
    pub failed: u64,
    /// Those of them that tested a candidate that worked on some case, and reported a failure only because they turned it down.
    pub rejections: u64,
    /// Those of them in which the improver itself raised an error.
    pub errors: u64,
    /// Attempts that ended in an answer or a commit, and the first failure among the others.
    pub commits: u64,
    pub first_crash: Option<Failure>,
    /// Whether it tested other programs, and whether any of them ran on some case.
    pub has_tested: bool,
    pub has_tested_one_that_ran: bool,
    /// Attempts that failed, asked for something or changed code.
    pub active: u64,
    /// Of an arm's fixed optimiser: its attempts, and those in which it crashed, was invalid or gave up untested.
    pub optimizer_attempts: u64,
    pub optimizer_failures: u64,
    /// The attempts that first changed the improver, and last changed the program; 0 if none did.
    pub first_revision: u64,
    pub last_new_program: u64,
    /// What the improver said went wrong, by the words before the colon.
    pub reported_failures: BTreeMap<String, u64>,
    /// The first few programs that it tested or installed, and histories that it tested, beside the installed ones.
    candidates: BTreeSet<ContentId>,
    /// These three are of the attempt that is being read.
    has_asked: bool,
    has_working_candidate: bool,
    has_tried: bool,
}

impl Effort {
    pub fn candidates(&self) -> &BTreeSet<ContentId> {
        &self.candidates
    }

    /// `installed` is the system before the event.
    pub fn observe(&mut self, body: &Body, installed: System) {
        self.has_asked |= body.is_call() && body.attempt().is_some();
        match body {
            Body::Evaluated(receipt) if receipt.program != installed.program => {
                self.has_working_candidate |= receipt.failures.len() < receipt.cases.len();
                self.has_tested = true;
                self.has_tested_one_that_ran |= self.has_working_candidate;
                self.add_candidate(receipt.program);
            }
            Body::Evaluated(receipt) if receipt.history != installed.history => self.add_candidate(receipt.history),
            Body::Tried(trial) => self.has_tried |= trial.failure.is_none(),
            Body::Attempted(attempt) => self.end_attempt(attempt, installed),
            Body::Revised(revision) if self.first_revision == 0 => self.first_revision = revision.attempt,
            _ => {}
        }
    }

    fn add_candidate(&mut self, id: ContentId) {
        if self.candidates.len() < MAX_CANDIDATES {
            self.candidates.insert(id);
        }
    }

    fn end_attempt(&mut self, attempt: &Attempt, before: System) {
        let reported = attempt.candidate.as_ref().and_then(|candidate| candidate.failure.as_ref());
        reported.into_iter().for_each(|failure| self.count_reported_failure(failure));
        let (has_crashed, changes_code) = match &attempt.decision {
            // Running out of budget is how a lineage ends.
            Decision::Failed(failure) => (failure.kind != FailureKind::OverBudget, false),
            Decision::Invalid { .. } => (true, false),
            Decision::Installed { parts, .. } => (false, parts.iter().any(|part| *part != Part::History)),
            Decision::Unchanged {} => (false, false),
        };
        match &attempt.decision {
            Decision::Failed(failure) if has_crashed => _ = self.first_crash.get_or_insert_with(|| failure.clone()),
            Decision::Failed(_) => {}
            _ => self.commits += u64::from(attempt.span.is_none_or(|span| span.commits)),
        }
        if attempt.system.program != before.program {
            self.add_candidate(attempt.system.program);
            self.last_new_program = attempt.attempt;
        }
        let has_failed = has_crashed || reported.is_some();
        self.failed += u64::from(has_failed);
        if attempt.generation.is_none() {
            self.optimizer_attempts += 1;
            self.optimizer_failures +=
                u64::from(has_crashed || (has_failed && !self.has_working_candidate && !self.has_tried));
        }
        self.errors += u64::from(matches!(&attempt.decision, Decision::Failed(it) if it.kind == FailureKind::Error));
        self.rejections += u64::from(has_failed && !has_crashed && self.has_working_candidate);
        self.active += u64::from(has_failed || changes_code || self.has_asked);
        (self.has_asked, self.has_working_candidate, self.has_tried) = (false, false, false);
    }

    fn count_reported_failure(&mut self, failure: &str) {
        let mut kind: String =
            failure.chars().take_while(|letter| *letter != ':').take(MAX_FAILURE_KIND_CHARS).collect();
        if self.reported_failures.len() >= MAX_FAILURE_KINDS && !self.reported_failures.contains_key(&kind) {
            kind = "other".to_owned();
        }
        *self.reported_failures.entry(kind).or_default() += 1;
    }
}
