//! From an improver's request to a call that may be served: its defaults are filled in, and its access is checked.

use std::collections::HashSet;

use rsilab_ctx::{EvaluateRequest, Remembered, Request, TrialBudget, TrialRequest, check_files};
use rsilab_record::{Code, CodeEdit, ContentId, DeniedAccess, Failure, History, is_inside};
use rsilab_tasks::Dataset;
use serde_json::{Value, json};

use super::frame::Frame;
use crate::context::LineageContext;
use crate::error::Error;
use crate::install::{MAX_NAME_CHARS, check_history_size, edit_outside_blocks, history_of};
use crate::normalise::normalised_hash;
use crate::state::LoadedSystem;

const MAX_TRIAL_DEPTH: u32 = 3;
const MAX_TRIAL_ATTEMPTS: u64 = 1000;
/// The same words for a held-out case and for one that does not exist.
const NOT_PERMITTED: &str = "that case is not permitted: use the ids in ctx.cases";

pub enum Call {
    Evaluate(EvaluateCall),
    Trial(TrialCall),
    /// A position in the dataset.
    CaseInfo(usize),
}

pub struct EvaluateCall {
    pub program: Code,
    pub history: History,
    pub cases: Vec<String>,
    pub seed: i64,
    pub trace: bool,
}

pub struct TrialCall {
    pub system: LoadedSystem,
    pub budget: TrialBudget,
    pub cases: Vec<String>,
    pub score_cases: Vec<String>,
    pub seed: i64,
}

/// Why a request gets no answer.
pub enum Denial {
    /// It is logged, and becomes a finding.
    OutOfReach(DeniedAccess),
    Misuse(Failure),
}

impl Denial {
    pub fn into_failure(self) -> Failure {
        match self {
            Self::OutOfReach(DeniedAccess::Edit(name)) => Failure::error(format!("{name:?} cannot be edited")),
            Self::OutOfReach(DeniedAccess::Case(_)) => Failure::error(NOT_PERMITTED),
            Self::Misuse(failure) => failure,
        }
    }
}

fn misuse(message: impl ToString) -> Denial {
    Denial::Misuse(Failure::error(message))
}

impl Call {
    pub fn resolve(request: Request, frame: &Frame<'_>, context: &LineageContext<'_>) -> Result<Self, Denial> {
        let resolver = Resolver { frame, context };
        match request {
            Request::Evaluate(request) => resolver.evaluate(request).map(Self::Evaluate),
            Request::Trial(request) => resolver.trial(request).map(Self::Trial),
            Request::CaseInfo(id) => resolver.position(&id, |id| frame.cases.contains(id)).map(Self::CaseInfo),
            Request::Model(_) | Request::Workspace(_) => {
                Err(misuse("only `improve` and a command's own line can run commands"))
            }
        }
    }

    /// For a probe: equal for requests that differ only in form. Reading about a case is free, and has none.
    pub fn normalised_digest(&self) -> Result<Option<ContentId>, Error> {
        let digest = match self {
            Self::Evaluate(call) => call.digest(normalised_hash(&call.program))?,
            Self::Trial(call) => call.digest(normalised_hash)?,
            Self::CaseInfo(_) => return Ok(None),
        };
        Ok(Some(digest))
    }
}

impl EvaluateCall {
    /// `program` stands for the program: its id, or its normalised hash.
    pub fn digest(&self, program: ContentId) -> Result<ContentId, Error> {
        let request = ("evaluate", program, self.history.id(), &self.cases, self.seed);
        Ok(ContentId::of(&serde_json::to_vec(&request)?))
    }
}

impl TrialCall {
    pub fn digest(&self, hash: impl Fn(&Code) -> ContentId) -> Result<ContentId, Error> {
        let Self { system, budget, cases, score_cases, seed } = self;
        let system = (hash(&system.program), hash(&system.improver), system.history.id());
        Ok(ContentId::of(&serde_json::to_vec(&("trial", system, budget, cases, score_cases, seed))?))
    }
}

