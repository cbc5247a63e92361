//! What all the sandboxes of one process share.

use std::cell::{Cell, RefCell};
use std::ffi::OsString;
use std::fmt::Display;
use std::path::PathBuf;
use std::process::Command;
use std::rc::Rc;

use rsilab_record::{Failure, FailureKind};
use serde::{Deserialize, Serialize};

use super::{Installation, bubblewrap};
use crate::monitor::out_of_memory_kills;

/// Numerical libraries start several threads for each core.
const THREADS_PER_CORE: u64 = 8;
const MIN_THREADS: u64 = 1024;
/// What a thread reserves for its stack, and hardly uses.
const STACK_BYTES: u64 = 8 << 20;

pub struct Launcher {
    bwrap: PathBuf,
    pub(super) python: Installation,
    memory_megabytes: u64,
    max_threads: u64,
    users: Cell<u32>,
    cpu_seconds: Cell<f64>,
    was_suspended: Cell<bool>,
    trouble: RefCell<Option<Trouble>>,
}

/// A fault of the surroundings, which says nothing about the code that ran.
#[derive(Debug, Serialize, Deserialize)]
pub enum Trouble {
    Sandbox(String),
    /// Of an evaluator, or of a terminal task's environment or tests.
    Task(String),
    /// The machine ended a run.
    Interrupted(String),
}

impl Launcher {
    pub fn new(bwrap: PathBuf, python: Installation, memory_megabytes: u64) -> Rc<Self> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from) as u64;
        Rc::new(Self {
            bwrap,
            python,
            memory_megabytes,
            max_threads: MIN_THREADS.max(THREADS_PER_CORE * cores),
            users: Cell::default(),
            cpu_seconds: Cell::default(),
            was_suspended: Cell::default(),
            trouble: RefCell::default(),
        })
    }

    /// Whether a run was suspended since this was last asked.
    pub fn take_suspension(&self) -> bool {
        self.was_suspended.take()
    }

    pub(crate) fn note_suspension(&self, was_suspended: bool) {
        self.was_suspended.set(self.was_suspended.get() || was_suspended);
    }

    /// For a run that failed, with the count from its start. The kernel does not say whom it killed, so any kill makes
    /// the failure no result.
    pub(crate) fn require_no_memory_shortage(&self, earlier_kills: i64) -> Result<(), Failure> {
        if out_of_memory_kills() == earlier_kills {
            return Ok(());
        }
        Err(self.note(Trouble::Interrupted("the machine ran out of memory: try fewer --jobs".to_owned())))
    }

    /// What its jobs have used so far.
    pub fn cpu_seconds(&self) -> f64 {
        self.cpu_seconds.get()
    }

    pub fn is_troubled(&self) -> bool {
        self.trouble.borrow().is_some()
    }

    /// If there is any, whatever failed since this was last asked is no result.
    pub fn take_trouble(&self) -> Option<Trouble> {
        self.trouble.take()
    }

    /// Notes that a task failed, and returns a failure with which to end the run.
    pub fn broken(&self, cause: impl Display) -> Failure {
        self.note(Trouble::Task(cause.to_string()))
    }

    pub(super) fn troubled(&self, cause: impl Display) -> Failure {
        self.note(Trouble::Sandbox(cause.to_string()))
    }

    fn note(&self, trouble: Trouble) -> Failure {
        self.trouble.borrow_mut().get_or_insert(trouble);
        Failure::new(FailureKind::Error, "the sandbox failed")
    }

    pub(super) fn count_cpu(&self, seconds: f64) {
        self.cpu_seconds.set(self.cpu_seconds.get() + seconds);
    }

    pub(crate) fn bubblewrap(&self, own: Vec<OsString>, user: Option<u32>) -> std::io::Result<Command> {
        bubblewrap::command(&self.bwrap, &self.python, own, user)
    }

    /// Processes count too.
    pub(crate) fn max_threads(&self) -> u64 {
        self.max_threads
    }

    /// What one process may ask for without using it. Past this, asking fails on every machine alike.
    pub(crate) fn reservable_bytes(&self) -> u64 {
        self.memory_bytes() + self.max_threads * STACK_BYTES
    }

    pub(crate) fn memory_bytes(&self) -> u64 {
        self.memory_megabytes << 20
    }

    /// For root to become: a user of its own keeps a sandbox from sharing the limit on processes.
    pub(crate) fn user(&self) -> Option<u32> {
        let number = self.users.replace((self.users.get() + 1) % 64);
        bubblewrap::is_root().then(|| (1 << 30) + (std::process::id() << 6) + number)
    }
}
