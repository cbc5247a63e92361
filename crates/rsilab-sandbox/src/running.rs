//! One run in a fork server, from its start to its report.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io;
use std::os::unix::net::UnixStream;

use rsilab_record::{ContentId, Failure, FailureKind, Outcome, Tree, changed_files};
use serde_json::json;

use crate::fork_server::{ForkServer, RunReport};
use crate::monitor::{Exceeded, Limits, Monitor, Processes, Target, Turn};
use crate::{Connection, EntryPoint, Job, Launcher};

pub(crate) struct Server {
    pub process: ForkServer,
    /// The files that it holds, and how their build went.
    pub holds: Option<(ContentId, Outcome<()>)>,
    /// Those files before the build, so that the next ones can be sent as changes.
    sources: Tree,
}

/// Dropping it ends the whole sandbox.
pub(crate) struct Running {
    server: Server,
    /// It stays open until the run is over, or the run could fail for finding it closed.
    connection: Connection,
    turn: Turn,
    target: Target,
    /// As they were when it last answered. What they had used by then has been counted.
    at_pause: Option<Processes>,
}

impl Server {
    pub fn new(process: ForkServer) -> Self {
        Self { process, holds: None, sources: Tree::new() }
    }

    fn holds_files_of(&self, job: Job<'_>) -> bool {
        self.holds.as_ref().is_some_and(|(key, _)| *key == job.key)
    }
}

impl Running {
    /// With `keep`, the server holds the files as the run leaves them.
    pub fn start(
        mut server: Server,
        job: Job<'_>,
        keep: bool,
        variables: &BTreeMap<String, String>,
        launcher: &Launcher,
    ) -> Outcome<Self> {
        let changed = (!server.holds_files_of(job)).then(|| {
            let old = std::mem::replace(&mut server.sources, (job.files)());
            changed_files(&old, &server.sources)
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
        let (ours, theirs) = UnixStream::pair().map_err(|cause| launcher.sandbox_fault(cause))?;
        let sockets: Vec<UnixStream> = [theirs].into_iter().chain(job.counterpart.and_then(Cell::take)).collect();
        let target = server.process.begin(&order, &sockets).map_err(|cause| {
            launcher.sandbox_fault(server.process.stderr_tail().unwrap_or_else(|| cause.to_string()))
        })?;
        server.holds = Some((job.key, Ok(())));
        let turn = Turn::default();
        Ok(Self { server, connection: Connection::new(ours, turn.clone(), target), turn, target, at_pause: None })
    }

    /// A second handle on the line to its process.
    pub fn socket(&self) -> io::Result<UnixStream> {
        self.connection.socket().try_clone()
    }

    /// Holds it to the job's limits for as long as `exchange` runs. One that exceeds a limit has been stopped.
    pub fn watch<T>(
        &mut self,
        job: Job<'_>,
        launcher: &Launcher,
        exchange: impl FnOnce(&mut Connection) -> T,
    ) -> Outcome<(T, Option<Exceeded>)> {
        let limits = Limits {
            target: Some(self.target),
            resumed_from: self.at_pause.clone(),
            partner: job.partner,
            seconds: job.seconds,
            memory_bytes: launcher.memory_bytes(),
            calls: Some(launcher.calls.clone()),
        };
        let monitor = self.server.process.stopper().and_then(|stop| Monitor::start(limits, self.turn.clone(), stop));
        let monitor = monitor.map_err(|cause| launcher.sandbox_fault(cause))?;
        let received = exchange(&mut self.connection);
        let observed = monitor.finish();
        launcher.note_suspension(observed.was_suspended);
        Ok((received, observed.exceeded))
    }

    pub fn pause(&mut self, launcher: &Launcher) {
        let earlier = self.counted_cpu();
        self.at_pause = Some(Processes::below(self.target.parent));
        launcher.count_cpu((self.counted_cpu() - earlier).max(0.0));
    }

    /// Something outside may have killed it while it waited, which is no failure of the next exchange.
    pub fn can_resume(&self, job: Job<'_>) -> bool {
        job.stays_alive && self.server.holds_files_of(job) && self.connection.is_silent()
    }

    pub fn finish(mut self, is_stopped: bool, launcher: &Launcher) -> Outcome<(Server, RunReport)> {
        let process = &mut self.server.process;
        let stopped = if is_stopped { Ok(()) } else { process.stop() };
        let report = match stopped.and_then(|()| process.report()) {
            Ok(report) => report,
            // A server that fails with an error of its own was broken by the job; a silent one was killed from outside.
            Err(_) if process.stderr_tail().is_some() => {
                return Err(Failure::new(FailureKind::Killed, "broke its sandbox"));
            }
            Err(cause) => return Err(launcher.sandbox_fault(cause)),
        };
        launcher.count_cpu((report.cpu - self.counted_cpu()).max(0.0));
        Ok((self.server, report))
    }

    fn counted_cpu(&self) -> f64 {
        self.at_pause.as_ref().map_or(0.0, |processes| processes.cpu_seconds - self.target.cpu_seconds)
    }
}
