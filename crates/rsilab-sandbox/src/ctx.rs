//! `ctx` as data: what a program or improver is given, may ask and may answer, in any language.

use rsilab_record::{
    Case, Choice, Code, Comparison, ContentId, Cost, Entry, Failure, Features, Files, History, Limits, Lines, Models,
    Outside, Part, Random, Seed, Task,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::workspace::Chore;

pub const MAX_LOG_ENTRIES: usize = 200;

/// A way of running P and I. The runner treats every language alike.
pub trait Language {
    /// Whether the code loads and has its entry point.
    fn check(&mut self, role: Role, code: &Code, seconds: f64) -> Result<(), Failure>;
    fn solve(&mut self, program: &Code, input: CaseInput<'_>, oracle: &mut dyn Oracle) -> Run<Choice>;
    fn improve(&mut self, input: &AttemptInput, history: &History, broker: &mut dyn Broker) -> Run<Answer>;
    fn compare(&mut self, old: &Code, new: &Code) -> Result<Comparison, Failure>;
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

/// What stays the same for all the code that one process runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setting {
    pub task: Task,
    pub limits: Limits,
    pub outside: Option<Outside>,
    pub models: Option<Models>,
}

impl Setting {
    /// `ctx.task`. It leaves out the limits on time and memory, on which no result may depend.
    pub fn visible_task(&self) -> Value {
        json!({
            "description": self.task.description,
            "outcome": self.task.outcome,
            "unit": self.task.unit,
            "direction": self.task.direction,
            "failure_score": self.task.failure_score,
            "judge": self.task.judge,
            "settings": self.task.settings,
            "models": self.models.iter().flat_map(|models| &models.choices).map(|model| &model.name).collect::<Vec<_>>(),
            "limits": {
                "queries": self.limits.queries_per_case,
                "steps": self.limits.steps_per_case,
                "history_bytes": self.limits.history_bytes,
            },
        })
    }
}

pub struct CaseInput<'a> {
    pub case: &'a Case,
    pub history: &'a History,
    pub random: Random,
    /// Whether anyone will read the log.
    pub trace: bool,
    pub seconds: f64,
}

/// A program's metered view of one case.
pub trait Oracle {
    /// Every candidate of the pool; the same for all cases.
    fn catalogue(&self) -> &[Features];
    /// This case's candidates in the order shown, as indices into the catalogue.
    fn offered(&self) -> &[u32];
    /// Of the case's queries and tokens.
    fn remaining(&self) -> Cost;
    fn model(&mut self, request: ModelRequest) -> Result<Value, Failure>;
    fn chore(&mut self, chore: Chore) -> Result<Value, Failure>;
    fn query(&mut self, choice: &Choice) -> Result<Option<f64>, Failure>;
    fn neighbours(&mut self, choice: &Choice) -> Result<&[u64], Failure>;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AttemptInput {
    /// The code that runs. It differs from `improver` in a probe, and under an external optimiser.
    pub acting: Code,
    pub attempt: u64,
    pub version: ContentId,
    pub program: Code,
    pub improver: Code,
    pub initial: Code,
    pub cases: Vec<String>,
    pub editable: Vec<Part>,
    pub remaining: Cost,
    pub seed: Seed,
    pub steps: u64,
    pub seconds: f64,
    /// Whether to record which statements run.
    pub coverage: bool,
}

/// An improver's only route to programs, trials and cases.
pub trait Broker {
    /// A failure ends the attempt.
    fn ask(&mut self, request: Request) -> Result<Reply, Failure>;
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    Evaluate(Evaluate),
    Trial(TrialRequest),
    CaseInfo(String),
    Model(ModelRequest),
    Chore(Chore),
    /// A chore and what came of it. Only a worker says this, never the code that it runs.
    Observed(Chore, Value),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelRequest {
    /// One user's message as a string, or a list of messages in OpenAI's form.
    pub messages: Value,
    pub model: Option<String>,
    #[serde(default)]
    pub parameters: serde_json::Map<String, Value>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Evaluate {
    pub program: Files,
    pub cases: Option<Vec<String>>,
    pub seed: i64,
    pub history: Option<Vec<Remembered>>,
    pub trace: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TrialRequest {
    pub improver: Files,
    pub budget: Allowance,
    pub program: Option<Files>,
    pub history: Option<Vec<Remembered>>,
    pub cases: Option<Vec<String>>,
    pub score_cases: Option<Vec<String>>,
    pub seed: i64,
}

/// A trial's budget as the improver wrote it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Allowance {
    pub queries: Option<u64>,
    pub steps: Option<u64>,
    pub tokens: Option<u64>,
    pub attempts: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reply {
    pub value: Value,
    pub remaining: Cost,
}

/// An entry of a history that an improver hands over.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Remembered {
    /// An index into `ctx.history`, which saves copying the entry.
    Held(usize),
    New(Entry),
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Answer {
    pub program: Option<Files>,
    pub improver: Option<Files>,
    pub history: Option<Vec<Remembered>>,
    pub remember: Vec<Remembered>,
    pub parent: Option<String>,
    pub hypothesis: Option<String>,
    pub failure: Option<String>,
    /// Keys that an answer cannot have.
    pub unknown: Vec<String>,
}

/// One execution of untrusted code, as its host saw it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Run<T> {
    pub result: Result<T, Failure>,
    pub steps: u64,
    pub log: Vec<Value>,
    /// Empty unless coverage was asked for.
    pub ran: Lines,
}

impl<T> Run<T> {
    pub fn new(result: Result<T, Failure>, steps: u64) -> Self {
        Self { result, steps, log: Vec::new(), ran: Lines::new() }
    }
}