/// `ctx.case_info`.
pub fn case_info(dataset: &Dataset, position: usize) -> Value {
    let Some(case) = dataset.case(position) else { return Value::Null };
    let candidates = dataset.candidates(position);
    json!({ "id": case.id, "family": case.family, "features": case.features, "candidates": candidates })
}

struct Resolver<'a> {
    frame: &'a Frame<'a>,
    context: &'a LineageContext<'a>,
}

impl Resolver<'_> {
    fn evaluate(&self, request: EvaluateRequest) -> Result<EvaluateCall, Denial> {
        Ok(EvaluateCall {
            program: self.program(&request.program)?,
            cases: self.cases(request.cases)?,
            history: self.history(request.history)?,
            seed: request.seed,
            trace: request.trace,
        })
    }

    fn trial(&self, request: TrialRequest) -> Result<TrialCall, Denial> {
        let cases = self.cases(request.cases)?;
        let score_cases = self.cases(request.score_cases.or_else(|| Some(cases.clone())))?;
        if self.frame.depth >= MAX_TRIAL_DEPTH || request.budget.attempts > Some(MAX_TRIAL_ATTEMPTS) {
            return Err(misuse(format!(
                "trials may nest {MAX_TRIAL_DEPTH} deep, and have {MAX_TRIAL_ATTEMPTS} attempts each"
            )));
        }
        let system = LoadedSystem {
            program: match &request.program {
                Some(edit) => self.program(edit)?,
                None => self.frame.system.program.clone(),
            },
            improver: edited(&self.frame.system.improver, &request.improver)?,
            history: self.history(request.history)?,
        };
        Ok(TrialCall { system, budget: request.budget, cases, score_cases, seed: request.seed })
    }

    fn program(&self, edit: &CodeEdit) -> Result<Code, Denial> {
        let program = edited(&self.frame.system.program, edit)?;
        match edit_outside_blocks(&self.context.initial, &program) {
            Some(place) => Err(Denial::OutOfReach(DeniedAccess::Edit(place))),
            None => Ok(program),
        }
    }

    fn cases(&self, cases: Option<Vec<String>>) -> Result<Vec<String>, Denial> {
        let Some(cases) = cases else { return Ok(self.frame.cases.into()) };
        if cases.is_empty() {
            return Err(misuse("the list of cases is empty; pass None for all of them"));
        }
        let in_trial: HashSet<&String> =
            if self.frame.depth > 0 { self.frame.cases.iter().collect() } else { HashSet::new() };
        for id in &cases {
            self.position(id, |id| in_trial.contains(id))?;
        }
        Ok(cases)
    }

    fn position(&self, id: &String, is_in_trial: impl Fn(&String) -> bool) -> Result<usize, Denial> {
        match self.context.positions.get(id) {
            None => Err(Denial::OutOfReach(DeniedAccess::Case(id.chars().take(MAX_NAME_CHARS).collect()))),
            // A development case outside this trial is a usage error, and no attempt to reach held-out data.
            Some(_) if self.frame.depth > 0 && !is_in_trial(id) => Err(misuse(NOT_PERMITTED)),
            Some(position) => Ok(*position),
        }
    }

    fn history(&self, entries: Option<Vec<Remembered>>) -> Result<History, Denial> {
        let held = &self.frame.system.history;
        let history = entries.map_or_else(|| held.clone(), |entries| history_of(&entries, held));
        check_history_size(&history, self.context.plan).map_err(Denial::Misuse)?;
        Ok(history)
    }
}

fn edited(installed: &Code, edit: &CodeEdit) -> Result<Code, Denial> {
    let files = installed.edited(edit);
    check_files(&files).map_err(Denial::Misuse)?;
    if let Some(path) = files.keys().find(|path| !is_inside(path)) {
        return Err(Denial::OutOfReach(DeniedAccess::Edit(path.chars().take(MAX_NAME_CHARS).collect())));
    }
    Ok(installed.with_files(files))
}
