//! One sandbox with its fork server, which runs one job at a time.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::os::unix::net::UnixStream;
use std::rc::Rc;

use rsilab_record::{Content, ContentId, Failure, FailureKind, Files};
use serde_json::json;

use super::fork_server::{Ended, ForkServer};
use super::{Dialogue, Launcher};
use crate::monitor::{Exceeded, Limits, Monitor, Target, Turn, out_of_memory_kills};

const BUILD_SECONDS: f64 = 120.0;
/// Each takes longer to import than a small candidate takes to run.
const SLOW_IMPORTS: [&str; 8] =
    ["scipy.optimize", "concurrent.futures", "dataclasses", "logging", "pickle", "runpy", "subprocess", "traceback"];

/// `None` if the process stopped before it had answered.
type Heard<T> = Result<Option<T>, Failure>;

pub struct Jail {
    launcher: Rc<Launcher>,
    /// Further modules for its fork server.
    library: &'static [(&'static str, &'static str)],
    server: Option<Server>,
    output: String,
}

struct Server {
    process: ForkServer,
    /// The files that it holds, and how their build went.
    holds: Option<(ContentId, Result<(), Failure>)>,
}

#[derive(Clone, Copy)]
pub enum Start<'a> {
    /// A module and a function of the fork server's library.
    Python(&'a str, &'a str),
    Shell(&'a str),
}

#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// Names the files, which are only made and sent when it changes.
    pub key: ContentId,
    pub files: &'a dyn Fn() -> BTreeMap<String, Content>,
    pub build: Option<Start<'a>>,
    pub start: Start<'a>,
    /// Packages to import before forking, if they are installed.
    pub preload: &'a [&'a str],
    /// The process gets it as descriptor 3, and is then its only holder.
    pub counterpart: Option<&'a Cell<Option<UnixStream>>>,
    /// The sandbox of the counterpart, whose time counts as this job's.
    pub partner: Option<Target>,
    pub seconds: f64,
}

impl<'a> Job<'a> {
    /// With nothing to build or preload, and no counterpart.
    pub fn new(
        key: ContentId,
        files: &'a dyn Fn() -> BTreeMap<String, Content>,
        start: Start<'a>,
        seconds: f64,
    ) -> Self {
        Self { key, files, build: None, start, preload: &[], counterpart: None, partner: None, seconds }
    }

    pub fn text_files(files: &Files) -> BTreeMap<String, Content> {
        files.iter().map(|(path, text)| (path.clone(), Content::Text(text.clone()))).collect()
    }

    /// The slow imports that any of these texts mention.
    pub fn preloads<'t>(texts: impl Iterator<Item = &'t String> + Clone) -> Vec<&'static str> {
        let mentioned = |name: &str| texts.clone().any(|text| text.contains(name));
        let indirect = [("numpy", "numpy.random"), ("scipy", "numpy.random"), ("runpy", "pkgutil")];
        let direct = SLOW_IMPORTS.into_iter().map(|module| (module, module));
        indirect.into_iter().chain(direct).filter(|(name, _)| mentioned(name)).map(|(_, module)| module).collect()
    }
}

impl Jail {
    pub fn new(launcher: Rc<Launcher>, library: &'static [(&'static str, &'static str)]) -> Self {
        Self { launcher, library, server: None, output: String::new() }
    }

    /// Both ends of what the last job printed.
    pub fn output(&self) -> &str {
        &self.output
    }

    /// Runs a job for as long as `talk` does, then ends every process of it.
    pub fn run<T>(&mut self, job: Job<'_>, talk: impl FnOnce(&mut Dialogue) -> Heard<T>) -> Result<T, Failure> {
        self.output.clear();
        self.build(job)?;
        match self.converse(job, false, talk)? {
            (Ok(Some(answer)), _) => Ok(answer),
            (Ok(None), Ended { status: status @ 0.., output, .. }) => {
                let words = output.lines().last().map_or(String::new(), |line| format!(": {line}"));
                Err(Failure::new(FailureKind::Error, format!("exited with code {status} before it answered{words}")))
            }
            (Ok(None), _) => Err(Failure::new(FailureKind::Killed, "killed its process")),
            (Err(failure), _) => Err(failure),
        }
    }

