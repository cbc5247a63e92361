//! One sandbox with its fork server, which runs one job at a time.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::os::unix::net::UnixStream;
use std::rc::Rc;

use rsilab_record::{ContentId, Failure, FailureKind, Outcome, Tree, changed_files};
use serde_json::json;

use crate::fork_server::{ForkServer, RunReport};
use crate::monitor::{Exceeded, Limits, Monitor, Target, Turn, out_of_memory_kills};
use crate::{Connection, Installation, Launcher, Preload};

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
    output: String,
}

struct Server {
    process: ForkServer,
    /// The files that it holds, and how their build went.
    holds: Option<(ContentId, Outcome<()>)>,
    /// Those files before the build, so that the next ones can be sent as changes.
    sources: Tree,
}

#[derive(Clone, Copy)]
pub enum EntryPoint<'a> {
    /// A module and a function of the fork server's library.
    Python(&'a str, &'a str),
    Shell(&'a str),
}

#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// Names the files, which are only made and sent when it changes.
    pub key: ContentId,
    pub files: &'a dyn Fn() -> Tree,
    pub build: Option<EntryPoint<'a>>,
    pub start: EntryPoint<'a>,
    pub preload: &'a Preload,
    /// The process gets it as descriptor 3, and is then its only holder.
    pub counterpart: Option<&'a Cell<Option<UnixStream>>>,
    /// The sandbox of the counterpart, whose time counts as this job's.
    pub partner: Option<Target>,
    pub seconds: f64,
}

impl<'a> Job<'a> {
    /// With nothing to build or preload, and no counterpart.
    pub fn new(key: ContentId, files: &'a dyn Fn() -> Tree, start: EntryPoint<'a>, seconds: f64) -> Self {
        Self { key, files, build: None, start, preload: Preload::NOTHING, counterpart: None, partner: None, seconds }
    }
}

impl Sandbox {
    pub fn new(launcher: Rc<Launcher>, library: &'static [(&'static str, &'static str)]) -> Self {
        Self { launcher, library, python: None, is_judges: false, server: None, output: String::new() }
    }

    /// Both ends of what the last job printed.
    pub fn output(&self) -> &str {
        &self.output
    }

    /// Runs a job for as long as `exchange` does, then ends every process of it.
    pub fn run<T>(&mut self, job: Job<'_>, exchange: impl FnOnce(&mut Connection) -> Received<T>) -> Outcome<T> {
        self.output.clear();
        self.server.take_if(|server| server.process.is_better_replaced(job.preload));
        self.build(job)?;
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
        let building = Job { start, counterpart: None, partner: None, seconds: BUILD_SECONDS, ..job };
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
        let sockets = UnixStream::pair().and_then(|(ours, theirs)| Ok((ours.try_clone()?, ours, theirs)));
        let (for_calls, ours, theirs) = sockets.map_err(|cause| self.launcher.sandbox_fault(cause))?;
        self.launcher.calls.begin(for_calls);
        let watched = self.watch(job, keep, [ours, theirs], exchange);
        self.launcher.calls.end().map_or(watched, Err)
    }

