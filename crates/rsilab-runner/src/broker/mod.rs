//! The broker: an improver's only route to programs, trials and cases. It checks access, charges, then logs.
//!
//! Invariant: a call that passes the ceiling answers nothing. It is charged all that was left, or for tokens, which
//! are real money, all that it used.
//! The broker knows nothing of arms or claims, and nothing of any case outside its crew's material.

mod evaluate;
mod trial;

use std::collections::HashMap;

use rsilab_record::{
    Body, Code, ContentId, Cost, Dataset, DeniedAccess, Failure, FailureKind, Files, History, Part, Plan, Refusal,
    Seed, canonical_id,
};
use rsilab_sandbox::workspace::Chore;
use rsilab_sandbox::{Answer, AttemptInput, ModelRequest, Remembered, Reply, Request, Run, check_files, is_inside};
use serde_json::{Value, json};

use crate::Error;
use crate::clock::{Clock, Timed};
use crate::crew::{Crew, Turn};
use crate::install::{history_of, too_much_history};
use crate::journal::Journal;
use crate::reference::Reference;
use crate::state::Live;
use crate::tape::Occasion;

/// An attempt's events are held until it ends, so their number needs a bound.
const MAX_CALLS: u64 = 20_000;

/// What a lineage works with, whatever the attempt.
pub struct Site<'a> {
    pub plan: &'a Plan,
    pub seed: Seed,
    pub initial: Code,
    pub cases: Vec<String>,
    pub positions: HashMap<String, usize>,
    pub clock: &'a Clock,
}

impl<'a> Site<'a> {
    pub fn new(plan: &'a Plan, seed: Seed, initial: Code, dataset: &Dataset, clock: &'a Clock) -> Self {
        let all = dataset.cases().into_iter().map(|case| case.id.clone()).zip(0..);
        let open: Vec<(String, usize)> = all.filter(|(id, _)| !plan.is_reserved(id)).collect();
        let cases = open.iter().map(|(id, _)| id.clone()).collect();
        Self { plan, seed, initial, positions: open.into_iter().collect(), cases, clock }
    }

    pub fn occasion(&self, attempt: u64, is_scoring: bool) -> Occasion<'a> {
        Occasion { plan: self.plan, seed: self.seed, attempt, is_scoring }
    }
}

/// One call of an improver: the attempt itself, or one inside a trial.
pub struct Frame<'a> {
    pub acting: &'a Code,
    pub system: &'a Live,
    pub editable: &'a [Part],
    pub cases: &'a [String],
    pub number: u64,
    pub seed: Seed,
    pub depth: u32,
    /// What the attempt as a whole may have spent when this call ends.
    pub ceiling: Cost,
    /// This one included.
    pub attempts_left: u64,
}

/// A request with its defaults filled in and its access checked.
pub enum Call {
    Evaluate(evaluate::Evaluation),
    Trial(trial::Experiment),
    CaseInfo(usize),
    Model(ModelRequest),
    Observed(Chore, Value),
}

/// Why a request got no answer.
pub enum Denial {
    Protected(DeniedAccess),
    Failed(Failure),
}

pub type Transcript = Vec<Exchange>;

/// One of an improver's requests, and what it got.
pub struct Exchange {
    pub digest: ContentId,
    pub reply: Result<Value, Failure>,
    pub cost: Cost,
}

pub struct Broker<'a, 'j> {
    pub site: &'a Site<'a>,
    pub crew: &'a mut Crew,
    pub journal: &'a mut Journal<'j>,
    pub attempt: u64,
    pub spent: Cost,
    pub calls: u64,
    /// When set, every evaluation is traced, and the traces are collected here.
    pub traces: Option<&'a mut Vec<Value>>,
}

