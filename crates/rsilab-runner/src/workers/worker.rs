//! The runner's end of one worker.

use std::io::{self, PipeReader, PipeWriter};
use std::path::PathBuf;
use std::process::Command;

use rsilab_ctx::{Reply, RunSettings};
use rsilab_record::Outcome;
use rsilab_sandbox::{Channel, SandboxTools, WorkerExit, WorkerProcess};
use rsilab_tasks::Dataset;

use super::protocol::{LastSent, WorkerCall, WorkerInit, WorkerRequest, WorkerResponse};
use super::serve::{WORKER_COMMAND, serve_on_thread};
use crate::error::Error;

#[derive(Clone)]
pub enum WorkerKind {
    /// Of a program that calls [`crate::serve`] when it is given [`WORKER_COMMAND`].
    Process(PathBuf),
    /// In this process, with no limit on Starlark's time or memory. It is for tests, whose code is trusted.
    Thread,
}

/// What it takes to start a worker.
#[derive(Clone)]
pub struct WorkerSpec {
    pub kind: WorkerKind,
    pub settings: RunSettings,
    pub sandbox: Option<SandboxTools>,
}

/// Dropping it ends the worker.
pub struct Worker {
    link: Link,
    pub last_sent: LastSent,
}

enum Link {
    Process(WorkerProcess),
    Thread(Channel<PipeReader, PipeWriter>),
}

/// Answers a call of the run in a worker. The number is that of the case in its chunk.
pub type ServeCall<'a> = &'a mut dyn FnMut(usize, WorkerCall) -> Result<Outcome<Reply>, Error>;

impl Worker {
    pub fn start(spec: &WorkerSpec, dataset: Option<Dataset>) -> Result<Self, Error> {
        let link = Link::start(&spec.kind).map_err(Error::Worker)?;
        let mut worker = Self { link, last_sent: LastSent::default() };
        let init = WorkerInit { settings: spec.settings.clone(), sandbox: spec.sandbox.clone(), dataset };
        match worker.ask(&WorkerRequest::Begin(Box::new(init)))? {
            Ok(WorkerResponse::Ready) => Ok(worker),
            _ => Err(Error::Worker(io::Error::other("it could not start"))),
        }
    }

    /// A failure is the doing of the code that ran, and leaves the worker dead.
    pub fn ask(&mut self, request: &WorkerRequest) -> Result<Outcome<WorkerResponse>, Error> {
        match self.link.ask(request) {
            Ok(WorkerResponse::Broken(cause)) => Err(cause.into()),
            Ok(response) => Ok(Ok(response)),
            Err(WorkerExit::Died(failure)) => Ok(Err(failure)),
            Err(WorkerExit::Lost(cause)) => Err(Error::Worker(cause)),
        }
    }

    /// Like [`Worker::ask`], for a request that runs code: it serves the code's calls until the work is done.
    pub fn run(&mut self, request: &WorkerRequest, serve: ServeCall<'_>) -> Result<Outcome<WorkerResponse>, Error> {
        let mut response = self.ask(request)?;
        while let Ok(WorkerResponse::Call { case, call }) = response {
            response = self.ask(&WorkerRequest::Reply(serve(case, *call)?))?;
        }
        Ok(response)
    }
}

impl Link {
    fn start(kind: &WorkerKind) -> io::Result<Self> {
        match kind {
            WorkerKind::Process(executable) => {
                let mut command = Command::new(executable);
                command.arg(WORKER_COMMAND);
                WorkerProcess::start(command).map(Self::Process)
            }
            WorkerKind::Thread => {
                let (their_reader, our_writer) = io::pipe()?;
                let (our_reader, their_writer) = io::pipe()?;
                // The thread ends when the pipes close.
                serve_on_thread(their_reader, their_writer, false)?;
                Ok(Self::Thread(Channel::new(our_reader, our_writer)))
            }
        }
    }

    fn ask(&mut self, request: &WorkerRequest) -> Result<WorkerResponse, WorkerExit> {
        match self {
            Self::Process(process) => process.ask(request),
            Self::Thread(channel) => channel.send(request).and_then(|()| channel.receive()).map_err(WorkerExit::Lost),
        }
    }
}

pub fn unexpected_response() -> Error {
    Error::Worker(io::Error::other("it answered out of turn"))
}
