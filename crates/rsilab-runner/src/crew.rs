//! The worker processes behind one lineage at a time: one for programs, and one for each improver in a chain of
//! trials. Keeping them apart is what lets an improver outlive a program that kills its process.

use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use rsilab_record::{Code, Comparison, ContentId, Cost, Dataset, Failure, FailureKind, History, Plan, Seed};
use rsilab_sandbox::{Answer, AttemptInput, Process, Reply, Request, Role, Run, Setting, Silence};
use rsilab_tasks::EvaluatorOutput;

use serde_json::Value;

use crate::Error;
use crate::means::Means;
use crate::worker::WORKER_COMMAND;
use crate::worker::protocol::{Briefing, CaseRun, Delta, Order, Report, Solve};

pub struct Crew {
    executable: PathBuf,
    briefing: Briefing,
    pub dataset: Arc<Dataset>,
    programs: Option<Worker>,
    idle: Vec<Worker>,
    /// CPU seconds that the workers have spent on P and I.
    pub cpu: f64,
    /// What evaluators have printed, until it is taken.
    pub evaluator_output: Vec<EvaluatorOutput>,
}

struct Worker {
    process: Process,
    history: History,
}

/// A program on some cases.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub program: &'a Code,
    pub history: &'a History,
    /// Positions in the material, each with its limit of CPU seconds.
    pub cases: &'a [(usize, f64)],
    pub seed: Seed,
    pub trace: bool,
    /// The batch stops after the case that takes it past this.
    pub allowance: Cost,
    /// After this many time-outs in a row, the remaining cases fail alike without being run.
    pub patience: usize,
}

impl Batch<'_> {
    /// The allowance of a batch that only each case's own limits bound.
    pub const UNLIMITED: Cost = Cost { queries: u64::MAX, steps: u64::MAX, tokens: u64::MAX, attempts: 0 };
}

/// An improver in the middle of an attempt. Dropping it ends its process.
pub struct Session {
    worker: Worker,
    steps: u64,
    seconds: f64,
}

/// Serves a program's call to a model, or hears what a command did.
pub type Calls<'a> = &'a mut dyn FnMut(Request) -> Result<Result<Value, Failure>, Error>;

pub enum Turn {
    Asks(Session, Request),
    Done(Run<Answer>),
}

impl Worker {
    fn delta(&mut self, history: &History) -> Delta {
        history.since(&std::mem::replace(&mut self.history, history.clone()))
    }

    /// The inner `Err` is the code's own doing, and leaves the worker dead.
    fn ask(&mut self, order: &Order) -> Result<Result<Report, Failure>, Error> {
        match self.process.ask(order) {
            Ok(Report::Broken(trouble)) => Err(trouble.into()),
            Ok(report) => Ok(Ok(report)),
            Err(Silence::Died(failure)) => Ok(Err(failure)),
            Err(Silence::Lost(cause)) => Err(Error::Worker(cause)),
        }
    }
}

fn out_of_turn() -> Error {
    Error::Worker(io::Error::other("it answered out of turn"))
}

impl Crew {
    pub fn new(means: &Means, plan: &Plan, dataset: Arc<Dataset>) -> Self {
        let setting = Setting {
            task: plan.task.clone(),
            limits: plan.limits,
            outside: plan.outside.clone(),
            models: plan.models.clone(),
        };
        let loaded_by_evaluators =
            matches!(&*dataset, Dataset::Command(tasks) if tasks.iter().all(|task| task.driver.evaluator().is_some()));
        let briefing = Briefing {
            setting,
            sandbox: means.sandbox.clone(),
            loaded_by_evaluators,
            has_workspace: plan.practice.is_some(),
            dataset: None,
        };
        Self {
            executable: means.executable.clone(),
            briefing,
            dataset,
            programs: None,
            idle: Vec::new(),
            cpu: 0.0,
            evaluator_output: Vec::new(),
        }
    }

    /// Ends the workers, so that what runs next starts in fresh processes.
    pub fn dismiss(&mut self) {
        self.programs = None;
        self.idle.clear();
    }

    fn start(&self, dataset: Option<Arc<Dataset>>) -> Result<Worker, Error> {
        let mut command = Command::new(&self.executable);
        command.arg(WORKER_COMMAND);
        let mut worker =
            Worker { process: Process::start(command).map_err(Error::Worker)?, history: History::default() };
        match worker.ask(&Order::Begin(Box::new(Briefing { dataset, ..self.briefing.clone() })))? {
            Ok(Report::Ready) => Ok(worker),
            _ => Err(Error::Worker(io::Error::other("it could not start"))),
        }
    }

    fn idle_worker(&mut self) -> Result<Worker, Error> {
        self.idle.pop().map_or_else(|| self.start(None), Ok)
    }

    fn consult(&mut self, order: &Order) -> Result<Result<Report, Failure>, Error> {
        let mut worker = self.idle_worker()?;
        Ok(worker.ask(order)?.inspect(|_| self.idle.push(worker)))
    }

    pub fn check(&mut self, role: Role, code: &Code, seconds: f64) -> Result<Result<(), Failure>, Error> {
        match self.consult(&Order::Check { role, code: code.clone(), seconds })? {
            Ok(Report::Checked(result)) => Ok(result),
            Ok(_) => Err(out_of_turn()),
            Err(failure) => Ok(Err(failure)),
        }
    }

