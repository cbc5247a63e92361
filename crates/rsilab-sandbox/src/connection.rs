//! JSON lines to and from one untrusted process. When it passes a limit its sandbox ends it, and the socket closes.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;

use rsilab_record::{Failure, Outcome};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::monitor::{Target, Turn};

/// Room for the largest code, which an improver hands over whole.
const MAX_LINE_BYTES: u64 = 256 << 20;
/// Room for a stored value's 64 levels inside a call. It leaves room to wrap a message again, below the parser's 128.
const MAX_NESTING: usize = 72;

pub struct Connection {
    socket: BufReader<UnixStream>,
    /// The process has the turn while we wait for it, so it is not charged for what it waits on.
    turn: Turn,
    sandbox: Target,
}

impl Connection {
    pub(crate) fn new(socket: UnixStream, turn: Turn, sandbox: Target) -> Self {
        Self { socket: BufReader::with_capacity(1 << 16, socket), turn, sandbox }
    }

    /// For another job to name as its partner.
    pub fn sandbox(&self) -> Target {
        self.sandbox
    }

    pub(crate) fn socket(&self) -> &UnixStream {
        self.socket.get_ref()
    }

    /// Whether the process has neither written more nor closed its end.
    pub(crate) fn is_silent(&self) -> bool {
        let at_once = Timespec::default();
        self.socket.buffer().is_empty()
            && poll(&mut [PollFd::new(self.socket(), PollFlags::IN)], Some(&at_once)) == Ok(0)
    }

    /// A process that has gone shows at the next [`Connection::receive`].
    pub fn send(&mut self, message: &impl Serialize) -> Outcome<()> {
        let mut line = serde_json::to_vec(message).map_err(|cause| Failure::error(cause.to_string()))?;
        line.push(b'\n');
        self.turn.pass();
        let _ = self.socket.get_mut().write_all(&line);
        self.turn.pass();
        Ok(())
    }

    /// For a process that reads its input to the end.
    pub fn finish_sending(&mut self) {
        // It fails only if the process has gone, which the next `receive` shows.
        let _ = self.socket.get_ref().shutdown(std::net::Shutdown::Write);
    }

    /// `None` once the process has closed its end.
    pub fn receive<T: DeserializeOwned>(&mut self) -> Outcome<Option<T>> {
        self.receive_value()?.map(serde_json::from_value).transpose().map_err(wrong_message)
    }

    /// The same, without the copy that reading one `Value` from another would make.
    pub fn receive_value(&mut self) -> Outcome<Option<Value>> {
        let mut line = Vec::new();
        self.turn.pass();
        // A socket that was reset has ended like any other, and leaves the line unfinished.
        let _ = self.socket.by_ref().take(MAX_LINE_BYTES + 1).read_until(b'\n', &mut line);
        self.turn.pass();
        if line.len() as u64 > MAX_LINE_BYTES {
            return Err(Failure::limit("wrote a line of over 256 MiB"));
        }
        if line.last() != Some(&b'\n') {
            return Ok(None);
        }
        let message = serde_json::from_slice(&line).map_err(wrong_message)?;
        check_storable(&message)?;
        Ok(Some(message))
    }
}

fn wrong_message(cause: serde_json::Error) -> Failure {
    Failure::error(format!("a message is wrong: {cause}"))
}

/// Whatever a process says may be passed on, hashed or stored, and a failure there would stop the study.
pub fn check_storable(value: &Value) -> Outcome<()> {
    check_at_depth(value, 0)
}

fn check_at_depth(value: &Value, depth: usize) -> Outcome<()> {
    match value {
        _ if depth > MAX_NESTING => Err(Failure::error("a value is nested more than 64 levels deep")),
        Value::Number(number) if number.as_f64().is_none() => Err(Failure::error("a number is too large to store")),
        Value::Array(items) => items.iter().try_for_each(|item| check_at_depth(item, depth + 1)),
        Value::Object(members) => members.values().try_for_each(|member| check_at_depth(member, depth + 1)),
        _ => Ok(()),
    }
}
