//! The workers behind one lineage at a time: some for programs, and one for each improver in a chain of trials.
//! Keeping them apart is what lets an improver outlive a program that kills its process.

use std::sync::Arc;
use std::time::Duration;

use rsilab_ctx::{Answer, AttemptInput, Role, Run};
use rsilab_record::{Code, Comparison, Cost, Failure, History, Outcome, RuntimeSpec, Usage};
use rsilab_tasks::{Dataset, EvaluatorOutput};

use super::programs::{CaseBatch, FinishedCase, ProgramWorker};
use super::protocol::{LastSent, WorkerReply, WorkerRequest, WorkerResponse};
use super::side_by_side::{Concurrency, run_ahead};
use super::worker::{Heard, ServeCall, Step, Worker, WorkerSpec, unexpected_response};
use crate::error::Error;

/// Loading takes microseconds or never ends, so its limit is a plain multiple of a case's, and replay needs no leeway.
const CHECK_SECONDS_PER_CASE_SECOND: f64 = 5.0;
const MIN_COMPARE_SECONDS: f64 = 60.0;

pub struct WorkerSet {
    pub spec: WorkerSpec,
    pub dataset: Dataset,
    /// For cases that need only the processor.
    cases_at_once: usize,
    concurrency: Arc<Concurrency>,
    /// The longest wait for a model in the last batch that had any.
    wait: Duration,
    programs: Vec<ProgramWorker>,
    idle_improvers: Vec<Worker>,
    /// An improver with its own loop, between two attempts.
    paused: Option<Paused>,
    /// What the workers have spent on P and I.
    pub cpu_seconds: f64,
    /// What evaluators have printed, until it is taken.
    pub evaluator_output: Vec<EvaluatorOutput>,
}

/// A worker that is taken out of its set for one run of an improver, whose calls may need the set's other workers.
pub struct ImproverWorker(Worker);

/// A process that waits for the answer to its commit.
pub struct Paused {
    worker: Worker,
    tag: u64,
    /// `None` until the commit is decided.
    reply: Option<WorkerReply>,
}

pub struct FinishedImprover {
    /// `None` if it died.
    worker: Option<Worker>,
    /// The tag of the commit at which it waits.
    commit: Option<u64>,
    run: Run<Answer>,
    cpu_seconds: f64,
}

impl WorkerSet {
    pub fn new(spec: WorkerSpec, dataset: Dataset, cases_at_once: usize, concurrency: Arc<Concurrency>) -> Self {
        Self {
            spec,
            dataset,
            cases_at_once: cases_at_once.max(1),
            concurrency,
            wait: Duration::ZERO,
            programs: Vec::new(),
            idle_improvers: Vec::new(),
            paused: None,
            cpu_seconds: 0.0,
            evaluator_output: Vec::new(),
        }
    }

    /// Workers like these, for other cases.
    pub fn on(&self, dataset: Dataset) -> Self {
        let fresh = Self::new(self.spec.clone(), dataset, self.cases_at_once, self.concurrency.clone());
        Self { wait: self.wait, ..fresh }
    }

    /// Ends the workers, so that what runs next starts in fresh processes.
    pub fn restart(&mut self) {
        *self = Self { cpu_seconds: self.cpu_seconds, ..self.on(self.dataset.clone()) };
    }

