//! The workers behind one lineage at a time: some for programs, and one for each improver in a chain of trials.
//! Keeping them apart is what lets an improver outlive a program that kills its process.

use rsilab_ctx::{Answer, AttemptInput, Role, Run};
use rsilab_record::{Code, Comparison, Cost, History, Outcome, RuntimeSpec};
use rsilab_tasks::{Dataset, EvaluatorOutput};

use super::programs::{CaseBatch, FinishedCase, ProgramWorker};
use super::protocol::{LastSent, WorkerRequest, WorkerResponse};
use super::worker::{ServeCall, Worker, WorkerSpec, unexpected_response};
use crate::error::Error;

/// Loading takes microseconds or never ends, so its limit is a plain multiple of a case's, and replay needs no leeway.
const CHECK_SECONDS_PER_CASE_SECOND: f64 = 5.0;
const MIN_COMPARE_SECONDS: f64 = 60.0;

pub struct WorkerSet {
    pub spec: WorkerSpec,
    pub dataset: Dataset,
    /// As many as cases may run at once.
    programs: Vec<ProgramWorker>,
    idle_improvers: Vec<Worker>,
    /// What the workers have spent on P and I.
    pub cpu_seconds: f64,
    /// What evaluators have printed, until it is taken.
    pub evaluator_output: Vec<EvaluatorOutput>,
}

/// A worker that is taken out of its set for one run of an improver, whose calls may need the set's other workers.
pub struct ImproverWorker(Worker);

pub struct FinishedImprover {
    /// `None` if it died.
    worker: Option<Worker>,
    run: Run<Answer>,
    cpu_seconds: f64,
}

impl WorkerSet {
    pub fn new(spec: WorkerSpec, dataset: Dataset, cases_at_once: usize) -> Self {
        let programs = (0..cases_at_once.max(1)).map(|_| ProgramWorker::new(spec.clone(), dataset.clone())).collect();
        Self { spec, dataset, programs, idle_improvers: Vec::new(), cpu_seconds: 0.0, evaluator_output: Vec::new() }
    }

    /// Ends the workers, so that what runs next starts in fresh processes.
    pub fn restart(&mut self) {
        let fresh = Self::new(self.spec.clone(), self.dataset.clone(), self.programs.len());
        *self = Self { cpu_seconds: self.cpu_seconds, ..fresh };
    }

    /// The results are in the order of the cases. Cases run side by side if no cut-off ties them together.
    pub fn run_cases(&mut self, batch: &CaseBatch<'_>) -> Result<Vec<FinishedCase>, Error> {
        let count = batch.cases.len();
        let are_independent = batch.allowance == Cost::UNLIMITED && batch.max_consecutive_timeouts.is_none();
        let finished = if are_independent && self.programs.len() > 1 {
            let share = count.div_ceil(self.programs.len());
            std::thread::scope(|scope| {
                let mut threads = Vec::new();
                for (worker, first) in self.programs.iter_mut().zip((0..count).step_by(share.max(1))) {
                    threads.push(scope.spawn(move || worker.run(batch, first..count.min(first + share))));
                }
                let joined = threads
                    .into_iter()
                    .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
                joined.collect::<Result<Vec<_>, _>>().map(|parts| parts.into_iter().flatten().collect())
            })
        } else {
            self.programs[0].run(batch, 0..count)
        };
        for worker in &mut self.programs {
            self.cpu_seconds += std::mem::take(&mut worker.cpu_seconds);
            self.evaluator_output.append(&mut worker.evaluator_output);
        }
        finished
    }

    pub fn take_improver(&mut self) -> Result<ImproverWorker, Error> {
        match self.idle_improvers.pop() {
            Some(worker) => Ok(ImproverWorker(worker)),
            None => Worker::start(&self.spec, None).map(ImproverWorker),
        }
    }

    pub fn put_back(&mut self, finished: FinishedImprover) -> Run<Answer> {
        self.idle_improvers.extend(finished.worker);
        self.cpu_seconds += finished.cpu_seconds;
        finished.run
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
        serve: ServeCall<'_>,
    ) -> Result<FinishedImprover, Error> {
        let Self(mut worker) = self;
        let (steps, seconds) = (input.steps, input.seconds);
        let request = WorkerRequest::Improve {
            runtime: runtime.clone(),
            input: Box::new(input.map_code(|slot, code| worker.last_sent.send_code(slot, &code))),
            history: worker.last_sent.send_history(history),
        };
        match worker.run(&request, serve)? {
            Ok(WorkerResponse::Improved { run, cpu_seconds }) => {
                Ok(FinishedImprover { worker: Some(worker), run: *run, cpu_seconds })
            }
            Ok(_) => Err(unexpected_response()),
            // The worker died, so what the run used is unknown: it is charged its limit.
            Err(failure) => {
                let cpu_seconds = if failure.is_time_out() { seconds } else { 0.0 };
                Ok(FinishedImprover { worker: None, run: Run::new(Err(failure), steps), cpu_seconds })
            }
        }
    }
}
