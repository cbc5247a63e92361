//! Runs a program on cases in one worker, and starts another when a case kills it.

use std::collections::BTreeMap;
use std::ops::Range;

use rsilab_ctx::{Reply, Request};
use rsilab_record::{CallKey, CaseResult, Code, Cost, Failure, FailureKind, History, Outcome, RuntimeSpec, Seed};
use rsilab_tasks::{Dataset, EvaluatorOutput};

use super::protocol::{CaseChunk, LastSent, WorkerCall, WorkerRequest, WorkerResponse};
use super::worker::{Worker, WorkerSpec, unexpected_response};
use crate::calls::{CallLog, RecordedCall, RunCalls, TokenLimits};
use crate::error::Error;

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
    pub calls: &'a CallLog<'a>,
}

pub struct FinishedCase {
    pub result: CaseResult,
    pub calls: Vec<RecordedCall>,
}

pub struct ProgramWorker {
    spec: WorkerSpec,
    dataset: Dataset,
    /// `None` until it is needed, and after it has died.
    worker: Option<Worker>,
    /// What it has used, and what evaluators have printed, until the pool takes them.
    pub cpu_seconds: f64,
    pub evaluator_output: Vec<EvaluatorOutput>,
}

/// One message's worth of cases. The calls are by the case's number in its batch.
struct Chunk<'a> {
    /// A failure if the worker died.
    results: Outcome<Vec<CaseResult>>,
    calls: BTreeMap<usize, RunCalls<'a>>,
}

impl ProgramWorker {
    pub fn new(spec: WorkerSpec, dataset: Dataset) -> Self {
        Self { spec, dataset, worker: None, cpu_seconds: 0.0, evaluator_output: Vec::new() }
    }

    /// Runs the batch's cases with these numbers. If they kill the worker together, they run again one at a time, so
    /// that only those that do it fail. Their calls have the same keys again, so none is paid for twice.
    pub fn run(&mut self, batch: &CaseBatch<'_>, numbers: Range<usize>) -> Result<Vec<FinishedCase>, Error> {
        if numbers.len() > 1 {
            let Chunk { results, mut calls } = self.run_chunk(batch, numbers.clone(), batch.allowance)?;
            if let Ok(results) = results {
                return Ok(results
                    .into_iter()
                    .zip(numbers)
                    .map(|(result, n)| finished(result, calls.remove(&n)))
                    .collect());
            }
        }
        let mut cases: Vec<FinishedCase> = Vec::new();
        let mut spent = Cost::default();
        let mut timeouts = 0;
        for number in numbers {
            let last_failure = cases.last().and_then(|case| case.result.outcome.as_ref().err());
            let case = match last_failure {
                Some(failure) if batch.max_consecutive_timeouts.is_some_and(|most| timeouts >= most) => {
                    finished(self.crashed(failure.clone(), batch), None)
                }
                _ => self.run_alone(batch, number, batch.allowance.less(spent))?,
            };
            let timed_out = case.result.outcome.as_ref().is_err_and(|failure| failure.kind == FailureKind::TimedOut);
            timeouts = if timed_out { timeouts + 1 } else { 0 };
            spent += Cost { tokens: case.result.tokens, ..case.result.cost() };
            cases.push(case);
            // A case that meets a spent budget of tokens fails by itself, and those after it may need none.
            if (Cost { tokens: 0, ..spent }).exceeds(&batch.allowance).is_some() {
                break;
            }
        }
        Ok(cases)
    }

    /// A case fails only if it kills a fresh worker: what earlier programs left in memory must not decide a result.
    fn run_alone(&mut self, batch: &CaseBatch<'_>, number: usize, allowance: Cost) -> Result<FinishedCase, Error> {
        let was_fresh = self.worker.is_none();
        let Chunk { results, mut calls } = self.run_chunk(batch, number..number + 1, allowance)?;
        let result = match results {
            Ok(mut results) => results.pop().ok_or_else(unexpected_response)?,
            Err(failure) if failure.kind == FailureKind::Killed && !was_fresh => {
                return self.run_alone(batch, number, allowance);
            }
            Err(failure) => self.crashed(failure, batch),
        };
        Ok(finished(result, calls.remove(&number)))
    }

    /// The worker died, so what the case used is unknown: it is charged its limits.
    fn crashed(&self, failure: Failure, batch: &CaseBatch<'_>) -> CaseResult {
        let limits = self.spec.settings.limits;
        let result = CaseResult::new(Err(failure), batch.trace);
        CaseResult { queries: limits.queries_per_case, steps: limits.steps_per_case, ..result }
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
        let mut calls = BTreeMap::new();
        let mut tokens = 0;
        let tokens_per_case = self.spec.settings.tokens_per_case;
        let response = worker.run(&request, &mut |case, call| {
            let number = numbers.start + case;
            let new_run = || RunCalls::new(batch.calls, batch.key.run(number as u64), batch.attempt, batch.seed);
            let run = calls.entry(number).or_insert_with(new_run);
            let earlier_cases = tokens - run.tokens;
            let budget = allowance.tokens.saturating_sub(earlier_cases);
            let reply = serve_program(call, run, TokenLimits { budget, per_case: Some(tokens_per_case) })?;
            tokens = earlier_cases.saturating_add(run.tokens);
            let remaining = Cost { tokens: tokens_per_case.saturating_sub(run.tokens), ..Cost::default() };
            Ok(reply.map(|value| Reply { value, remaining }))
        })?;
        let results = match response {
            Ok(WorkerResponse::RanCases { results, evaluator_output, cpu_seconds }) => {
                self.worker = Some(worker);
                self.cpu_seconds += cpu_seconds;
                self.evaluator_output.extend(evaluator_output);
                Ok(results)
            }
            Ok(_) => return Err(unexpected_response()),
            Err(failure) => {
                if failure.kind == FailureKind::TimedOut {
                    self.cpu_seconds += self.spec.settings.limits.seconds_per_case;
                }
                Err(failure)
            }
        };
        Ok(Chunk { results, calls })
    }
}

fn serve_program(
    call: WorkerCall,
    run: &mut RunCalls<'_>,
    limits: TokenLimits,
) -> Result<Outcome<serde_json::Value>, Error> {
    match call {
        WorkerCall::Request(Request::Model(request)) => run.model(request, limits),
        WorkerCall::Record(operation, result) => run.workspace(operation, result).map(Ok),
        WorkerCall::Request(_) => Ok(Err(Failure::error("only an improver can ask the broker"))),
    }
}

fn finished(result: CaseResult, calls: Option<RunCalls<'_>>) -> FinishedCase {
    match calls {
        Some(mut calls) => {
            FinishedCase { result: CaseResult { tokens: calls.tokens, ..result }, calls: calls.take_unlogged() }
        }
        None => FinishedCase { result, calls: Vec::new() },
    }
}