    /// The results are in the order of the cases.
    pub fn run_cases(&mut self, batch: &CaseBatch<'_>) -> Result<Vec<FinishedCase>, Error> {
        let count = batch.cases.len();
        let may_wait = count > 1 && !batch.replies.is_replay() && batch.may_call_model();
        let at_once = if may_wait { self.concurrency.share() } else { 1 }.max(self.cases_at_once);
        while self.programs.len() < at_once {
            self.programs.push(ProgramWorker::new(self.spec.clone(), self.dataset.clone()));
        }
        let are_independent = batch.allowance == Cost::UNLIMITED && batch.max_consecutive_timeouts.is_none();
        let finished = if may_wait && at_once > self.cases_at_once {
            let case_limit = self.case_limit(batch);
            let fewest = if are_independent { self.cases_at_once } else { 1 };
            let ahead = run_ahead(batch, &mut self.programs[..at_once], case_limit, fewest, self.wait)?;
            self.programs[0].run(batch, 0..count, ahead)?
        } else if are_independent && at_once > 1 {
            run_in_shares(batch, &mut self.programs[..at_once])?
        } else {
            self.programs[0].run(batch, 0..count, Vec::new())?
        };
        let waits = finished.iter().map(|case| case.longest_wait).filter(|wait| !wait.is_zero());
        self.wait = waits.max().unwrap_or(self.wait);
        for worker in &mut self.programs {
            self.cpu_seconds += std::mem::take(&mut worker.cpu_seconds);
            self.evaluator_output.append(&mut worker.evaluator_output);
        }
        Ok(finished)
    }

    /// The most that a case may spend, at the dearest model's price.
    fn case_limit(&self, batch: &CaseBatch<'_>) -> Cost {
        let (settings, plan) = (&self.spec.settings, batch.replies.plan);
        let usage = |model: &String| Usage {
            model: model.clone(),
            output_tokens: settings.tokens_per_case,
            ..Usage::default()
        };
        let models = settings.model_names.iter().map(|model| plan.cost_of(&usage(model))).max_by_key(|cost| cost.money);
        Cost { queries: settings.limits.queries_per_case.max(1), ..models.unwrap_or_default() }
    }

    pub fn take_improver(&mut self) -> Result<ImproverWorker, Error> {
        match self.idle_improvers.pop() {
            Some(worker) => Ok(ImproverWorker(worker)),
            None => Worker::start(&self.spec, None).map(ImproverWorker),
        }
    }

    /// A process that waits at a commit is ended.
    pub fn put_back(&mut self, mut finished: FinishedImprover) -> Result<Run<Answer>, Error> {
        if let Some(tag) = finished.commit
            && let Some(worker) = finished.worker.take()
        {
            finished = Paused { worker, tag, reply: None }.resume(0.0, &mut |_, _| Ok(Step::Now(Err(ended()))))?;
        }
        self.idle_improvers.extend(finished.worker);
        self.cpu_seconds += finished.cpu_seconds;
        Ok(finished.run)
    }

    /// The same, but such a process is left waiting.
    pub fn put_back_or_pause(&mut self, finished: FinishedImprover) -> Result<Run<Answer>, Error> {
        let FinishedImprover { worker: Some(worker), commit: Some(tag), run, .. } = finished else {
            return self.put_back(finished);
        };
        self.paused = Some(Paused { worker, tag, reply: None });
        Ok(run)
    }

    /// The paused process gets this when its next attempt begins.
    pub fn answer_commit(&mut self, reply: Option<WorkerReply>) {
        if let Some(paused) = &mut self.paused {
            paused.reply = reply;
        }
    }

    pub fn has_paused(&self) -> bool {
        self.paused.is_some()
    }

    pub fn take_paused(&mut self) -> Option<Paused> {
        self.paused.take()
    }

    pub fn end_paused(&mut self) -> Result<(), Error> {
        let Some(Paused { worker, tag, .. }) = self.paused.take() else { return Ok(()) };
        self.put_back(FinishedImprover::at_commit(worker, tag)).map(drop)
    }

    /// Why the code does not load, if it does not.
    pub fn check(&mut self, runtime: &RuntimeSpec, role: Role, code: &Code) -> Result<Option<String>, Error> {
        let seconds = CHECK_SECONDS_PER_CASE_SECOND * self.spec.settings.limits.seconds_per_case;
        let response = self.ask_idle(|sent| {
            let code = sent.send_code(LastSent::slot_of(role), code);
            WorkerRequest::Check { runtime: runtime.clone(), role, code, seconds }
        })?;
        let failure = match response {
            Ok(WorkerResponse::Checked(result)) => result.err(),
            Ok(_) => return Err(unexpected_response()),
            Err(failure) => Some(failure),
        };
        Ok(failure.map(|failure| format!("the {} does not load: {}", role.part(), failure.message)))
    }