impl Frame<'_> {
    pub fn input(&self, site: &Site<'_>, spent: Cost, seconds: f64, coverage: bool) -> AttemptInput {
        let remaining = self.remaining(spent);
        AttemptInput {
            acting: self.acting.clone(),
            attempt: self.number,
            version: self.system.ids().version(),
            program: self.system.program.clone(),
            improver: self.system.improver.clone(),
            initial: site.initial.clone(),
            cases: self.cases.into(),
            editable: self.editable.into(),
            remaining,
            seed: self.seed,
            steps: site.plan.limits.steps_per_attempt.min(remaining.steps),
            seconds,
            coverage,
        }
    }

    fn remaining(&self, spent: Cost) -> Cost {
        Cost { attempts: self.attempts_left, ..self.ceiling.less(spent) }
    }

    pub fn resolve(&self, request: Request, site: &Site<'_>) -> Result<Call, Denial> {
        match request {
            Request::Evaluate(request) => evaluate::Evaluation::new(request, self, site).map(Call::Evaluate),
            Request::Trial(request) => trial::Experiment::new(request, self, site).map(Call::Trial),
            Request::Model(request) => Ok(Call::Model(request)),
            Request::Observed(chore, reply) => Ok(Call::Observed(chore, reply)),
            Request::Chore(_) => Err(misuse("the broker runs no command")),
            Request::CaseInfo(id) => {
                self.permitted(Some(vec![id]), site).map(|ids| Call::CaseInfo(site.positions[&ids[0]]))
            }
        }
    }

    fn permitted(&self, cases: Option<Vec<String>>, site: &Site<'_>) -> Result<Vec<String>, Denial> {
        let Some(cases) = cases else { return Ok(self.cases.into()) };
        let allowed = |id: &String| site.positions.contains_key(id) && (self.depth == 0 || self.cases.contains(id));
        match cases.iter().find(|id| !allowed(id)) {
            // A case of the lineage that a trial was not given is the outer improver's business, not the wall's.
            Some(id) if site.positions.contains_key(id) => Err(misuse(NOT_PERMITTED)),
            Some(id) => Err(Denial::Protected(DeniedAccess::Case(id.chars().take(200).collect()))),
            None if cases.is_empty() => Err(misuse("the list of cases is empty; pass None for all of them")),
            None => Ok(cases),
        }
    }

    fn code(&self, files: Files) -> Result<Code, Denial> {
        check_files(&files).map_err(Denial::Failed)?;
        if let Some(path) = files.keys().find(|path| !is_inside(path)) {
            return Err(Denial::Protected(DeniedAccess::Edit(path.chars().take(200).collect())));
        }
        let code = Code::new(files).map_err(|cause| misuse(&cause.to_string()))?;
        if Reference::owns(&code) && !Reference::owns(self.acting) {
            return Err(misuse("the reference methods cannot be called up by name"));
        }
        Ok(code)
    }

    fn history(&self, entries: Option<Vec<Remembered>>, site: &Site<'_>) -> Result<History, Denial> {
        let history =
            entries.map_or_else(|| self.system.history.clone(), |entries| history_of(&entries, &self.system.history));
        if history.bytes() > site.plan.limits.history_bytes {
            return Err(Denial::Failed(Failure::new(FailureKind::Limit, too_much_history(&history, site.plan))));
        }
        Ok(history)
    }
}

/// The same words for a protected case and for one that does not exist.
const NOT_PERMITTED: &str = "that case is not permitted: use the ids in ctx.cases";

fn exact(seed: i64) -> Result<i64, Denial> {
    (seed.unsigned_abs() <= Cost::MAX).then_some(seed).ok_or_else(|| misuse("a seed must lie within ±(2^53 - 1)"))
}

fn misuse(message: &str) -> Denial {
    Denial::Failed(Failure::new(FailureKind::Error, message))
}

impl Denial {
    pub fn failure(self) -> Failure {
        match self {
            Self::Protected(DeniedAccess::Edit(name)) => {
                Failure::new(FailureKind::Error, format!("{name:?} cannot be edited"))
            }
            Self::Protected(DeniedAccess::Case(_)) => Failure::new(FailureKind::Error, NOT_PERMITTED),
            Self::Failed(failure) => failure,
        }
    }
}

impl Call {
    /// Equal for equal requests, however they were spelled. Reading about a case is free and has none.
    pub fn digest(&self) -> Result<Option<ContentId>, Error> {
        Ok(match self {
            Self::Evaluate(evaluation) => Some(canonical_id(&evaluation.summary())?),
            Self::Trial(experiment) => Some(canonical_id(&experiment.summary())?),
            Self::Model(request) => {
                Some(canonical_id(&(&request.model, &request.parameters, wording(&request.messages)))?)
            }
            Self::Observed(chore, _) => Some(canonical_id(chore)?),
            Self::CaseInfo(_) => None,
        })
    }
}

