//! One sandbox with its fork server, which runs one job at a time.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Child, Stdio};
use std::rc::Rc;
use std::time::Duration;

use rsilab_record::{Content, ContentId, Failure, FailureKind, Files};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Dialogue, Launcher, bubblewrap};
use crate::confine::send_with_descriptors;

const PROCESSES: u32 = 64;
/// For the fork server's own steps, which run no untrusted code.
const PATIENCE: Duration = Duration::from_secs(120);
const BUILD_SECONDS: f64 = 120.0;
/// Each takes longer to import than a small candidate takes to run.
const SLOW_IMPORTS: [&str; 8] =
    ["scipy.optimize", "concurrent.futures", "dataclasses", "logging", "pickle", "runpy", "subprocess", "traceback"];

/// Reads the library from the control socket, and hands over to the fork server.
const BOOT: &str = "import json, socket, sys, types
control = socket.socket(fileno=0)
setup = json.loads(control.recv(int.from_bytes(control.recv(8, socket.MSG_WAITALL), 'big'), socket.MSG_WAITALL))
for name, text in setup['library']:
    sys.modules[name] = types.ModuleType(name)
    exec(compile(text, name, 'exec'), sys.modules[name].__dict__)
sys.modules['rsilab_server'].serve(control, setup)";

const LIBRARY: [(&str, &str); 3] = [
    ("rsilab", include_str!("../../python/rsilab.py")),
    ("rsilab_run", include_str!("../../python/rsilab_run.py")),
    ("rsilab_server", include_str!("../../python/rsilab_server.py")),
];

pub struct Jail {
    launcher: Rc<Launcher>,
    /// Further modules for its fork server.
    library: &'static [(&'static str, &'static str)],
    server: Option<Server>,
}

struct Server {
    process: Child,
    control: BufReader<UnixStream>,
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
    pub seconds: f64,
}

#[derive(Deserialize)]
struct Ended {
    status: i32,
    flooded: bool,
    output: String,
    cpu: f64,
    spoiled: bool,
}

impl Job<'_> {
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

impl Server {
    fn start(launcher: &Launcher, library: &[(&str, &str)]) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(PATIENCE))?;
        let mut command = launcher.bubblewrap(bubblewrap::scratch(bubblewrap::SCRATCH).into());
        command.arg("--as-pid-1").arg(bubblewrap::within_sandbox(&launcher.python.executable));
        command.args(["-s", "-c", BOOT]).stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut server = Self { process: command.spawn()?, control: BufReader::new(ours), holds: None };
        drop(command);
        let setup = json!({ "library": LIBRARY.iter().chain(library).collect::<Vec<_>>(), "uid": launcher.user() });
        match server.send(&setup, &[]).and_then(|()| server.receive::<serde::de::IgnoredAny>()) {
            Ok(_) => Ok(server),
            Err(cause) => Err(io::Error::other(server.last_words().unwrap_or_else(|| cause.to_string()))),
        }
    }

    fn send(&mut self, message: &impl Serialize, sockets: &[UnixStream]) -> io::Result<()> {
        let (bytes, descriptors) =
            (serde_json::to_vec(message)?, sockets.iter().map(AsRawFd::as_raw_fd).collect::<Vec<_>>());
        send_with_descriptors(self.control.get_ref(), &(bytes.len() as u64).to_be_bytes(), &descriptors)?;
        self.control.get_mut().write_all(&bytes)
    }

    fn receive<T: serde::de::DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut line = String::new();
        self.control.read_line(&mut line)?;
        Ok(serde_json::from_str(&line)?)
    }

    /// The last line that it wrote before it failed; `None` if something outside killed it.
    fn last_words(&mut self) -> Option<String> {
        let _ = self.process.kill();
        let mut words = String::new();
        self.process.stderr.take()?.take(1 << 16).read_to_string(&mut words).ok()?;
        words.lines().last().map(str::to_owned)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Hanging up ends the first process, and with it all the others; waiting credits us with their CPU time.
        let _ = self.control.get_ref().shutdown(std::net::Shutdown::Both);
        let _ = self.process.wait();
    }
}