    pub fn compare(&mut self, old: &Code, new: &Code) -> Result<Result<Comparison, Failure>, Error> {
        let seconds = self.briefing.setting.limits.seconds_per_attempt.max(60.0);
        match self.consult(&Order::Compare { old: old.clone(), new: new.clone(), seconds })? {
            Ok(Report::Compared(result)) => Ok(result),
            Ok(_) => Err(out_of_turn()),
            Err(failure) => Ok(Err(failure)),
        }
    }

    /// If the batch kills its worker, the cases run again one at a time, so that only the guilty ones fail. A case is
    /// guilty only if it kills a fresh worker: what earlier programs left in memory must not decide a result.
    pub fn solve(&mut self, batch: Batch<'_>, calls: Calls<'_>) -> Result<Vec<CaseRun>, Error> {
        let first_failure = match self.solve_afresh_if_killed(batch, calls)? {
            Ok(runs) => return Ok(runs),
            Err(failure) => failure,
        };
        let (mut runs, mut total, mut time_outs) = (Vec::<CaseRun>::new(), Cost::default(), 0);
        for case in batch.cases {
            let alone = match runs.last().and_then(|run| run.outcome.as_ref().err()) {
                _ if batch.cases.len() == 1 => Err(first_failure.clone()),
                Some(failure) if time_outs >= batch.patience => Err(failure.clone()),
                _ => self.solve_afresh_if_killed(Batch { cases: std::slice::from_ref(case), ..batch }, calls)?,
            };
            let run = match alone {
                Ok(mut runs) => runs.pop().ok_or_else(out_of_turn)?,
                // Its count died with it, so it is charged all that it could have used.
                Err(failure) => CaseRun {
                    outcome: Err(failure),
                    queries: self.briefing.setting.limits.queries_per_case,
                    steps: self.briefing.setting.limits.steps_per_case,
                    digest: ContentId::of(b""),
                    tokens: 0,
                    feedback: None,
                    trace: batch.trace.then(Default::default),
                },
            };
            let timed_out = run.outcome.as_ref().is_err_and(|failure| failure.kind == FailureKind::TimedOut);
            time_outs = if timed_out { time_outs + 1 } else { 0 };
            total += run.cost();
            runs.push(run);
            if total.exceeds(&batch.allowance).is_some() {
                break;
            }
        }
        Ok(runs)
    }

    fn solve_afresh_if_killed(
        &mut self,
        batch: Batch<'_>,
        calls: Calls<'_>,
    ) -> Result<Result<Vec<CaseRun>, Failure>, Error> {
        let mut may_repeat = self.programs.is_some() && batch.cases.len() == 1;
        let result = self.solve_together(batch, &mut |request| {
            // A call is logged, so repeating it would make the log depend on the worker's past.
            may_repeat = false;
            calls(request)
        })?;
        match result {
            Err(failure) if may_repeat && failure.kind == FailureKind::Killed => self.solve_together(batch, calls),
            result => Ok(result),
        }
    }

    fn solve_together(&mut self, batch: Batch<'_>, calls: Calls<'_>) -> Result<Result<Vec<CaseRun>, Failure>, Error> {
        let mut worker = self.programs.take().map_or_else(|| self.start(Some(self.dataset.clone())), Ok)?;
        let Batch { program, history, cases, seed, trace, allowance, .. } = batch;
        let order = Solve {
            program: program.clone(),
            history: worker.delta(history),
            cases: cases.into(),
            seed,
            trace,
            allowance,
        };
        let mut report = worker.ask(&Order::Solve(order))?;
        while let Ok(Report::Asks(request)) = report {
            report =
                worker.ask(&Order::Reply(calls(*request)?.map(|value| Reply { value, remaining: Cost::default() })))?;
        }
        match report {
            Ok(Report::Solved { runs, evaluator_output, cpu_seconds }) => {
                self.programs = Some(worker);
                self.cpu += cpu_seconds;
                self.evaluator_output.extend(evaluator_output);
                Ok(Ok(runs))
            }
            Ok(_) => Err(out_of_turn()),
            Err(failure) => {
                self.count_time_out(&failure, self.briefing.setting.limits.seconds_per_case);
                Ok(Err(failure))
            }
        }
    }

    pub fn improve(&mut self, input: AttemptInput, history: &History) -> Result<Turn, Error> {
        let mut session = Session { worker: self.idle_worker()?, steps: input.steps, seconds: input.seconds };
        let order = Order::Improve { input: Box::new(input), history: session.worker.delta(history) };
        self.turn(session, &order)
    }

    pub fn reply(&mut self, session: Session, reply: Result<Reply, Failure>) -> Result<Turn, Error> {
        self.turn(session, &Order::Reply(reply))
    }

    fn turn(&mut self, mut session: Session, order: &Order) -> Result<Turn, Error> {
        match session.worker.ask(order)? {
            Ok(Report::Asks(request)) => Ok(Turn::Asks(session, *request)),
            Ok(Report::Improved(run, cpu)) => {
                self.idle.push(session.worker);
                self.cpu += cpu;
                Ok(Turn::Done(*run))
            }
            Ok(_) => Err(out_of_turn()),
            Err(failure) => {
                self.count_time_out(&failure, session.seconds);
                Ok(Turn::Done(Run::new(Err(failure), session.steps)))
            }
        }
    }

    fn count_time_out(&mut self, failure: &Failure, seconds: f64) {
        if failure.kind == FailureKind::TimedOut {
            self.cpu += seconds;
        }
    }
}
