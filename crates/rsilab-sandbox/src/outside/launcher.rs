//! What all the sandboxes of one process share.

use std::cell::{Cell, RefCell};
use std::ffi::OsString;
use std::fmt::Display;
use std::path::PathBuf;
use std::process::Command;
use std::rc::Rc;

use rsilab_record::{Failure, FailureKind};
use serde::{Deserialize, Serialize};

use super::{Interpreter, bubblewrap};

pub struct Launcher {
    bwrap: PathBuf,
    pub(super) python: Interpreter,
    memory_megabytes: u64,
    users: Cell<u32>,
    cpu_seconds: Cell<f64>,
    trouble: RefCell<Option<Trouble>>,
}

/// A fault of the surroundings, which says nothing about the code that ran.
#[derive(Debug, Serialize, Deserialize)]
pub enum Trouble {
    Sandbox(String),
    /// Of a terminal task's environment or tests.
    Task(String),
}

impl Launcher {
    pub fn new(bwrap: PathBuf, python: Interpreter, memory_megabytes: u64) -> Rc<Self> {
        let (users, cpu_seconds, trouble) = Default::default();
        Rc::new(Self { bwrap, python, memory_megabytes, users, cpu_seconds, trouble })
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

    pub(crate) fn bubblewrap(&self, own: Vec<OsString>) -> Command {
        bubblewrap::command(&self.bwrap, &self.python, own)
    }

    pub(crate) fn memory_bytes(&self) -> u64 {
        self.memory_megabytes << 20
    }

    /// For root to become: a user of its own keeps a sandbox from sharing the limit on processes.
    pub(crate) fn user(&self) -> u32 {
        (1 << 30) + (std::process::id() << 6) + self.users.replace((self.users.get() + 1) % 64)
    }
}
