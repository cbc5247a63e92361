//! What the runner and its workers say to each other. Both ends are the same binary, so this is no stored format.

use rsilab_ctx::{Answer, AttemptInput, Reply, Request, Role, Run, RunSettings};
use rsilab_record::{
    CaseResult, Code, CodePatch, Comparison, Cost, History, HistoryPatch, Outcome, Part, RuntimeSpec, Seed, WorkspaceOp,
};
use rsilab_sandbox::{HttpRequest, HttpResponse, InfraError, Installation, SandboxTools};
use rsilab_tasks::{Dataset, EvaluatorOutput};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The first message.
#[derive(Clone, Serialize, Deserialize)]
pub struct WorkerInit {
    pub settings: RunSettings,
    pub sandbox: Option<SandboxTools>,
    /// The arm's own interpreter, and the parts that it runs.
    pub own_python: Option<(Installation, Vec<Part>)>,
    /// `None` for a worker that runs improvers.
    pub dataset: Option<Dataset>,
}

#[derive(Serialize, Deserialize)]
pub enum WorkerRequest {
    Begin(Box<WorkerInit>),
    Check {
        runtime: RuntimeSpec,
        role: Role,
        code: CodePatch,
        seconds: f64,
    },
    Compare {
        runtime: RuntimeSpec,
        old: CodePatch,
        new: CodePatch,
        seconds: f64,
    },
    RunCases(Box<CaseChunk>),
    Improve {
        runtime: RuntimeSpec,
        input: Box<AttemptInput<CodePatch>>,
        history: HistoryPatch,
    },
    /// To the [`WorkerResponse::Call`] with this tag. A failure ends the run.
    Reply {
        tag: u64,
        reply: Outcome<WorkerReply>,
    },
}

#[derive(Serialize, Deserialize)]
pub enum WorkerReply {
    Line(Reply),
    Http(HttpResponse),
}

/// Several cases in one message, since a case in Starlark takes less time than a round trip.
#[derive(Serialize, Deserialize)]
pub struct CaseChunk {
    pub runtime: RuntimeSpec,
    pub program: CodePatch,
    pub history: HistoryPatch,
    /// Positions in the dataset, each with its limit of seconds.
    pub cases: Vec<(usize, f64)>,
    pub seed: Seed,
    pub trace: bool,
    /// The worker stops after the case that takes the chunk past this, and after one that runs out of time or tokens.
    pub allowance: Cost,
}

/// Finished work comes with the CPU seconds that it took.
#[derive(Serialize, Deserialize)]
pub enum WorkerResponse {
    Ready,
    Broken(InfraError),
    /// Several may wait for their replies at once. `case` counts from the start of the chunk, and is 0 for an improver.
    Call {
        tag: u64,
        case: usize,
        call: Box<WorkerCall>,
    },
    Checked(Outcome<()>),
    Compared(Outcome<Comparison>),
    RanCases {
        results: Vec<CaseResult>,
        evaluator_output: Vec<EvaluatorOutput>,
        cpu_seconds: f64,
    },
    Improved {
        run: Box<Run<Answer>>,
        cpu_seconds: f64,
    },
}

#[derive(Serialize, Deserialize)]
pub enum WorkerCall {
    /// From the code that runs.
    Request(Request),
    Http(HttpRequest),
    /// From the worker, which has carried out an operation in the run's workspace.
    WorkspaceResult(WorkspaceOp, Value),
}

/// The code and the history that a worker was sent last. Both ends keep one, so that only changes travel.
#[derive(Default)]
pub struct LastSent {
    /// Numbered as in [`AttemptInput::map_code`].
    code: [Code; 4],
    history: History,
}

impl LastSent {
    pub const ACTING: usize = 0;
    pub const PROGRAM: usize = 1;
    pub const IMPROVER: usize = 2;

    pub fn slot_of(role: Role) -> usize {
        if role == Role::Program { Self::PROGRAM } else { Self::IMPROVER }
    }

    pub fn send_code(&mut self, slot: usize, code: &Code) -> CodePatch {
        code.patch_from(&std::mem::replace(&mut self.code[slot], code.clone()))
    }

    pub fn receive_code(&mut self, slot: usize, patch: CodePatch) -> Code {
        self.code[slot] = self.code[slot].patched(patch);
        self.code[slot].clone()
    }

    pub fn send_history(&mut self, history: &History) -> HistoryPatch {
        history.patch_from(&std::mem::replace(&mut self.history, history.clone()))
    }

    pub fn receive_history(&mut self, patch: HistoryPatch) -> History {
        self.history = self.history.patched(patch);
        self.history.clone()
    }
}
