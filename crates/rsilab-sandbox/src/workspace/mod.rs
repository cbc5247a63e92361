//! A machine on which programs act: commands, snapshots and resets, in any [`Environment`].
//!
//! Invariant: a command that fails is a result, and an environment that fails is an `Err` that says nothing of the
//! code that asked.

mod adapter;
mod overlay;
mod terminal;
pub(crate) mod watch;

use std::io;
use std::rc::Rc;

use rsilab_record::{Failure, File, Outcome, Tree, WorkspaceOp, is_inside};
use serde::Serialize;
use serde_json::{Value, json};

pub use self::adapter::Adapter;
pub use self::overlay::Overlay;
pub use self::terminal::Terminal;
use crate::Launcher;

const MAX_KEPT_BYTES: usize = 4 << 20;
const MAX_ARGUMENT_BYTES: usize = 120_000;
const MAX_SECONDS: f64 = 86_400.0;
/// Each is a layer of an overlay, whose list of layers must fit in one page.
const MAX_SNAPSHOTS: usize = 100;
const SET_UP_SECONDS: f64 = 120.0;

/// Started by its constructor, and stopped by dropping it.
pub trait Environment {
    /// In the working folder.
    fn run(&mut self, command: &Invocation<'_>) -> io::Result<Finished>;
    fn snapshot(&mut self) -> io::Result<String>;
    /// A snapshot can be restored any number of times.
    fn restore(&mut self, snapshot: &str) -> io::Result<()>;
}

pub struct Invocation<'a> {
    pub argv: &'a [String],
    pub input: &'a [u8],
    pub seconds: f64,
    /// Of longer output, half of this is kept from each end.
    pub keep: usize,
}

#[derive(Debug, Serialize)]
pub struct Finished {
    /// 124 if it ran out of time.
    pub code: i32,
    pub output: String,
}

/// One run's workspace. It starts when it is first used.
pub struct Workspace {
    launcher: Rc<Launcher>,
    terminal: Terminal,
    /// The task's files; none for an improver.
    files: Tree,
    environment: Option<Box<dyn Environment>>,
    snapshots: Vec<String>,
}

/// The files below one folder of a tree.
pub fn below(files: &Tree, folder: &str) -> Tree {
    let inner = |path: &String| Some(path.strip_prefix(folder)?.strip_prefix('/')?.to_owned());
    files.iter().filter_map(|(path, content)| Some((inner(path)?, content.clone()))).collect()
}

/// A script or a binary is executable even if it lost its mode, as files do on their way through some archives.
fn archive(files: &Tree) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, file) in files {
        let bytes = file.bytes();
        let is_executable = file.is_executable || bytes.starts_with(b"#!") || bytes.starts_with(b"\x7fELF");
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(if is_executable { 0o755 } else { 0o644 });
        archive.append_data(&mut header, path, bytes)?;
    }
    archive.into_inner()
}

impl Workspace {
    pub fn new(launcher: Rc<Launcher>, terminal: Terminal, files: Tree) -> Self {
        Self { launcher, terminal, files, environment: None, snapshots: Vec::new() }
    }

    /// A fault of the environment ends the run, and is noted with the launcher, so that the run is no result.
    pub fn apply(&mut self, operation: &WorkspaceOp) -> Outcome<Value> {
        if let Some(misuse) = self.misuse(operation) {
            return Err(Failure::error(misuse));
        }
        self.carry_out(operation).map_err(|cause| self.launcher.task_fault(cause))
    }

