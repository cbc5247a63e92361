//! Runs a program on cases in one worker, and starts another when a case kills it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use rsilab_record::{CallKey, CaseResult, Code, Cost, Failure, FailureKind, History, Outcome, RuntimeSpec, Seed};
use rsilab_sandbox::Clock;
use rsilab_tasks::{Dataset, EvaluatorOutput};

use super::protocol::{CaseChunk, LastSent, WorkerCall, WorkerRequest, WorkerResponse};
use super::requests::Asked;
use super::worker::{Heard, Step, Worker, WorkerSpec, unexpected_response};
use crate::calls::{RecordedCall, ReplySource, RunCalls};
use crate::error::Error;

/// A request that is refused uses no token, so the number of requests needs a bound of its own.
const MAX_REQUESTS_PER_CASE: u64 = 5000;

/// A program on some cases. Each case is a run of its own, with its own randomness and call keys, so its result depends
/// on the others only through `allowance` and `max_consecutive_timeouts`.
pub struct CaseBatch<'a> {
    pub program: &'a Code,
    pub runtime: &'a RuntimeSpec,
    pub history: &'a History,
    /// Positions in the dataset, each with its limit of seconds.
    pub cases: &'a [(usize, f64)],
    pub seed: Seed,
    pub trace: bool,
    /// The batch stops after the case that takes it past this.
    pub allowance: Cost,
    /// After this many, the remaining cases fail alike without being run.
    pub max_consecutive_timeouts: Option<usize>,
    /// The call that asked for it, from which each case's run gets its id.
    pub key: CallKey,
    /// `None` within the runner's own scoring.
    pub attempt: Option<u64>,
    pub replies: &'a ReplySource<'a>,
}

impl<'a> CaseBatch<'a> {
    /// Other Starlark cases are so quick that a message for each would slow them.
    pub(super) fn may_call_model(&self) -> bool {
        self.runtime.needs_sandbox() || self.program.texts().any(|(_, text)| text.contains(".model"))
    }

    /// `number` is the case's place in the batch.
    fn run_calls(&self, number: usize) -> Arc<RunCalls<'a>> {
        let seed = self.seed.numbered("case", self.cases[number].0 as u64);
        let per_case = self.replies.plan.models.as_ref().map(|models| models.tokens_per_case);
        Arc::new(RunCalls::new(self.replies, self.key.run(number as u64), self.attempt, seed, per_case))
    }
}

pub struct FinishedCase {
    pub result: CaseResult,
    pub calls: Vec<RecordedCall>,
    /// What the program's calls to models cost.
    pub models: Cost,
    pub longest_wait: Duration,
}

impl FinishedCase {
    fn without_calls(result: CaseResult) -> Self {
        Self { result, calls: Vec::new(), models: Cost::default(), longest_wait: Duration::ZERO }
    }

    pub fn cost(&self) -> Cost {
        self.result.cost() + self.models
    }
}

pub struct ProgramWorker {
    spec: WorkerSpec,
    dataset: Dataset,
    /// `None` until it is needed, and after it has died.
    worker: Option<Worker>,
    /// What it has used, and what evaluators have printed, until its set takes them.
    pub cpu_seconds: f64,
    pub evaluator_output: Vec<EvaluatorOutput>,
}

/// One message's worth of cases. The calls are by the case's number in its batch.
struct Chunk<'a> {
    /// A failure if the worker died.
    results: Outcome<Vec<CaseResult>>,
    calls: BTreeMap<usize, Arc<RunCalls<'a>>>,
}

impl ProgramWorker {
    pub fn new(spec: WorkerSpec, dataset: Dataset) -> Self {
        Self { spec, dataset, worker: None, cpu_seconds: 0.0, evaluator_output: Vec::new() }
    }

