//! A child process that speaks JSON lines, and what it means when it stops speaking.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use rsilab_record::{Failure, FailureKind};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Templates;

/// The exit code of a Rust panic, which the interpreter raises for some oversized values.
const PANIC: i32 = 101;
const GRACE: Duration = Duration::from_millis(200);

/// Writes one JSON value a line.
pub struct LineWriter {
    writer: Box<dyn Write + Send>,
    line: Vec<u8>,
}

pub struct LineReader {
    reader: BufReader<Box<dyn Read + Send>>,
    line: Vec<u8>,
}

impl LineWriter {
    pub fn new(writer: impl Write + Send + 'static) -> Self {
        Self { writer: Box::new(writer), line: Vec::new() }
    }

    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.line.clear();
        serde_json::to_writer(&mut self.line, message)?;
        self.line.push(b'\n');
        self.writer.write_all(&self.line)?;
        self.writer.flush()
    }
}

impl LineReader {
    pub fn new(reader: impl Read + Send + 'static) -> Self {
        Self { reader: BufReader::with_capacity(1 << 16, Box::new(reader)), line: Vec::new() }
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

/// Drop its writer first: an idle child leaves when it is hung up on, and first waits for its own children.
pub struct WorkerProcess {
    child: Child,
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
    pub fn start(mut command: Command, templates: &Templates) -> io::Result<(Self, LineReader, LineWriter)> {
        command.env_clear().envs(std::env::var_os("TMPDIR").map(|folder| ("TMPDIR", folder)));
        templates.offer_to(&mut command)?;
        // Each run frees thousands of small blocks at once, and glibc's usual cache of 7 sends them the slow way.
        // Starlark also takes 1 MB for each run, which would otherwise be mapped and unmapped each time.
        let tunables = ["tcache_count=512", "trim_threshold=4194304", "mmap_threshold=2097152"];
        command.env("GLIBC_TUNABLES", tunables.map(|tunable| format!("glibc.malloc.{tunable}")).join(":"));
        // In a group of its own, the child does not get the terminal's Ctrl-C.
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = spawn(command)?;
        let (stdout, stdin) = child.stdout.take().zip(child.stdin.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        Ok((Self { child }, LineReader::new(stdout), LineWriter::new(stdin)))
    }

    /// For an error in speaking to it.
    pub fn explain(&mut self, error: io::Error) -> WorkerExit {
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

/// The kernel kills a worker when the thread that started it ends, so one thread that never ends starts them all.
fn spawn(command: Command) -> io::Result<Child> {
    type Order = (Command, Sender<io::Result<Child>>);
    static ORDERS: LazyLock<Sender<Order>> = LazyLock::new(|| {
        let (sender, orders) = mpsc::channel::<Order>();
        let work = move || orders.into_iter().for_each(|(mut command, started)| drop(started.send(command.spawn())));
        // If it cannot start, sending an order fails.
        drop(std::thread::Builder::new().spawn(work));
        sender
    });
    let (sender, started) = mpsc::channel();
    ORDERS.send((command, sender)).map_err(io::Error::other)?;
    started.recv().map_err(io::Error::other)?
}

impl Drop for WorkerProcess {
    fn drop(&mut self) {
        wait_or_kill(&mut self.child);
    }
}

/// For a child that has just been hung up on.
pub(crate) fn wait_or_kill(child: &mut Child) {
    let hung_up = Instant::now();
    while matches!(child.try_wait(), Ok(None)) && hung_up.elapsed() < GRACE {
        std::thread::sleep(Duration::from_millis(1));
    }
    // Both fail only if the child is already gone.
    let _ = child.kill();
    let _ = child.wait();
}