    fn carry_out(&mut self, operation: &WorkspaceOp) -> io::Result<Value> {
        Ok(match operation {
            WorkspaceOp::Run { argv, timeout, input, keep } => json!(self.environment()?.run(&Invocation {
                argv,
                input: input.as_deref().unwrap_or_default().as_bytes(),
                seconds: timeout.unwrap_or(60.0),
                keep: keep.unwrap_or(16_384),
            })?),
            WorkspaceOp::Snapshot {} => {
                let snapshot = self.environment()?.snapshot()?;
                self.snapshots.push(snapshot);
                json!(self.snapshots.len() - 1)
            }
            WorkspaceOp::Restore(number) => {
                let snapshot = self.snapshots[*number].clone();
                self.environment()?.restore(&snapshot).map(|()| Value::Null)?
            }
            WorkspaceOp::Reset { files } => {
                self.environment = None;
                self.snapshots.clear();
                if let Some(files) = files {
                    let files = files.iter().map(|(path, text)| (path.clone(), File::new(text.as_str()))).collect();
                    self.environment = Some(self.started(&files)?);
                }
                Value::Null
            }
        })
    }

    fn misuse(&self, operation: &WorkspaceOp) -> Option<String> {
        match operation {
            WorkspaceOp::Run { argv, timeout, keep, .. } => {
                let bytes: usize = argv.iter().map(|word| word.len() + 8).sum();
                if argv.is_empty() || bytes > MAX_ARGUMENT_BYTES || argv.iter().any(|word| word.contains('\0')) {
                    Some(format!(
                        "`argv` must be a list of strings, with no NUL and {MAX_ARGUMENT_BYTES} bytes at most"
                    ))
                } else if timeout.is_some_and(|seconds| !(seconds > 0.0 && seconds <= MAX_SECONDS)) {
                    Some(format!("`timeout` must be above 0, and at most {MAX_SECONDS} seconds"))
                } else {
                    (*keep > Some(MAX_KEPT_BYTES)).then(|| format!("`keep` is at most {MAX_KEPT_BYTES} bytes"))
                }
            }
            WorkspaceOp::Snapshot {} => (self.snapshots.len() >= MAX_SNAPSHOTS)
                .then(|| format!("a workspace holds {MAX_SNAPSHOTS} snapshots between resets")),
            WorkspaceOp::Restore(number) => {
                (*number >= self.snapshots.len()).then(|| "there is no such snapshot".to_owned())
            }
            WorkspaceOp::Reset { files } => {
                let files = files.as_ref()?;
                let is_folder_too = |path: &str| path.match_indices('/').any(|(at, _)| files.contains_key(&path[..at]));
                let is_unfit = |path: &&String| !is_inside(path) || path.len() > 255 || is_folder_too(path);
                files.keys().find(is_unfit).map(|path| format!("{path:?} is no path of a file inside the workspace"))
            }
        }
    }

    /// Runs a line of shell with an archive of the files as its input.
    pub fn feed(&mut self, script: &str, files: &Tree, seconds: f64) -> io::Result<Finished> {
        feed(self.environment()?, script, files, seconds)
    }

    fn environment(&mut self) -> io::Result<&mut dyn Environment> {
        let environment = self.environment.take().map_or_else(|| self.started(&below(&self.files, "workspace")), Ok)?;
        Ok(&mut **self.environment.insert(environment))
    }

    fn started(&self, files: &Tree) -> io::Result<Box<dyn Environment>> {
        let mut environment = match &self.launcher.adapter {
            Some(adapter) => adapter.start(&self.terminal, &below(&self.files, "environment"))?,
            None => Box::new(Overlay::start(&self.launcher, &self.terminal)?),
        };
        match feed(&mut *environment, "tar -xmf - --no-same-owner", files, SET_UP_SECONDS)? {
            Finished { code: 0, .. } => Ok(environment),
            failed => Err(io::Error::other(format!("the task's files could not be put in place: {}", failed.output))),
        }
    }
}

fn feed(environment: &mut dyn Environment, script: &str, files: &Tree, seconds: f64) -> io::Result<Finished> {
    let argv = ["sh", "-c", script].map(str::to_owned);
    environment.run(&Invocation { argv: &argv, input: &archive(files)?, seconds, keep: 1 << 16 })
}
