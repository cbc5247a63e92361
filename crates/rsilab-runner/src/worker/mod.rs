//! The worker process: the only place where P and I run.
//!
//! Invariant: a worker that runs an improver holds no outcome at all. One that runs programs holds the judge for the
//! cases in its scope, so that a query costs no round trip, and nothing else.

mod hands;
mod meter;
pub mod protocol;

use std::cell::RefCell;
use std::io::{self, Stdin, Stdout};
use std::rc::Rc;
use std::sync::Arc;

use rsilab_record::{Code, ContentId, Cost, Dataset, Driver, History};
use rsilab_sandbox::outside::{Launcher, Outside};
use rsilab_sandbox::workspace::{Starter, Tree, Workspace};
use rsilab_sandbox::{CaseInput, Channel, CpuLimit, Language, Role, Setting, Starlark, confine, cpu_seconds};
use rsilab_tasks::{Evaluation, EvaluatorOutput, Evaluators, TerminalSitting};

use self::hands::Hands;
use self::meter::Meter;
use self::protocol::{Briefing, CaseRun, Order, Report, Solve};
use crate::reference::Reference;

/// The argument that makes the `rsilab` binary call [`serve`].
pub const WORKER_COMMAND: &str = "__worker";

/// Fixed, so that how deep a program may recurse does not depend on the user's `ulimit`.
const STACK_BYTES: usize = 64 << 20;

/// How often a case starts afresh because it was suspended.
const MAX_RESTARTS: u32 = 3;

type Link = Channel<Stdin, Stdout>;

