//! A worker's line to the runner, which its threads share. Whichever thread waits reads for all, so a lone caller pays
//! for no other thread.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use rsilab_record::{Failure, Outcome};
use rsilab_sandbox::{LineReader, LineWriter};

use super::protocol::{WorkerCall, WorkerReply, WorkerRequest, WorkerResponse};

pub struct Link {
    writer: Mutex<LineWriter>,
    inbox: Mutex<Inbox>,
    arrived: Condvar,
    calls: AtomicU64,
    case: AtomicUsize,
}

struct Inbox {
    /// `None` while a thread reads.
    reader: Option<LineReader>,
    replies: HashMap<u64, Outcome<WorkerReply>>,
}

impl Link {
    pub fn new(reader: LineReader, writer: LineWriter) -> Self {
        Self {
            writer: Mutex::new(writer),
            inbox: Mutex::new(Inbox { reader: Some(reader), replies: HashMap::new() }),
            arrived: Condvar::new(),
            calls: AtomicU64::new(0),
            case: AtomicUsize::new(0),
        }
    }

    /// Only while no call waits.
    pub fn receive(&self) -> io::Result<WorkerRequest> {
        self.inbox().reader.as_mut().ok_or(io::ErrorKind::WouldBlock)?.receive()
    }

    pub fn send(&self, response: &WorkerResponse) -> io::Result<()> {
        self.writer.lock().unwrap_or_else(PoisonError::into_inner).send(response)
    }

    /// The calls from now on are those of the case with this number in its chunk.
    pub fn begin_case(&self, number: usize) {
        self.case.store(number, Ordering::SeqCst);
    }

    /// How many calls have been made.
    pub fn calls(&self) -> u64 {
        self.calls.load(Ordering::SeqCst)
    }

    pub fn call(&self, call: WorkerCall) -> Outcome<WorkerReply> {
        let tag = self.calls.fetch_add(1, Ordering::SeqCst);
        let case = self.case.load(Ordering::SeqCst);
        self.send(&WorkerResponse::Call { tag, case, call: Box::new(call) }).map_err(|_| hung_up())?;
        let mut inbox = self.inbox();
        loop {
            if let Some(reply) = inbox.replies.remove(&tag) {
                return reply;
            }
            let Some(mut reader) = inbox.reader.take() else {
                inbox = self.arrived.wait(inbox).unwrap_or_else(PoisonError::into_inner);
                continue;
            };
            drop(inbox);
            let received = reader.receive();
            inbox = self.inbox();
            inbox.reader = Some(reader);
            self.arrived.notify_all();
            let Ok(WorkerRequest::Reply { tag, reply }) = received else { return Err(hung_up()) };
            inbox.replies.insert(tag, reply);
        }
    }

    fn inbox(&self) -> MutexGuard<'_, Inbox> {
        self.inbox.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Nobody will read this: the runner has gone.
pub fn hung_up() -> Failure {
    Failure::error("the runner hung up")
}