    /// Runs the batch's cases with these numbers. If they kill the worker together, they run again one at a time, so
    /// that only those that do it fail. Their calls have the same keys again, so none is paid for twice.
    ///
    /// `ahead` are the first of them, as they ran side by side. One is used only if it would have run so in its turn.
    pub fn run(
        &mut self,
        batch: &CaseBatch<'_>,
        numbers: Range<usize>,
        ahead: Vec<FinishedCase>,
    ) -> Result<Vec<FinishedCase>, Error> {
        let mut ahead = ahead.into_iter();
        let mut cases: Vec<FinishedCase> = Vec::with_capacity(numbers.len());
        let mut spent = Cost::default();
        let mut consecutive_timeouts = 0;
        let mut one_at_a_time = false;
        while cases.len() < numbers.len() {
            let left = numbers.start + cases.len()..numbers.end;
            let allowance = batch.allowance.less(spent);
            let is_cut_off = batch.max_consecutive_timeouts.is_some_and(|most| consecutive_timeouts >= most);
            let next = match (cases.last(), ahead.next()) {
                (Some(last), _) if is_cut_off => vec![failed_like(last, batch)],
                (_, Some(case)) if spent == Cost::default() || stays_below(case.models, allowance) => vec![case],
                (_, Some(_)) => vec![self.run_alone(batch, left.start, allowance)?],
                _ if one_at_a_time || left.len() == 1 => vec![self.run_alone(batch, left.start, allowance)?],
                _ => self.run_together(batch, left, allowance)?,
            };
            one_at_a_time |= next.is_empty();
            for case in next {
                let failure = case.result.outcome.as_ref().err().map(|failure| failure.kind);
                consecutive_timeouts =
                    if failure == Some(FailureKind::TimedOut) { consecutive_timeouts + 1 } else { 0 };
                spent += case.cost();
                cases.push(case);
                if failure == Some(FailureKind::OverBudget) || spent.exceeds(&batch.allowance).is_some() {
                    return Ok(cases);
                }
            }
        }
        Ok(cases)
    }

    /// The first cases of `numbers`, until the worker stops. There are none if it died.
    fn run_together(
        &mut self,
        batch: &CaseBatch<'_>,
        numbers: Range<usize>,
        allowance: Cost,
    ) -> Result<Vec<FinishedCase>, Error> {
        let Chunk { results, mut calls } = self.run_chunk(batch, numbers.clone(), allowance)?;
        let results = results.unwrap_or_default().into_iter().zip(numbers);
        results.map(|(result, number)| self.finish(result, batch, number, calls.remove(&number))).collect()
    }

    /// A case fails only if it kills a fresh worker: what earlier programs left in memory must not decide a result.
    pub fn run_alone(&mut self, batch: &CaseBatch<'_>, number: usize, allowance: Cost) -> Result<FinishedCase, Error> {
        let was_fresh = self.worker.is_none();
        let Chunk { results, mut calls } = self.run_chunk(batch, number..number + 1, allowance)?;
        let result = match results {
            Ok(mut results) => results.pop().ok_or_else(unexpected_response)?,
            Err(failure) if failure.kind == FailureKind::Killed && !was_fresh => {
                return self.run_alone(batch, number, allowance);
            }
            Err(failure) => self.charged_in_full(failure, self.spec.settings.limits.steps_per_case, batch),
        };
        self.finish(result, batch, number, calls.remove(&number))
    }