/// Serves the process that started this one, until it hangs up.
pub fn serve() -> io::Result<()> {
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(|| {
        let mut link = Channel::new(io::stdin(), io::stdout());
        let Order::Begin(briefing) = link.receive()? else {
            return Err(io::ErrorKind::InvalidInput.into());
        };
        let Briefing { setting, sandbox, loaded_by_evaluators, has_workspace, dataset } = *briefing;
        let adapter = sandbox.as_ref().and_then(|sandbox| sandbox.adapter.clone());
        // The judge's tables are the runner's memory, not the program's.
        let (tables, megabytes) = (dataset.as_deref().map_or(0, table_bytes), setting.limits.memory_megabytes);
        confine((megabytes << 20).saturating_add(STACK_BYTES as u64 + tables))?;
        link.send(&Report::Ready)?;
        let launcher = sandbox.map(|sandbox| Launcher::new(sandbox.bwrap, sandbox.python.installation, megabytes));
        let languages = Languages {
            starlark: Starlark::new(setting.clone()),
            reference: Reference::new(setting.clone()),
            outside: launcher.as_ref().map(|launcher| Outside::new(setting.clone(), launcher)),
        };
        let (evaluators, history) = (launcher.as_ref().map(Evaluators::new), History::default());
        let starter = launcher.as_ref().filter(|_| has_workspace).map(|launcher| hands::starter(launcher, adapter));
        Worker { link, setting, dataset, languages, evaluators, loaded_by_evaluators, launcher, starter, history }
            .serve()
    })?;
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn table_bytes(dataset: &Dataset) -> u64 {
    let Dataset::Pool(pool) = dataset else {
        return if matches!(dataset, Dataset::Command(_)) { 512 << 20 } else { 0 };
    };
    128 * pool.groups.iter().map(|group| group.cells.len() as u64).sum::<u64>() + 2048 * pool.candidates.len() as u64
}

struct Languages {
    starlark: Starlark,
    reference: Reference,
    outside: Option<Outside>,
}

impl Languages {
    fn of(&mut self, code: &Code) -> &mut dyn Language {
        match &mut self.outside {
            _ if Reference::owns(code) => &mut self.reference,
            Some(outside) if !code.files.keys().any(|path| path.ends_with(".star")) => outside,
            _ => &mut self.starlark,
        }
    }
}

struct Worker {
    link: Link,
    setting: Setting,
    dataset: Option<Arc<Dataset>>,
    languages: Languages,
    evaluators: Option<Evaluators>,
    loaded_by_evaluators: bool,
    launcher: Option<Rc<Launcher>>,
    starter: Option<Starter>,
    history: History,
}

impl Worker {
    fn serve(mut self) -> io::Result<()> {
        loop {
            let order = self.link.receive()?;
            let started = self.cpu_seconds();
            let report = match order {
                Order::Check { role, code, seconds } => {
                    let _limit = CpuLimit::start(seconds)?;
                    Report::Checked(match &mut self.languages.outside {
                        Some(outside) if role == Role::Program && self.loaded_by_evaluators => {
                            outside.check_syntax(&code, seconds)
                        }
                        _ => self.languages.of(&code).check(role, &code, seconds),
                    })
                }
                Order::Compare { old, new, seconds } => {
                    let _limit = CpuLimit::start(seconds)?;
                    Report::Compared(self.languages.of(&new).compare(&old, &new))
                }
                Order::Solve(batch) => {
                    let (runs, evaluator_output) = self.solve(batch)?;
                    Report::Solved { runs, evaluator_output, cpu_seconds: self.cpu_seconds() - started }
                }
                Order::Improve { input, history: (kept, added) } => {
                    self.history = self.history.patched(kept, added);
                    let _limit = CpuLimit::start(input.seconds)?;
                    let files = Tree::new();
                    let blank = self
                        .starter
                        .as_ref()
                        .map(|start| RefCell::new(Workspace::new(start, Default::default(), &files)));
                    let mut hands = Hands::new(&mut self.link, blank.as_ref().zip(self.launcher.as_deref()));
                    let run = self.languages.of(&input.acting).improve(&input, &self.history, &mut hands);
                    Report::Improved(Box::new(run), self.cpu_seconds() - started)
                }
                Order::Begin(..) | Order::Reply(_) => return Err(io::ErrorKind::InvalidInput.into()),
            };
            let trouble = self.launcher.as_ref().and_then(|launcher| launcher.take_trouble());
            self.link.send(&trouble.map_or(report, Report::Broken))?;
        }
    }

    fn cpu_seconds(&self) -> f64 {
        cpu_seconds() + self.launcher.as_ref().map_or(0.0, |launcher| launcher.cpu_seconds())
    }

    /// Stops after the case that takes the total past the allowance.
    fn solve(&mut self, mut batch: Solve) -> io::Result<(Vec<CaseRun>, Vec<EvaluatorOutput>)> {
        self.history = self.history.patched(batch.history.0, std::mem::take(&mut batch.history.1));
        let mut runs = Vec::with_capacity(batch.cases.len());
        let mut outputs = Vec::new();
        let mut total = Cost::default();
        for &(index, seconds) in &batch.cases {
            let run = self.solve_undisturbed(&batch, index, seconds)?;
            outputs.extend(self.evaluators.as_mut().and_then(Evaluators::take_output));
            total += run.cost();
            runs.push(run);
            if total.exceeds(&batch.allowance).is_some()
                || self.launcher.as_ref().is_some_and(|launcher| launcher.is_troubled())
            {
                break;
            }
        }
        Ok((runs, outputs))
    }

    /// Our limits allow for a suspension, but a deadline that the code keeps itself does not. So a case that was
    /// suspended starts afresh, unless it has made a call that is in the log.
    fn solve_undisturbed(&mut self, batch: &Solve, index: usize, seconds: f64) -> io::Result<CaseRun> {
        let mut restarts = 0;
        loop {
            let _limit = CpuLimit::start(seconds)?;
            let (run, has_called) = self.solve_case(batch, index, seconds).ok_or(io::ErrorKind::InvalidInput)?;
            let was_suspended = self.launcher.as_ref().is_some_and(|launcher| launcher.take_suspension());
            if !was_suspended || has_called || restarts == MAX_RESTARTS {
                return Ok(run);
            }
            restarts += 1;
            // A fault that the suspension caused, such as an evaluator's own time-out, goes with the run.
            self.launcher.iter().for_each(|launcher| drop(launcher.take_trouble()));
        }
    }

    /// Also says whether the program made a call to the runner.
    fn solve_case(&mut self, batch: &Solve, index: usize, seconds: f64) -> Option<(CaseRun, bool)> {
        let (dataset, Solve { program, trace, .. }) = (self.dataset.as_deref()?, batch);
        let case = dataset.case(index)?;
        let [mut judge_random, random] =
            ["judge", "program"].map(|whose| batch.seed.named(&case.id).named(whose).stream());
        if let Dataset::Command(tasks) = dataset
            && let Some(evaluator) = tasks[index].driver.evaluator()
        {
            let seed = judge_random.bits() >> 32;
            let evaluation = Evaluation { task: &tasks[index], evaluator, program, seed, seconds };
            let mark = self.evaluators.as_mut()?.evaluate(evaluation);
            let (outcome, feedback) =
                mark.map_or_else(|failure| (Err(failure), None), |mark| (mark.outcome(), mark.feedback));
            let run = CaseRun {
                outcome,
                queries: 1,
                steps: 1,
                tokens: 0,
                digest: ContentId::of(b""),
                feedback,
                trace: trace.then(Default::default),
            };
            return Some((run, false));
        }
        let workspace;
        let mut hands = Hands::new(&mut self.link, None);
        let sitting = if let Dataset::Command(tasks) = dataset
            && let Driver::Terminal(terminal) = &tasks[index].driver
        {
            workspace = RefCell::new(Workspace::new(self.starter.as_ref()?, terminal.clone(), &tasks[index].files));
            hands.workspace = Some((&workspace, self.launcher.as_deref()?));
            Box::new(TerminalSitting::new(&tasks[index], terminal, &workspace, self.launcher.as_deref()?))
        } else {
            let evaluators = self.evaluators.as_mut().map(|evaluators| (evaluators, seconds));
            rsilab_tasks::open(dataset, index, judge_random, evaluators)?
        };
        let tokens = self.setting.models.as_ref().map_or(0, |models| models.tokens_per_case);
        let limit = Cost { queries: self.setting.limits.queries_per_case, tokens, ..Cost::default() };
        let mut meter = Meter::new(sitting, rsilab_tasks::catalogue(dataset), &mut hands, limit, *trace);
        let input = CaseInput { case, history: &self.history, random, trace: *trace, seconds };
        let run = self.languages.of(program).solve(program, input, &mut meter);
        let run = meter.finish(run);
        Some((run, hands.has_called))
    }
}
