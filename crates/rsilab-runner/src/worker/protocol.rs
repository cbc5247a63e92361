//! What the runner and its workers say to each other. Both ends are the same binary, so this is no stored format.

use std::sync::Arc;

use rsilab_record::{Code, Comparison, ContentId, Cost, Dataset, Entry, Failure, Seed};
use rsilab_sandbox::outside::Trouble;
use rsilab_sandbox::{Answer, AttemptInput, Reply, Request, Role, Run, Setting};
use rsilab_tasks::EvaluatorOutput;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Sandbox;

/// A history as a delta from the last one that this worker was sent.
pub type Delta = (u64, Vec<Entry>);

#[derive(Serialize, Deserialize)]
pub enum Order {
    Begin(Box<Briefing>),
    Check { role: Role, code: Code, seconds: f64 },
    Compare { old: Code, new: Code, seconds: f64 },
    Solve(Solve),
    Improve { input: Box<AttemptInput>, history: Delta },
    Reply(Result<Reply, Failure>),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Briefing {
    pub setting: Setting,
    pub sandbox: Option<Sandbox>,
    /// Every case has an evaluator that loads the program itself, so the program has no entry point.
    pub loaded_by_evaluators: bool,
    pub has_workspace: bool,
    pub dataset: Option<Arc<Dataset>>,
}

#[derive(Serialize, Deserialize)]
pub struct Solve {
    pub program: Code,
    pub history: Delta,
    /// Positions in the material, each with its limit of CPU seconds.
    pub cases: Vec<(usize, f64)>,
    pub seed: Seed,
    pub trace: bool,
    pub allowance: Cost,
}

/// Finished work comes with the CPU seconds that it took.
#[derive(Serialize, Deserialize)]
pub enum Report {
    Ready,
    Broken(Trouble),
    Checked(Result<(), Failure>),
    Compared(Result<Comparison, Failure>),
    Solved { runs: Vec<CaseRun>, evaluator_output: Vec<EvaluatorOutput>, cpu_seconds: f64 },
    Asks(Box<Request>),
    Improved(Box<Run<Answer>>, f64),
}

/// One program on one case.
#[derive(Serialize, Deserialize)]
pub struct CaseRun {
    /// In the outcome's own unit.
    pub outcome: Result<f64, Failure>,
    pub queries: u64,
    pub steps: u64,
    /// They were charged call by call.
    pub tokens: u64,
    pub digest: ContentId,
    /// From the command judge.
    pub feedback: Option<Value>,
    pub trace: Option<Trace>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Trace {
    pub queries: Vec<Value>,
    pub recommendation: Value,
    pub log: Vec<Value>,
}

impl CaseRun {
    pub fn cost(&self) -> Cost {
        Cost { queries: self.queries, steps: self.steps, ..Cost::default() }
    }
}