    fn finish<'a>(
        &self,
        mut result: CaseResult,
        batch: &CaseBatch<'a>,
        number: usize,
        mut calls: Option<Arc<RunCalls<'a>>>,
    ) -> Result<FinishedCase, Error> {
        // How far it came depends on the machine, and a replay gives it less time.
        if let Err(failure) = &result.outcome
            && failure.is_time_out()
        {
            let in_full = self.charged_in_full(failure.clone(), result.steps, batch);
            result = CaseResult { feedback: result.feedback, ..in_full };
            calls.get_or_insert_with(|| batch.run_calls(number)).add_unreached_calls()?;
        }
        let Some(calls) = calls else { return Ok(FinishedCase::without_calls(result)) };
        let has_raised = result.outcome.as_ref().is_err_and(|failure| failure.kind == FailureKind::Error);
        if let Some(refusal) = calls.refusal().filter(|refusal| has_raised || refusal.kind == FailureKind::OverBudget) {
            result.outcome = Err(refusal);
        }
        result.tokens = calls.spent().tokens;
        Ok(FinishedCase { result, calls: calls.take_all(), models: calls.spent(), longest_wait: calls.longest_wait() })
    }

    /// For a case whose queries are not known.
    fn charged_in_full(&self, failure: Failure, steps: u64, batch: &CaseBatch<'_>) -> CaseResult {
        // Where a case may make no query, its recommendation still costs one.
        let queries = self.spec.settings.limits.queries_per_case.max(1);
        CaseResult { queries, steps, ..CaseResult::new(Err(failure), batch.trace) }
    }

    fn run_chunk<'a>(
        &mut self,
        batch: &CaseBatch<'a>,
        numbers: Range<usize>,
        allowance: Cost,
    ) -> Result<Chunk<'a>, Error> {
        let mut worker = match self.worker.take() {
            Some(worker) => worker,
            None => Worker::start(&self.spec, Some(self.dataset.clone()))?,
        };
        let request = WorkerRequest::RunCases(Box::new(CaseChunk {
            runtime: batch.runtime.clone(),
            program: worker.last_sent.send_code(LastSent::PROGRAM, batch.program),
            history: worker.last_sent.send_history(batch.history),
            cases: batch.cases[numbers.clone()].into(),
            seed: batch.seed,
            trace: batch.trace,
            allowance,
        }));
        let mut calls = BTreeMap::<usize, Arc<RunCalls<'a>>>::new();
        let (mut spent, mut requests) = (Cost::default(), 0);
        let response = worker.run(&request, &mut |case, call| {
            let number = numbers.start + case;
            if !calls.contains_key(&number) {
                spent += calls.values().next_back().map(|earlier| earlier.spent()).unwrap_or_default();
                calls.entry(number).or_insert(batch.run_calls(number)).allow(allowance.less(spent));
                requests = 0;
            }
            requests += u64::from(matches!(call, WorkerCall::Http(_)));
            if requests > MAX_REQUESTS_PER_CASE {
                return Ok(Step::Now(Err(Failure::limit(format!("made over {MAX_REQUESTS_PER_CASE} requests")))));
            }
            serve_program(call, calls[&number].clone(), batch)
        })?;
        let results = match response {
            Ok(Heard::Response(WorkerResponse::RanCases { results, evaluator_output, cpu_seconds })) => {
                self.worker = Some(worker);
                self.cpu_seconds += cpu_seconds;
                self.evaluator_output.extend(evaluator_output);
                Ok(results)
            }
            Ok(_) => return Err(unexpected_response()),
            Err(failure) => {
                if failure.is_time_out() {
                    self.cpu_seconds += self.spec.settings.limits.seconds_per_case;
                }
                Err(failure)
            }
        };
        Ok(Chunk { results, calls })
    }
}

fn serve_program<'a>(call: WorkerCall, run: Arc<RunCalls<'a>>, batch: &CaseBatch<'_>) -> Result<Step<'a>, Error> {
    let (asked, delivery) = Asked::read(call, batch.replies.plan);
    let reply = move |outcome, run: &RunCalls<'_>| delivery.reply(outcome, run.left(), Clock::GoesOn);
    let outcome = match asked {
        Asked::Model(call) if batch.runtime.needs_sandbox() => {
            return Ok(Step::Later(Box::new(move || Ok(reply(run.model(call)?, &run)))));
        }
        Asked::Model(call) => run.model(call)?,
        Asked::WorkspaceResult(operation, result) => Ok(run.workspace(operation, result)?),
        Asked::Known(outcome) => outcome,
        _ => Err(Failure::error("only an improver can ask the broker")),
    };
    Ok(Step::Now(reply(outcome, &run)))
}

/// Whether calls that cost this much met no limit.
fn stays_below(cost: Cost, allowance: Cost) -> bool {
    cost.tokens < allowance.tokens && (cost.money == 0 || cost.money < allowance.money)
}

/// A case that is not run, and fails and costs as another did.
fn failed_like(other: &FinishedCase, batch: &CaseBatch<'_>) -> FinishedCase {
    let CaseResult { ref outcome, queries, steps, .. } = other.result;
    let result = CaseResult { queries, steps, ..CaseResult::new(outcome.clone(), batch.trace) };
    FinishedCase::without_calls(result)
}