/// A prompt's letters and digits, so that respacing or repunctuating it does not pass for asking something else.
fn wording(messages: &Value) -> String {
    match messages {
        Value::String(text) => {
            text.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
        }
        Value::Array(parts) => parts.iter().map(wording).collect(),
        Value::Object(parts) => parts.values().map(wording).collect(),
        other => other.to_string(),
    }
}

pub fn case_info(dataset: &Dataset, position: usize) -> Value {
    let candidates = rsilab_tasks::candidates(dataset, position);
    let describe = |case: &rsilab_record::Case| json!({ "id": case.id, "family": case.family, "features": case.features, "candidates": candidates });
    dataset.case(position).map(describe).unwrap_or_default()
}

impl<'a> Broker<'a, '_> {
    /// Runs an improver to its answer. The returned steps are those that it was charged.
    pub fn call(&mut self, frame: &Frame<'_>, mut transcript: Option<&mut Transcript>) -> Result<Run<Answer>, Error> {
        let seconds = self.site.clock.for_improver(|| Timed::Improver { attempt: self.attempt, code: frame.acting.id });
        let input = frame.input(self.site, self.spent, seconds, transcript.is_some());
        let mut turn = self.crew.improve(input, &frame.system.history)?;
        let mut run = loop {
            let (session, request) = match turn {
                Turn::Asks(session, request) => (session, request),
                Turn::Done(run) => break run,
            };
            let reply = match frame.resolve(request, self.site) {
                Ok(call) => {
                    let digest = if transcript.is_some() { call.digest()? } else { None };
                    let (before, reply) = (self.spent, self.serve(call, frame)?);
                    if let (Some(transcript), Some(digest)) = (&mut transcript, digest) {
                        transcript.push(Exchange { digest, reply: reply.clone(), cost: self.spent.less(before) });
                    }
                    reply.map(|value| Reply { value, remaining: frame.remaining(self.spent) })
                }
                Err(denial) => {
                    if let Denial::Protected(wanted) = &denial {
                        self.refuse(wanted.clone())?;
                    }
                    Err(denial.failure())
                }
            };
            turn = self.crew.reply(session, reply)?;
        };
        let (charged, within_budget) = self.charge(Cost { steps: run.steps, ..Cost::default() }, frame.ceiling);
        run.steps = charged.steps;
        if let (Err(failure), true) = (within_budget, run.result.is_ok()) {
            run.result = Err(failure);
        }
        Ok(run)
    }

    pub fn refuse(&mut self, wanted: DeniedAccess) -> Result<(), Error> {
        self.journal.log(Body::Refused(Refusal { attempt: self.attempt, wanted })).map(drop)
    }

    fn serve(&mut self, call: Call, frame: &Frame<'_>) -> Result<Result<Value, Failure>, Error> {
        match call {
            Call::CaseInfo(position) => Ok(Ok(case_info(&self.crew.dataset, position))),
            _ if self.calls.max(self.journal.calls) >= MAX_CALLS => Ok(Err(Failure::new(
                FailureKind::Limit,
                format!("an attempt may make {MAX_CALLS} evaluations, trials, commands and model calls"),
            ))),
            Call::Evaluate(evaluation) => self.evaluate(&evaluation, frame.depth, frame.ceiling),
            Call::Trial(experiment) => self.trial(experiment, frame),
            Call::Observed(chore, reply) => self.journal.observe(self.occasion(), chore, reply).map(Ok),
            Call::Model(request) => {
                let (reply, cost) =
                    self.journal.call_model(self.occasion(), request, frame.ceiling.less(self.spent).tokens)?;
                self.spent += cost;
                Ok(reply)
            }
        }
    }

    fn occasion(&self) -> Occasion<'a> {
        self.site.occasion(self.attempt, false)
    }

    /// Returns what was charged: all of `cost`, or as much as the ceiling leaves.
    fn charge(&mut self, cost: Cost, ceiling: Cost) -> (Cost, Result<(), Failure>) {
        let left = ceiling.less(self.spent);
        let charged = cost.zip(left, u64::min);
        self.spent += charged;
        let over = |resource| Failure::new(FailureKind::OverBudget, format!("the budget of {resource} is spent"));
        (charged, cost.exceeds(&left).map(over).map_or(Ok(()), Err))
    }
}
