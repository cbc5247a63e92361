//! One sandbox with its fork server, which runs one job at a time.

use std::collections::BTreeMap;
use std::rc::Rc;

use rsilab_record::{Failure, FailureKind, Outcome};

use crate::fork_server::{ForkServer, RunReport};
use crate::monitor::{Exceeded, out_of_memory_kills};
use crate::running::{Running, Server};
use crate::{Connection, Installation, Job, Launcher};

const BUILD_SECONDS: f64 = 120.0;

/// `None` if the process stopped before it had answered.
type Received<T> = Outcome<Option<T>>;

pub struct Sandbox {
    launcher: Rc<Launcher>,
    /// Further modules for its fork server.
    library: &'static [(&'static str, &'static str)],
    /// In place of the launcher's.
    pub python: Option<Installation>,
    /// Whether it runs evaluators, whose requests are marked as such.
    pub is_judges: bool,
    server: Option<Server>,
    /// A job that stays alive, between two exchanges. It holds the server.
    waiting: Option<Running>,
    output: String,
}

impl Sandbox {
    pub fn new(launcher: Rc<Launcher>, library: &'static [(&'static str, &'static str)]) -> Self {
        Self { launcher, library, python: None, is_judges: false, server: None, waiting: None, output: String::new() }
    }

    /// Both ends of what the last job printed.
    pub fn output(&self) -> &str {
        &self.output
    }

    /// Runs a job for as long as `exchange` does, then ends every process of it, unless it stays alive.
    pub fn run<T>(&mut self, job: Job<'_>, exchange: impl FnOnce(&mut Connection) -> Received<T>) -> Outcome<T> {
        self.output.clear();
        self.server.take_if(|server| server.process.is_better_replaced(job.preload));
        self.waiting.take_if(|run| !run.can_resume(job));
        if self.waiting.is_none() {
            self.build(job)?;
        }
        match self.run_once(job, false, exchange)? {
            (Ok(Some(answer)), _) => Ok(answer),
            (Ok(None), RunReport { status: status @ 0.., output, .. }) => {
                let words = output.lines().last().map_or(String::new(), |line| format!(": {line}"));
                Err(Failure::error(format!("exited with code {status} before it answered{words}")))
            }
            (Ok(None), _) => Err(Failure::new(FailureKind::Killed, "killed its process")),
            (Err(failure), _) => Err(failure),
        }
    }

    fn build(&mut self, job: Job<'_>) -> Outcome<()> {
        let held = self.server.as_ref().and_then(|server| server.holds.clone()).filter(|(key, _)| *key == job.key);
        let start = match (held, job.build) {
            (Some((_, built)), _) => return built,
            (None, None) => return Ok(()),
            (None, Some(start)) => start,
        };
        let building =
            Job { start, counterpart: None, partner: None, seconds: BUILD_SECONDS, stays_alive: false, ..job };
        let finished = self.run_once(building, true, |connection| connection.receive::<serde::de::IgnoredAny>());
        let built = finished.and_then(|(received, report)| match received? {
            _ if report.status == 0 => Ok(()),
            _ => Err(Failure::error(format!("the build failed: {}", ending(&report.output).trim()))),
        });
        if let Some(server) = &mut self.server {
            server.holds = Some((job.key, built.clone()));
        }
        built
    }

    /// The `Err` is a limit that the job passed, or a fault of the sandbox.
    fn run_once<T>(
        &mut self,
        job: Job<'_>,
        keep: bool,
        exchange: impl FnOnce(&mut Connection) -> Received<T>,
    ) -> Outcome<(Received<T>, RunReport)> {
        let run = match self.waiting.take() {
            Some(run) => run,
            None => Running::start(self.take_server(job)?, job, keep, &self.variables(), &self.launcher)?,
        };
        self.launcher.calls.begin(run.socket().map_err(|cause| self.launcher.sandbox_fault(cause))?);
        let watched = self.watch(run, job, exchange);
        self.launcher.calls.end().map_or(watched, Err)
    }

    fn take_server(&mut self, job: Job<'_>) -> Outcome<Server> {
        if let Some(server) = self.server.take() {
            return Ok(server);
        }
        let python = self.python.as_ref().unwrap_or(&self.launcher.python);
        let process = ForkServer::start(&self.launcher, python, self.library, job.preload, self.is_judges);
        process.map(Server::new).map_err(|cause| self.launcher.sandbox_fault(cause))
    }

    fn variables(&self) -> BTreeMap<String, String> {
        let launcher = &self.launcher;
        let mut variables = if self.is_judges { BTreeMap::new() } else { launcher.system_variables.borrow().clone() };
        variables.extend(launcher.variables.borrow().clone());
        variables
    }

    fn watch<T>(
        &mut self,
        mut run: Running,
        job: Job<'_>,
        exchange: impl FnOnce(&mut Connection) -> Received<T>,
    ) -> Outcome<(Received<T>, RunReport)> {
        let launcher = self.launcher.clone();
        let earlier_kills = out_of_memory_kills();
        let (received, exceeded) = run.watch(job, &launcher, exchange)?;
        if job.stays_alive && exceeded.is_none() && matches!(received, Ok(Some(_))) {
            run.pause(&launcher);
            self.waiting = Some(run);
            return Ok((received, RunReport::default()));
        }

        let (server, report) = run.finish(exceeded.is_some(), &launcher)?;
        self.server = (!report.is_dirty).then_some(server);
        self.output.clone_from(&report.output);
        if received.is_err() || exceeded == Some(Exceeded::Time) || (report.exited && report.status != 0) {
            launcher.require_no_memory_shortage(earlier_kills)?;
        }

        // One process can pass the limit between two looks, and the kernel remembers that.
        let memory_bytes = launcher.memory_bytes();
        match exceeded.or((report.peak_bytes > memory_bytes).then_some(Exceeded::Memory)) {
            _ if report.flooded => Err(Failure::limit("wrote over 16 MiB of output")),
            Some(Exceeded::Time) => Err(Failure::new(FailureKind::TimedOut, "ran out of time")),
            Some(Exceeded::Memory) => {
                Err(Failure::limit(format!("passed the limit of {} MB of memory", memory_bytes >> 20)))
            }
            None => Ok((received, report)),
        }
    }
}

/// As much of the output's end as a failure's message has room for.
fn ending(output: &str) -> &str {
    const BYTES: usize = 400;
    &output[output.ceil_char_boundary(output.len().saturating_sub(BYTES))..]
}
