//! A machine on which programs act: commands, snapshots and resets, in any [`Environment`].
//!
//! Invariant: a command that fails is a result, and an environment that fails is an `Err` that says nothing of the
//! code that asked.

mod adapter;
mod overlay;
pub(crate) mod watch;

use std::collections::BTreeMap;
use std::io;

use rsilab_record::{Content, Failure, FailureKind, Files, Terminal};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::adapter::Adapter;
pub use self::overlay::Overlay;
use crate::is_inside;

const MAX_KEPT_BYTES: usize = 4 << 20;
const MAX_ARGUMENT_BYTES: usize = 120_000;
const MAX_SECONDS: f64 = 86_400.0;
/// Each is a layer of an overlay, whose list of layers must fit in one page.
const MAX_SNAPSHOTS: usize = 100;
const SET_UP_SECONDS: f64 = 120.0;

pub type Tree = BTreeMap<String, Content>;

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

/// What `ctx` can ask of a workspace.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Chore {
    Run { argv: Vec<String>, timeout: Option<f64>, input: Option<String>, keep: Option<usize> },
    Snapshot {},
    Restore(usize),
    Reset { files: Option<Files> },
}

/// Starts an environment for a task, given the files under its `environment/`.
pub type Starter = Box<dyn Fn(&Terminal, &Tree) -> io::Result<Box<dyn Environment>>>;

/// One run's workspace. It starts when it is first used.
pub struct Workspace<'a> {
    start: &'a Starter,
    terminal: Terminal,
    /// The task's files; none for an improver.
    files: &'a Tree,
    environment: Option<Box<dyn Environment>>,
    snapshots: Vec<String>,
}

/// The files below one folder of a tree.
pub fn below(files: &Tree, folder: &str) -> Tree {
    let inner = |path: &String| Some(path.strip_prefix(folder)?.strip_prefix('/')?.to_owned());
    files.iter().filter_map(|(path, content)| Some((inner(path)?, content.clone()))).collect()
}

/// A file that starts with `#!` is executable, since a task's files are stored without their modes.
fn archive(files: &Tree) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, content) in files {
        let (mut header, bytes) = (tar::Header::new_gnu(), content.bytes());
        header.set_size(bytes.len() as u64);
        header.set_mode(if bytes.starts_with(b"#!") || bytes.starts_with(b"\x7fELF") { 0o755 } else { 0o644 });
        archive.append_data(&mut header, path, bytes)?;
    }
    archive.into_inner()
}

fn misuse(message: impl AsRef<str>) -> Failure {
    Failure::new(FailureKind::Error, message)
}

impl<'a> Workspace<'a> {
    pub fn new(start: &'a Starter, terminal: Terminal, files: &'a Tree) -> Self {
        Self { start, terminal, files, environment: None, snapshots: Vec::new() }
    }

    pub fn obey(&mut self, chore: &Chore) -> io::Result<Result<Value, Failure>> {
        if let Some(fault) = self.fault(chore) {
            return Ok(Err(misuse(fault)));
        }
        Ok(Ok(match chore {
            Chore::Run { argv, timeout, input, keep } => json!(self.environment()?.run(&Invocation {
                argv,
                input: input.as_deref().unwrap_or_default().as_bytes(),
                seconds: timeout.unwrap_or(60.0),
                keep: keep.unwrap_or(16_384),
            })?),
            Chore::Snapshot {} => {
                let snapshot = self.environment()?.snapshot()?;
                self.snapshots.push(snapshot);
                json!(self.snapshots.len() - 1)
            }
            Chore::Restore(number) => {
                let snapshot = self.snapshots[*number].clone();
                self.environment()?.restore(&snapshot).map(|()| Value::Null)?
            }
            Chore::Reset { files } => {
                (self.environment, self.snapshots) = (None, Vec::new());
                if let Some(files) = files {
                    self.environment = Some(self.started(&crate::outside::Job::text_files(files))?);
                }
                Value::Null
            }
        }))
    }

    fn fault(&self, chore: &Chore) -> Option<String> {
        match chore {
            Chore::Run { argv, timeout, keep, .. } => {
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
            Chore::Snapshot {} => (self.snapshots.len() >= MAX_SNAPSHOTS)
                .then(|| format!("a workspace holds {MAX_SNAPSHOTS} snapshots between resets")),
            Chore::Restore(number) => (*number >= self.snapshots.len()).then(|| "there is no such snapshot".to_owned()),
            Chore::Reset { files } => {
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
        let environment = self.environment.take().map_or_else(|| self.started(&below(self.files, "workspace")), Ok)?;
        Ok(&mut **self.environment.insert(environment))
    }

    fn started(&self, files: &Tree) -> io::Result<Box<dyn Environment>> {
        let mut environment = (self.start)(&self.terminal, &below(self.files, "environment"))?;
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