    pub fn compare(&mut self, runtime: &RuntimeSpec, old: &Code, new: &Code) -> Result<Outcome<Comparison>, Error> {
        let seconds = self.spec.settings.limits.seconds_per_attempt.max(MIN_COMPARE_SECONDS);
        let response = self.ask_idle(|sent| WorkerRequest::Compare {
            runtime: runtime.clone(),
            old: sent.send_code(LastSent::ACTING, old),
            new: sent.send_code(LastSent::IMPROVER, new),
            seconds,
        })?;
        match response {
            Ok(WorkerResponse::Compared(result)) => Ok(result),
            Ok(_) => Err(unexpected_response()),
            Err(failure) => Ok(Err(failure)),
        }
    }

    fn ask_idle(
        &mut self,
        request: impl FnOnce(&mut LastSent) -> WorkerRequest,
    ) -> Result<Outcome<WorkerResponse>, Error> {
        let ImproverWorker(mut worker) = self.take_improver()?;
        let request = request(&mut worker.last_sent);
        let response = worker.ask(&request)?;
        if response.is_ok() {
            self.idle_improvers.push(worker);
        }
        Ok(response)
    }
}

impl ImproverWorker {
    pub fn improve(
        self,
        runtime: &RuntimeSpec,
        input: AttemptInput,
        history: &History,
        serve: ServeCall<'_, '_>,
    ) -> Result<FinishedImprover, Error> {
        let Self(mut worker) = self;
        let (steps, seconds) = (input.steps, input.seconds);
        let request = WorkerRequest::Improve {
            runtime: runtime.clone(),
            input: Box::new(input.map_code(|slot, code| worker.last_sent.send_code(slot, &code))),
            history: worker.last_sent.send_history(history),
        };
        FinishedImprover::after(worker, &request, (steps, seconds), serve)
    }
}

impl Paused {
    pub fn resume(self, seconds: f64, serve: ServeCall<'_, '_>) -> Result<FinishedImprover, Error> {
        let request = WorkerRequest::Reply { tag: self.tag, reply: self.reply.ok_or_else(ended) };
        FinishedImprover::after(self.worker, &request, (1, seconds), serve)
    }
}

impl FinishedImprover {
    /// If the worker dies, what the run used is unknown: it is charged its limits of steps and seconds.
    fn after(
        mut worker: Worker,
        request: &WorkerRequest,
        (steps, seconds): (u64, f64),
        serve: ServeCall<'_, '_>,
    ) -> Result<Self, Error> {
        match worker.run(request, serve)? {
            Ok(Heard::Response(WorkerResponse::Improved { run, cpu_seconds })) => {
                Ok(Self { worker: Some(worker), commit: None, run: *run, cpu_seconds })
            }
            Ok(Heard::Paused(tag)) => Ok(Self::at_commit(worker, tag)),
            Ok(Heard::Response(_)) => Err(unexpected_response()),
            Err(failure) => {
                let cpu_seconds = if failure.is_time_out() { seconds } else { 0.0 };
                Ok(Self { worker: None, commit: None, run: Run::new(Err(failure), steps), cpu_seconds })
            }
        }
    }

    /// Whoever served the commit has its answer.
    fn at_commit(worker: Worker, tag: u64) -> Self {
        Self { worker: Some(worker), commit: Some(tag), run: Run::new(Err(ended()), 1), cpu_seconds: 0.0 }
    }
}

fn ended() -> Failure {
    Failure::error("it was ended after its commit")
}

fn run_in_shares(batch: &CaseBatch<'_>, workers: &mut [ProgramWorker]) -> Result<Vec<FinishedCase>, Error> {
    let count = batch.cases.len();
    let share = count.div_ceil(workers.len());
    std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for (worker, first) in workers.iter_mut().zip((0..count).step_by(share.max(1))) {
            threads.push(scope.spawn(move || worker.run(batch, first..count.min(first + share), Vec::new())));
        }
        let joined =
            threads.into_iter().map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        joined.collect::<Result<Vec<_>, _>>().map(|parts| parts.into_iter().flatten().collect())
    })
}
