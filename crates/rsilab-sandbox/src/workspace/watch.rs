//! Runs one command to its end or to a limit, and keeps both ends of what it prints.

use std::collections::VecDeque;
use std::fs::{File, Permissions};
use std::io::{self, Read, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::Finished;
use crate::monitor::{Exceeded, Limits, Monitor, Observed, Target, Turn};

pub const TIMED_OUT: i32 = 124;
const KILLED: i32 = 137;
const LINGERING_GLANCES: u32 = 10;
const GLANCE: Duration = Duration::from_millis(200);

pub struct Bounds {
    pub seconds: f64,
    /// `None` unless the command is bubblewrap: only then are its processes here to be measured.
    pub memory_bytes: Option<u64>,
    /// Of longer output, half of this is kept from each end.
    pub keep: usize,
}

pub struct Watched {
    pub finished: Finished,
    pub(crate) observed: Observed,
}

pub fn watch(mut command: Command, input: &[u8], bounds: Bounds) -> io::Result<Watched> {
    let (mut stdin, (mut reader, writer)) = (tempfile::tempfile()?, io::pipe()?);
    stdin.write_all(input).and_then(|()| stdin.rewind())?;
    // The command may be another user, and may open `/dev/stdout` by name.
    let writer = File::from(OwnedFd::from(writer));
    [&stdin, &writer].into_iter().try_for_each(|file| file.set_permissions(Permissions::from_mode(0o666)))?;
    let mut child = command.stdin(stdin).stdout(writer.try_clone()?).stderr(writer).spawn()?;
    drop(command);

    let (sender, chunks) = mpsc::sync_channel(4);
    std::thread::Builder::new().spawn(move || {
        let mut buffer = [0; 1 << 16];
        while let Ok(count @ 1..) = reader.read(&mut buffer)
            && sender.send(buffer[..count].to_vec()).is_ok()
        {}
    })?;
    let monitor = monitor(&bounds, child.id())?;
    let mut ends = Ends::new(bounds.keep);
    let (began, mut lingered) = (Instant::now(), 0);
    let code = loop {
        match chunks.recv_timeout(GLANCE) {
            Ok(chunk) => ends.push(&chunk),
            Err(silence) => match child.try_wait()? {
                // What the command left running may hold its output open, and is not waited for.
                Some(_) if silence == RecvTimeoutError::Timeout && lingered < LINGERING_GLANCES => lingered += 1,
                Some(status) => break status.code().or(status.signal().map(|signal| 128 + signal)),
                None if silence == RecvTimeoutError::Disconnected => std::thread::sleep(Duration::from_micros(500)),
                None => {}
            },
        }
        if lingered == 0 && monitor.has_stopped_the_run() {
            break None;
        }
    };
    let observed = monitor.finish();
    child.kill().and_then(|()| child.wait())?;
    let (code, remark) = match observed.exceeded {
        Some(Exceeded::Time) if code.is_none() => (Some(TIMED_OUT), Some("it ran out of time".to_owned())),
        Some(Exceeded::Memory) => (Some(KILLED), Some("it passed the limit of memory".to_owned())),
        _ => (code, None),
    };
    let remark = remark.map_or(String::new(), |remark| format!("\n[stopped: {remark}]"));
    let (code, output) = (code.unwrap_or(KILLED), ends.text() + &remark);
    let finished = Finished { code, output, seconds: began.elapsed().as_secs_f64(), is_late: code == TIMED_OUT };
    Ok(Watched { finished, observed })
}

fn monitor(bounds: &Bounds, child: u32) -> io::Result<Monitor> {
    let limits = Limits {
        resumed_from: None,
        calls: None,
        target: bounds.memory_bytes.map(|_| Target { parent: child as i32, cpu_seconds: 0.0 }),
        partner: None,
        seconds: bounds.seconds,
        memory_bytes: bounds.memory_bytes.unwrap_or(u64::MAX),
    };
    // A command makes no calls, so the turn is its own throughout.
    let turn = Turn::default();
    turn.pass();
    Monitor::start(limits, turn, || {})
}

pub struct Ends {
    half: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: usize,
}

impl Ends {
    pub fn new(keep: usize) -> Self {
        Self { half: keep.div_ceil(2).max(1), head: Vec::new(), tail: VecDeque::new(), dropped: 0 }
    }

    fn push(&mut self, chunk: &[u8]) {
        let (first, rest) = chunk.split_at(chunk.len().min(self.half - self.head.len()));
        self.head.extend(first);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(self.half);
        self.dropped += self.tail.drain(..excess).len();
    }

    pub fn text(mut self) -> String {
        if self.dropped > 0 {
            self.head.extend(format!("\n[{} bytes left out]\n", self.dropped).bytes());
        }
        self.head.extend(self.tail);
        String::from_utf8_lossy(&self.head).into_owned()
    }
}

impl Write for Ends {
    fn write(&mut self, chunk: &[u8]) -> io::Result<usize> {
        self.push(chunk);
        Ok(chunk.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