    fn build(&mut self, job: Job<'_>) -> Result<(), Failure> {
        let held = self.server.as_ref().and_then(|server| server.holds.clone()).filter(|(key, _)| *key == job.key);
        let start = match (held, job.build) {
            (Some((_, built)), _) => return built,
            (None, None) => return Ok(()),
            (None, Some(start)) => start,
        };
        let building = Job { start, counterpart: None, partner: None, seconds: BUILD_SECONDS, ..job };
        let conversed = self.converse(building, true, |dialogue| dialogue.hear::<serde::de::IgnoredAny>());
        let built = conversed.and_then(|(heard, ended)| match heard? {
            _ if ended.status == 0 => Ok(()),
            _ => Err(Failure::new(FailureKind::Error, format!("the build failed: {}", ending(&ended.output).trim()))),
        });
        if let Some(server) = &mut self.server {
            server.holds = Some((job.key, built.clone()));
        }
        built
    }

    /// The `Err` is a limit that the job passed, or a fault of the sandbox.
    fn converse<T>(
        &mut self,
        job: Job<'_>,
        keep: bool,
        talk: impl FnOnce(&mut Dialogue) -> Heard<T>,
    ) -> Result<(Heard<T>, Ended), Failure> {
        let launcher = self.launcher.clone();
        let troubled = |cause: std::io::Error| launcher.troubled(cause);
        let mut server = match self.server.take() {
            Some(server) => server,
            None => Server { process: ForkServer::start(&launcher, self.library).map_err(troubled)?, holds: None },
        };
        let (ours, theirs) = UnixStream::pair().map_err(troubled)?;
        let earlier_kills = out_of_memory_kills();
        let target = server.begin(job, keep, theirs, &launcher)?;

        let turn = Turn::default();
        let memory_bytes = launcher.memory_bytes();
        let limits = Limits { target: Some(target), partner: job.partner, seconds: job.seconds, memory_bytes };
        let stop = server.process.stopper().map_err(troubled)?;
        let monitor = Monitor::start(limits, turn.clone(), stop).map_err(troubled)?;
        // It stays open until the run is over, or the run could fail for finding it closed.
        let mut dialogue = Dialogue::new(ours, turn, target);
        let heard = talk(&mut dialogue);
        let observed = monitor.finish();
        launcher.note_suspension(observed.was_suspended);

        let stopped = if observed.exceeded.is_some() { Ok(()) } else { server.process.stop() };
        let ended = match stopped.and_then(|()| server.process.report()) {
            Ok(ended) => ended,
            // A server that fails with an error of its own was broken by the job; a silent one was killed from outside.
            Err(_) if server.process.last_words().is_some() => {
                return Err(Failure::new(FailureKind::Killed, "broke its sandbox"));
            }
            Err(cause) => return Err(troubled(cause)),
        };
        launcher.count_cpu(ended.cpu);
        self.server = (!ended.spoiled).then_some(server);
        self.output.clone_from(&ended.output);
        if heard.is_err() || observed.exceeded == Some(Exceeded::Time) || (ended.exited && ended.status != 0) {
            launcher.require_no_memory_shortage(earlier_kills)?;
        }

        // One process can pass the limit between two looks, and the kernel remembers that.
        match observed.exceeded.or((ended.peak_bytes > memory_bytes).then_some(Exceeded::Memory)) {
            _ if ended.flooded => Err(Failure::new(FailureKind::Limit, "wrote over 16 MiB of output")),
            Some(Exceeded::Time) => Err(Failure::new(FailureKind::TimedOut, "ran out of time")),
            Some(Exceeded::Memory) => Err(Failure::new(
                FailureKind::Limit,
                format!("passed the limit of {} MB of memory", memory_bytes >> 20),
            )),
            None => Ok((heard, ended)),
        }
    }
}

impl Server {
    fn begin(&mut self, job: Job<'_>, keep: bool, socket: UnixStream, launcher: &Launcher) -> Result<Target, Failure> {
        let is_held = self.holds.as_ref().is_some_and(|(key, _)| *key == job.key);
        let (entry, shell) = match job.start {
            Start::Python(module, function) => (Some([module, function]), None),
            Start::Shell(command) => (None, Some(command)),
        };
        let order = json!({
            "files": (!is_held).then(job.files), "entry": entry, "shell": shell, "keep": keep, "preload": job.preload,
            "reservable": launcher.reservable_bytes(), "threads": launcher.max_threads(),
        });
        let sockets: Vec<UnixStream> = [socket].into_iter().chain(job.counterpart.and_then(Cell::take)).collect();
        let begun = self.process.begin(&order, &sockets);
        self.holds = Some((job.key, Ok(())));
        begun.map_err(|cause| launcher.troubled(self.process.last_words().unwrap_or_else(|| cause.to_string())))
    }
}

/// As much of the output's end as a failure's message has room for.
fn ending(output: &str) -> &str {
    const BYTES: usize = 400;
    &output[output.ceil_char_boundary(output.len().saturating_sub(BYTES))..]
}
