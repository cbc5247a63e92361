//! How hard a lineage tried: what it tested, and which of its attempts failed.

use std::collections::{BTreeMap, BTreeSet};

use rsilab_record::{Attempt, Body, ContentId, Cost, Decision, Failure, FailureKind, Resource, System};

const MAX_FAILURE_KINDS: usize = 12;
const MAX_FAILURE_KIND_CHARS: usize = 40;
/// No rule asks whether there were more.
const MAX_CANDIDATES: usize = 3;

#[derive(Default)]
pub struct Effort {
    /// Attempts that crashed, were invalid or reported a failure of their own.
    pub failed: u64,
    /// Those of them that only reported one.
    pub reports: u64,
    /// Those of them that tested a candidate that worked on some case, and reported a failure only because they turned it down.
    rejections: u64,
    /// Those of them in which the improver itself raised an error.
    pub errors: u64,
    /// Attempts that ended in an answer or a commit.
    pub commits: u64,
    /// Of the first attempt that crashed or was invalid.
    pub first_crash: Option<Failure>,
    /// Attempts that tested a candidate that worked, and those of them that then crashed or were invalid.
    pub tests: u64,
    pub crashes_after_tests: u64,
    /// In its last attempt.
    pub has_run_over_budget: bool,
    pub has_installed_history: bool,
    /// Whether it tested other programs, and whether any of them ran on some case.
    pub has_tested: bool,
    pub has_tested_one_that_ran: bool,
    pub first_candidate_error: Option<String>,
    /// Attempts that failed, asked for something or changed code.
    active: u64,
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
    /// A sum over every program that it tested, to tell runs apart.
    pub fingerprint: u64,
    /// Of the attempts since it last spent anything that has a cap: those that reported a failure, and that crashed.
    closing_reports: u64,
    closing_crashes: u64,
    /// These three are of the attempt that is being read.
    has_asked: bool,
    has_working_candidate: bool,
    has_tried: bool,
}

impl Effort {
    pub fn candidates(&self) -> &BTreeSet<ContentId> {
        &self.candidates
    }

    /// The attempts that failed, and those that count. An improver that has finished, or can pay for no more, is called
    /// all the same. It may say so each time; and where only that ends a lineage, the same crash counts once.
    pub fn failures(&self, budget: &Cost) -> [u64; 2] {
        let reports = if self.candidates.is_empty() { 0 } else { self.closing_reports };
        let crashes = if budget.cap(Resource::Attempts).is_some() { 0 } else { self.closing_crashes.saturating_sub(1) };
        [self.failed - self.rejections, self.active].map(|count| count - reports - crashes)
    }

    /// `installed` is the system before the event.
    pub fn observe(&mut self, body: &Body, installed: System, budget: &Cost) {
        self.has_asked |= body.is_call() && body.attempt().is_some();
        match body {
            Body::Evaluated(receipt) if receipt.program != installed.program => {
                self.has_working_candidate |= receipt.failures.len() < receipt.cases.len();
                self.has_tested = true;
                if self.first_candidate_error.is_none() {
                    self.first_candidate_error = receipt.failures.first().map(|failed| failed.failure.message.clone());
                }
                let part = receipt.program.0.first_chunk().copied().map_or(0, u64::from_le_bytes);
                self.fingerprint = self.fingerprint.wrapping_add(part);
                self.has_tested_one_that_ran |= receipt.failures.len() < receipt.cases.len();
                self.add_candidate(receipt.program);
            }
            Body::Evaluated(receipt) if receipt.history != installed.history => {
                self.has_working_candidate |= receipt.failures.len() < receipt.cases.len();
                self.add_candidate(receipt.history);
            }
            Body::Tried(trial) => self.has_tried |= trial.failure.is_none(),
            Body::Attempted(attempt) => self.end_attempt(attempt, installed, budget),
            Body::Revised(revision) if self.first_revision == 0 => self.first_revision = revision.attempt,
            _ => {}
        }
    }

    fn add_candidate(&mut self, id: ContentId) {
        if self.candidates.len() < MAX_CANDIDATES {
            self.candidates.insert(id);
        }
    }

    fn end_attempt(&mut self, attempt: &Attempt, before: System, budget: &Cost) {
        let reported = attempt.candidate.as_ref().and_then(|candidate| candidate.failure.as_ref());
        reported.into_iter().for_each(|failure| self.count_reported_failure(failure));
        let crash = match &attempt.decision {
            Decision::Invalid { reason } => Some(Failure::error(reason.clone())),
            other => other.crash().cloned(),
        };
        let has_crashed = crash.is_some();
        self.first_crash = self.first_crash.take().or(crash);
        self.tests += u64::from(self.has_working_candidate);
        self.crashes_after_tests += u64::from(self.has_working_candidate && has_crashed);
        self.has_run_over_budget = matches!(attempt.decision, Decision::Failed(_)) && !has_crashed;
        let has_answered = !matches!(attempt.decision, Decision::Failed(_));
        self.commits += u64::from(has_answered && attempt.span.is_none_or(|span| span.commits));
        self.has_installed_history |= attempt.system.history != before.history;
        let changes_code = (attempt.system.program, attempt.system.improver) != (before.program, before.improver);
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
        self.errors += u64::from(attempt.decision.crash().is_some_and(|crash| crash.kind == FailureKind::Error));
        let is_rejection = has_failed && !has_crashed && self.has_working_candidate;
        self.reports += u64::from(has_failed && !has_crashed);
        self.rejections += u64::from(is_rejection);
        self.active += u64::from(has_failed || changes_code || self.has_asked);
        let is_paid = |resource| budget.cap(resource).is_some() && attempt.cost.get(resource) > 0;
        if changes_code || is_rejection || Resource::PAID.into_iter().any(is_paid) {
            (self.closing_reports, self.closing_crashes) = (0, 0);
        } else {
            self.closing_reports += u64::from(has_failed && !has_crashed);
            self.closing_crashes += u64::from(has_crashed);
        }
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