impl Jail {
    pub fn new(launcher: Rc<Launcher>, library: &'static [(&'static str, &'static str)]) -> Self {
        Self { launcher, library, server: None }
    }

    /// Runs a job for as long as `talk` does, then ends every process of it. `talk` returns `None` if the process
    /// stopped before it had answered.
    pub fn run<T>(
        &mut self,
        job: Job<'_>,
        talk: impl FnOnce(&mut Dialogue) -> Result<Option<T>, Failure>,
    ) -> Result<T, Failure> {
        let held = self.server.as_ref().and_then(|server| server.holds.clone()).filter(|(key, _)| *key == job.key);
        match (held, job.build) {
            (Some((_, built)), _) => built?,
            (None, None) => {}
            (None, Some(build)) => {
                let wait = |dialogue: &mut Dialogue| dialogue.hear::<serde::de::IgnoredAny>();
                let (heard, ended) =
                    self.converse(Job { start: build, counterpart: None, seconds: BUILD_SECONDS, ..job }, true, wait)?;
                let failed = || Failure::new(FailureKind::Error, format!("the build failed: {}", ended.output.trim()));
                let built = heard.and_then(|_| if ended.status == 0 { Ok(()) } else { Err(failed()) });
                self.server.iter_mut().for_each(|server| server.holds = Some((job.key, built.clone())));
                built?;
            }
        }
        match self.converse(job, false, talk)? {
            (_, Ended { flooded: true, .. }) => Err(Failure::new(FailureKind::Limit, "wrote over 16 MiB of output")),
            (Ok(Some(answer)), _) => Ok(answer),
            (Ok(None), Ended { status: status @ 0.., output, .. }) => {
                let words = output.lines().last().map_or(String::new(), |line| format!(": {line}"));
                Err(Failure::new(FailureKind::Error, format!("exited with code {status} before it answered{words}")))
            }
            (Ok(None), _) => Err(Failure::new(FailureKind::Killed, "killed its process")),
            (Err(failure), _) => Err(failure),
        }
    }

    fn converse<T>(
        &mut self,
        job: Job<'_>,
        keep: bool,
        talk: impl FnOnce(&mut Dialogue) -> T,
    ) -> Result<(T, Ended), Failure> {
        let launcher = &self.launcher;
        let mut server = self
            .server
            .take()
            .map_or_else(|| Server::start(launcher, self.library), Ok)
            .map_err(|cause| launcher.troubled(cause))?;
        let is_held = server.holds.as_ref().is_some_and(|(key, _)| *key == job.key);
        let (entry, shell) = match job.start {
            Start::Python(module, function) => (Some([module, function]), None),
            Start::Shell(command) => (None, Some(command)),
        };
        let order = json!({
            "files": (!is_held).then(job.files), "entry": entry, "shell": shell, "keep": keep, "preload": job.preload,
            "memory": launcher.memory_bytes(), "processes": PROCESSES,
        });
        let (ours, theirs) = UnixStream::pair().map_err(|cause| launcher.troubled(cause))?;
        let sockets: Vec<UnixStream> = [theirs].into_iter().chain(job.counterpart.and_then(Cell::take)).collect();
        // Imports happen before the acknowledgement, so that the job's clock does not run during them.
        let begun = server.send(&order, &sockets).and_then(|()| server.receive::<serde::de::IgnoredAny>());
        begun.map_err(|cause| launcher.troubled(server.last_words().unwrap_or_else(|| cause.to_string())))?;
        server.holds = Some((job.key, Ok(())));
        drop(sockets);

        let mut dialogue = Dialogue::new(ours, job.seconds);
        let heard = talk(&mut dialogue);
        match server.control.get_mut().write_all(b".").and_then(|()| server.receive::<Ended>()) {
            Ok(ended) => {
                launcher.count_cpu(ended.cpu);
                self.server = (!ended.spoiled).then_some(server);
                Ok((heard, ended))
            }
            // A server that fails with an error of its own was broken by the job; a silent one was killed from outside.
            Err(cause) => Err(match server.last_words() {
                Some(_) => Failure::new(FailureKind::Killed, "broke its sandbox"),
                None => launcher.troubled(cause),
            }),
        }
    }
}
