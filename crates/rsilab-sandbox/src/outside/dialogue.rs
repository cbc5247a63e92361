//! JSON lines to and from one untrusted process, within its allowance of time.

use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rsilab_record::{Failure, FailureKind};
use serde::Serialize;
use serde::de::DeserializeOwned;

const MAX_LINE_BYTES: usize = 64 << 20;

pub struct Dialogue {
    socket: BufReader<UnixStream>,
    /// The clock runs only while the process has the turn, so it is not charged for what it waits on.
    left: Duration,
}

fn timed_out() -> Failure {
    Failure::new(FailureKind::TimedOut, "ran out of time")
}

impl Dialogue {
    pub fn new(socket: UnixStream, seconds: f64) -> Self {
        Self {
            socket: BufReader::with_capacity(1 << 16, socket),
            left: Duration::try_from_secs_f64(seconds).unwrap_or_default(),
        }
    }

    /// A process that has gone shows at the next [`Dialogue::hear`].
    pub fn say(&mut self, message: &impl Serialize) -> Result<(), Failure> {
        let mut line =
            serde_json::to_vec(message).map_err(|cause| Failure::new(FailureKind::Error, cause.to_string()))?;
        line.push(b'\n');
        let mut unsent = &line[..];
        while !unsent.is_empty() {
            match self.within_time(|socket, left| {
                socket.get_ref().set_write_timeout(left).and_then(|()| socket.get_mut().write(unsent))
            })? {
                0 => break,
                sent => unsent = &unsent[sent..],
            }
        }
        Ok(())
    }

    /// For a process that reads its input to the end.
    pub fn finish_saying(&mut self) {
        // It fails only if the process has gone, which the next `hear` shows.
        let _ = self.socket.get_ref().shutdown(std::net::Shutdown::Write);
    }

    /// `None` once the process has closed its end.
    pub fn hear<T: DeserializeOwned>(&mut self) -> Result<Option<T>, Failure> {
        let mut line = Vec::new();
        while line.last() != Some(&b'\n') {
            if self.within_time(|socket, left| {
                socket.get_ref().set_read_timeout(left).and_then(|()| Ok(socket.fill_buf()?.len()))
            })? == 0
            {
                return Ok(None);
            }
            let buffered = self.socket.buffer();
            let taken = buffered.iter().position(|byte| *byte == b'\n').map_or(buffered.len(), |end| end + 1);
            line.extend(&buffered[..taken]);
            self.socket.consume(taken);
            if line.len() > MAX_LINE_BYTES {
                return Err(Failure::new(FailureKind::Limit, "wrote a line of over 64 MiB"));
            }
        }
        serde_json::from_slice(&line)
            .map(Some)
            .map_err(|cause| Failure::new(FailureKind::Error, format!("a message is wrong: {cause}")))
    }

    /// A closed socket reads and writes as 0 bytes.
    fn within_time(
        &mut self,
        step: impl Fn(&mut BufReader<UnixStream>, Option<Duration>) -> std::io::Result<usize>,
    ) -> Result<usize, Failure> {
        while !self.left.is_zero() {
            let began = Instant::now();
            let result = step(&mut self.socket, Some(self.left));
            self.left = self.left.saturating_sub(began.elapsed());
            match result {
                Err(cause)
                    if matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted) => {
                }
                other => return Ok(other.unwrap_or(0)),
            }
        }
        Err(timed_out())
    }
}