    fn watch<T>(
        &mut self,
        job: Job<'_>,
        keep: bool,
        [ours, theirs]: [UnixStream; 2],
        exchange: impl FnOnce(&mut Connection) -> Received<T>,
    ) -> Outcome<(Received<T>, RunReport)> {
        let launcher = self.launcher.clone();
        let sandbox_fault = |cause: std::io::Error| launcher.sandbox_fault(cause);
        let python = self.python.as_ref().unwrap_or(&launcher.python);
        let mut server = match self.server.take() {
            Some(server) => server,
            None => Server {
                process: ForkServer::start(&launcher, python, self.library, job.preload, self.is_judges)
                    .map_err(sandbox_fault)?,
                holds: None,
                sources: Tree::new(),
            },
        };
        let mut variables = if self.is_judges { BTreeMap::new() } else { launcher.system_variables.borrow().clone() };
        variables.extend(launcher.variables.borrow().clone());
        let earlier_kills = out_of_memory_kills();
        let target = server.begin(job, keep, theirs, &variables, &launcher)?;

        let turn = Turn::default();
        let memory_bytes = launcher.memory_bytes();
        let calls = Some(launcher.calls.clone());
        let limits = Limits { target: Some(target), partner: job.partner, seconds: job.seconds, memory_bytes, calls };
        let stop = server.process.stopper().map_err(sandbox_fault)?;
        let monitor = Monitor::start(limits, turn.clone(), stop).map_err(sandbox_fault)?;
        // It stays open until the run is over, or the run could fail for finding it closed.
        let mut connection = Connection::new(ours, turn, target);
        let received = exchange(&mut connection);
        let observed = monitor.finish();
        launcher.note_suspension(observed.was_suspended);

        let stopped = if observed.exceeded.is_some() { Ok(()) } else { server.process.stop() };
        let report = match stopped.and_then(|()| server.process.report()) {
            Ok(report) => report,
            // A server that fails with an error of its own was broken by the job; a silent one was killed from outside.
            Err(_) if server.process.stderr_tail().is_some() => {
                return Err(Failure::new(FailureKind::Killed, "broke its sandbox"));
            }
            Err(cause) => return Err(sandbox_fault(cause)),
        };
        launcher.count_cpu(report.cpu);
        self.server = (!report.is_dirty).then_some(server);
        self.output.clone_from(&report.output);
        if received.is_err() || observed.exceeded == Some(Exceeded::Time) || (report.exited && report.status != 0) {
            launcher.require_no_memory_shortage(earlier_kills)?;
        }

        // One process can pass the limit between two looks, and the kernel remembers that.
        match observed.exceeded.or((report.peak_bytes > memory_bytes).then_some(Exceeded::Memory)) {
            _ if report.flooded => Err(Failure::limit("wrote over 16 MiB of output")),
            Some(Exceeded::Time) => Err(Failure::new(FailureKind::TimedOut, "ran out of time")),
            Some(Exceeded::Memory) => {
                Err(Failure::limit(format!("passed the limit of {} MB of memory", memory_bytes >> 20)))
            }
            None => Ok((received, report)),
        }
    }
}

impl Server {
    fn begin(
        &mut self,
        job: Job<'_>,
        keep: bool,
        socket: UnixStream,
        variables: &BTreeMap<String, String>,
        launcher: &Launcher,
    ) -> Outcome<Target> {
        let is_held = self.holds.as_ref().is_some_and(|(key, _)| *key == job.key);
        let changed = (!is_held).then(|| {
            let old = std::mem::replace(&mut self.sources, (job.files)());
            changed_files(&old, &self.sources)
        });
        let (entry, shell) = match job.start {
            EntryPoint::Python(module, function) => (Some([module, function]), None),
            EntryPoint::Shell(command) => (None, Some(command)),
        };
        let preload = Vec::from_iter(job.preload.packages.union(&job.preload.standard_modules));
        let order = json!({
            "changed": changed, "entry": entry, "shell": shell, "keep": keep, "preload": preload,
            "reservable": launcher.reservable_bytes(), "threads": launcher.max_threads(), "variables": variables,
        });
        let sockets: Vec<UnixStream> = [socket].into_iter().chain(job.counterpart.and_then(Cell::take)).collect();
        let begun = self.process.begin(&order, &sockets);
        self.holds = Some((job.key, Ok(())));
        begun.map_err(|cause| launcher.sandbox_fault(self.process.stderr_tail().unwrap_or_else(|| cause.to_string())))
    }
}

/// As much of the output's end as a failure's message has room for.
fn ending(output: &str) -> &str {
    const BYTES: usize = 400;
    &output[output.ceil_char_boundary(output.len().saturating_sub(BYTES))..]
}
