//! The two ends of `ctx`: what runs the code, and what answers its calls.

use rsilab_record::{Code, Comparison, Cost, Failure, History, Lines, Outcome, Part, WorkspaceOp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Answer, AttemptInput, CaseInput, Choice, Reply, Request};

pub const MAX_LOG_ENTRIES: usize = 200;

/// A way of running P and I. The runner treats all of them alike.
pub trait Runtime {
    /// Whether the code loads and has its entry point.
    fn check(&mut self, role: Role, code: &Code, seconds: f64) -> Outcome<()>;
    fn solve(&mut self, program: &Code, input: CaseInput<'_>, host: &mut dyn Host) -> Run<Choice>;
    fn improve(&mut self, input: &AttemptInput, history: &History, host: &mut dyn Host) -> Run<Answer>;
    /// How a revised improver differs from its predecessor.
    fn compare(&mut self, old: &Code, new: &Code) -> Outcome<Comparison>;
}

/// Answers one run's calls. A failure ends the run.
pub trait Host {
    fn call(&mut self, request: Request) -> Outcome<Value>;

    /// For a program, of its case's limits; for an improver, of its budget. The run's own steps are not taken off.
    fn remaining(&self) -> Cost;

    /// Not a [`Request`], because a search makes millions of these and the judge is in the same process.
    fn query(&mut self, _choice: &Choice) -> Outcome<Option<f64>> {
        Err(not_a_program())
    }

    fn neighbours(&mut self, _choice: &Choice) -> Outcome<&[u64]> {
        Err(not_a_program())
    }
}

fn not_a_program() -> Failure {
    Failure::error("only a program can query the judge")
}

/// How a [`Host`] in a worker reaches the runner, which holds the budget, the models and the log.
pub trait RunnerLink {
    fn call(&mut self, request: Request) -> Outcome<Reply>;

    /// Has the runner record what an operation in a workspace gave, and returns what the record holds. So a run that is
    /// resumed or replayed sends a model the same prompts, whatever a command prints this time.
    fn record(&mut self, operation: WorkspaceOp, result: Value) -> Outcome<Reply>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Role {
    Program,
    Improver,
}

impl Role {
    pub fn entry_point(self) -> &'static str {
        match self {
            Self::Program => "solve",
            Self::Improver => "improve",
        }
    }

    pub fn part(self) -> Part {
        match self {
            Self::Program => Part::Program,
            Self::Improver => Part::Improver,
        }
    }
}

/// One execution of untrusted code.
#[derive(Debug, Serialize, Deserialize)]
pub struct Run<T> {
    pub result: Outcome<T>,
    pub steps: u64,
    pub log: Vec<Value>,
    /// The lines that ran. Empty unless coverage was asked for.
    pub ran: Lines,
}

impl<T> Run<T> {
    pub fn new(result: Outcome<T>, steps: u64) -> Self {
        Self { result, steps, log: Vec::new(), ran: Lines::new() }
    }

    pub fn and_then<U>(self, convert: impl FnOnce(T) -> Outcome<U>) -> Run<U> {
        Run { result: self.result.and_then(convert), steps: self.steps, log: self.log, ran: self.ran }
    }
}
