//! The runner's end of one worker.

use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError};

use rsilab_ctx::RunSettings;
use rsilab_record::{Failure, Outcome, Part};
use rsilab_sandbox::{Installation, LineReader, LineWriter, SandboxTools, Templates, WorkerExit, WorkerProcess};
use rsilab_tasks::Dataset;

use super::protocol::{LastSent, WorkerCall, WorkerInit, WorkerReply, WorkerRequest, WorkerResponse};
use super::serve::{WORKER_COMMAND, serve_on_thread};
use crate::error::Error;

#[derive(Clone)]
pub enum WorkerKind {
    /// Of a program that calls [`crate::serve`] when it is given [`WORKER_COMMAND`].
    Process(PathBuf, Arc<Templates>),
    /// In this process, with no limit on Starlark's time or memory. It is for tests, whose code is trusted.
    Thread,
}

impl WorkerKind {
    pub fn process(executable: PathBuf) -> Result<Self, Error> {
        Ok(Self::Process(executable, Arc::new(Templates::start().map_err(Error::Worker)?)))
    }
}

/// What it takes to start a worker.
#[derive(Clone)]
pub struct WorkerSpec {
    pub kind: WorkerKind,
    pub settings: RunSettings,
    pub sandbox: Option<SandboxTools>,
    /// The arm's own interpreter, and the parts that it runs.
    pub own_python: Option<(Installation, Vec<Part>)>,
}

/// Dropping it ends the worker.
pub struct Worker {
    writer: Mutex<LineWriter>,
    reader: LineReader,
    process: Option<WorkerProcess>,
    pub last_sent: LastSent,
}

/// What the runner does about a call. A failure as the reply ends the run.
pub enum Step<'a> {
    Now(Outcome<WorkerReply>),
    /// On a thread of its own, so that the run's other calls need not wait for it.
    Later(Box<dyn FnOnce() -> Result<Outcome<WorkerReply>, Error> + Send + 'a>),
    /// Leave it unanswered, and serve no more for now.
    Pause,
}

pub enum Heard {
    Response(WorkerResponse),
    /// At the call with this tag.
    Paused(u64),
}

/// Answers a call of the run in a worker. The number is that of the case in its chunk.
pub type ServeCall<'s, 'a> = &'s mut dyn FnMut(usize, WorkerCall) -> Result<Step<'a>, Error>;

impl Worker {
    pub fn start(spec: &WorkerSpec, dataset: Option<Dataset>) -> Result<Self, Error> {
        let (process, reader, writer) = connect(&spec.kind).map_err(Error::Worker)?;
        let mut worker = Self { writer: Mutex::new(writer), reader, process, last_sent: LastSent::default() };
        let WorkerSpec { settings, sandbox, own_python, .. } = spec.clone();
        match worker.ask(&WorkerRequest::Begin(Box::new(WorkerInit { settings, sandbox, own_python, dataset })))? {
            Ok(WorkerResponse::Ready) => Ok(worker),
            _ => Err(Error::Worker(io::Error::other("it could not start"))),
        }
    }

    /// For a request under which no code may make a call.
    pub fn ask(&mut self, request: &WorkerRequest) -> Result<Outcome<WorkerResponse>, Error> {
        let refuse = || Step::Now(Err(Failure::error("nothing can be asked while a file loads")));
        match self.run(request, &mut |_, _| Ok(refuse()))? {
            Ok(Heard::Response(response)) => Ok(Ok(response)),
            Ok(Heard::Paused(_)) => Err(unexpected_response()),
            Err(failure) => Ok(Err(failure)),
        }
    }

    /// Serves the code's calls until the work is done or paused, and every call that was begun is answered. A failure
    /// is the doing of the code that ran, and leaves the worker dead.
    pub fn run(&mut self, request: &WorkerRequest, serve: ServeCall<'_, '_>) -> Result<Outcome<Heard>, Error> {
        let (writer, reader) = (&self.writer, &mut self.reader);
        // A worker that has gone shows when it is next read.
        let send = |request: &WorkerRequest| drop(writer.lock().unwrap_or_else(PoisonError::into_inner).send(request));
        let first_error = Mutex::new(None);
        let stop = |error| {
            first_error.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(error);
            Err(Failure::error("the study has stopped"))
        };
        send(request);
        let heard = std::thread::scope(|scope| {
            loop {
                let (tag, case, call) = match reader.receive() {
                    Ok(WorkerResponse::Call { tag, case, call }) => (tag, case, call),
                    other => return Ok(other.map(Heard::Response)),
                };
                match serve(case, *call)? {
                    Step::Now(reply) => send(&WorkerRequest::Reply { tag, reply }),
                    Step::Later(work) => {
                        let answer = move || send(&WorkerRequest::Reply { tag, reply: work().unwrap_or_else(stop) });
                        std::thread::Builder::new().spawn_scoped(scope, answer).map_err(Error::Worker)?;
                    }
                    Step::Pause => return Ok::<_, Error>(Ok(Heard::Paused(tag))),
                }
            }
        });
        if let Some(error) = first_error.into_inner().unwrap_or_else(PoisonError::into_inner) {
            return Err(error);
        }
        match heard?.map_err(|cause| self.explain(cause)) {
            Ok(Heard::Response(WorkerResponse::Broken(cause))) => Err(cause.into()),
            Ok(heard) => Ok(Ok(heard)),
            Err(WorkerExit::Died(failure)) => Ok(Err(failure)),
            Err(WorkerExit::Lost(cause)) => Err(Error::Worker(cause)),
        }
    }

    fn explain(&mut self, cause: io::Error) -> WorkerExit {
        match &mut self.process {
            Some(process) => process.explain(cause),
            None => WorkerExit::Lost(cause),
        }
    }
}

fn connect(kind: &WorkerKind) -> io::Result<(Option<WorkerProcess>, LineReader, LineWriter)> {
    match kind {
        WorkerKind::Process(executable, templates) => {
            let mut command = Command::new(executable);
            command.arg(WORKER_COMMAND);
            WorkerProcess::start(command, templates).map(|(process, reader, writer)| (Some(process), reader, writer))
        }
        WorkerKind::Thread => {
            let (their_reader, our_writer) = io::pipe()?;
            let (our_reader, their_writer) = io::pipe()?;
            // The thread ends when the pipes close.
            serve_on_thread(their_reader, their_writer, None, false)?;
            Ok((None, LineReader::new(our_reader), LineWriter::new(our_writer)))
        }
    }
}

pub fn unexpected_response() -> Error {
    Error::Worker(io::Error::other("it answered out of turn"))
}
