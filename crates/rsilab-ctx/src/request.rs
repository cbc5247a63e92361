//! What a run may ask, and what an improver may answer.

use rsilab_record::{CodeEdit, Cost, Entry, WorkspaceOp};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    Evaluate(EvaluateRequest),
    Trial(TrialRequest),
    CaseInfo(String),
    Model(ModelRequest),
    Workspace(WorkspaceOp),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reply {
    pub value: Value,
    pub remaining: Cost,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModelRequest {
    /// One user's message as a string, or a list of messages in OpenAI's form.
    pub messages: Value,
    pub model: Option<String>,
    pub parameters: Map<String, Value>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct EvaluateRequest {
    /// An edit of the installed program.
    pub program: CodeEdit,
    pub cases: Option<Vec<String>>,
    pub seed: i64,
    pub history: Option<Vec<Remembered>>,
    pub trace: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TrialRequest {
    /// An edit of the installed improver.
    pub improver: CodeEdit,
    pub budget: TrialBudget,
    pub program: Option<CodeEdit>,
    pub history: Option<Vec<Remembered>>,
    pub cases: Option<Vec<String>>,
    pub score_cases: Option<Vec<String>>,
    pub seed: i64,
}

/// As the improver wrote it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TrialBudget {
    pub queries: Option<u64>,
    pub steps: Option<u64>,
    pub tokens: Option<u64>,
    pub attempts: Option<u64>,
}

/// A piece of a history that an improver hands over.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Remembered {
    /// A stretch of `ctx.history`, which saves copying its entries.
    Held(std::ops::Range<usize>),
    New(Entry),
}

/// What `improve` returns.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Answer {
    pub program: Option<CodeEdit>,
    pub improver: Option<CodeEdit>,
    pub history: Option<Vec<Remembered>>,
    pub remember: Vec<Remembered>,
    pub parent: Option<String>,
    pub hypothesis: Option<String>,
    pub failure: Option<String>,
    /// Keys that an answer cannot have.
    pub unknown: Vec<String>,
}
