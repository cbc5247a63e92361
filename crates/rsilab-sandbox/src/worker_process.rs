//! A child process that speaks JSON lines, and what it means when it stops speaking.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use rsilab_record::{Failure, FailureKind};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The exit code of a Rust panic, which the interpreter raises for some oversized values.
const PANIC: i32 = 101;
const GRACE: Duration = Duration::from_millis(200);

/// One JSON value a line, in both directions.
pub struct Channel<R, W> {
    reader: BufReader<R>,
    writer: W,
    line: Vec<u8>,
}

impl<R: Read, W: Write> Channel<R, W> {
    pub fn new(reader: R, writer: W) -> Self {
        Self { reader: BufReader::with_capacity(1 << 16, reader), writer, line: Vec::new() }
    }

    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.line.clear();
        serde_json::to_writer(&mut self.line, message)?;
        self.line.push(b'\n');
        self.writer.write_all(&self.line)?;
        self.writer.flush()
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        self.line.clear();
        self.reader.read_until(b'\n', &mut self.line)?;
        if self.line.last() != Some(&b'\n') {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(serde_json::from_slice(&self.line)?)
    }
}

pub struct WorkerProcess {
    child: Child,
    /// `None` once it has been hung up on.
    channel: Option<Channel<ChildStdout, ChildStdin>>,
}

/// Why a process did not answer.
#[derive(Debug)]
pub enum WorkerExit {
    /// The code that it ran took it down: a result.
    Died(Failure),
    /// Something else did, such as `kill` or the kernel's memory reaper. That says nothing about the code.
    Lost(io::Error),
}

impl WorkerProcess {
    pub fn start(mut command: Command) -> io::Result<Self> {
        command.env_clear().envs(std::env::var_os("TMPDIR").map(|folder| ("TMPDIR", folder)));
        // Each run frees thousands of small blocks at once, and glibc's usual cache of 7 sends them the slow way.
        // Starlark also takes 1 MB for each run, which would otherwise be mapped and unmapped each time.
        let tunables = ["tcache_count=512", "trim_threshold=4194304", "mmap_threshold=2097152"];
        command.env("GLIBC_TUNABLES", tunables.map(|tunable| format!("glibc.malloc.{tunable}")).join(":"));
        // In a group of its own, the child does not get the terminal's Ctrl-C.
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn()?;
        let (stdout, stdin) = child.stdout.take().zip(child.stdin.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Self { child, channel: Some(Channel::new(stdout, stdin)) })
    }

    pub fn ask<T: DeserializeOwned>(&mut self, message: &impl Serialize) -> Result<T, WorkerExit> {
        let channel = self.channel.as_mut().ok_or_else(|| WorkerExit::Lost(io::ErrorKind::BrokenPipe.into()))?;
        channel.send(message).and_then(|()| channel.receive()).map_err(|error| self.explain(error))
    }

    fn explain(&mut self, error: io::Error) -> WorkerExit {
        if !matches!(error.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::BrokenPipe) {
            return WorkerExit::Lost(error);
        }
        let status = match self.child.wait() {
            Ok(status) => status,
            Err(error) => return WorkerExit::Lost(error),
        };
        // Which of these ends a runaway program varies between builds, so they share one message.
        let killed = || Failure::new(FailureKind::Killed, "killed its process, by exhausting memory or the stack");
        match (status.signal(), status.code()) {
            (Some(libc::SIGPROF), _) => WorkerExit::Died(Failure::new(FailureKind::TimedOut, "ran out of CPU time")),
            (Some(libc::SIGABRT | libc::SIGSEGV | libc::SIGBUS), _) | (_, Some(PANIC)) => WorkerExit::Died(killed()),
            _ => WorkerExit::Lost(io::Error::other(format!("the worker process ended with {status}"))),
        }
    }
}

impl Drop for WorkerProcess {
    fn drop(&mut self) {
        // An idle child leaves when it is hung up on, and first waits for its own children.
        drop(self.channel.take());
        let hung_up = Instant::now();
        while matches!(self.child.try_wait(), Ok(None)) && hung_up.elapsed() < GRACE {
            std::thread::sleep(Duration::from_millis(1));
        }
        // Both fail only if the child is already gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
