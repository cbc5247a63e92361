//! The workers, the only place where P and I run.
//!
//! Invariant: a worker that runs an improver holds no outcome at all. One that runs programs holds the judge for the
//! cases in its scope, so that a query never reaches the runner, and nothing else.
//!
//! `serve` and `hosts` are a worker's side; `worker`, `programs` and `set` are the runner's.

mod hosts;
mod programs;
mod protocol;
mod serve;
mod set;
mod worker;

pub use self::programs::{CaseBatch, FinishedCase};
pub use self::protocol::WorkerCall;
pub use self::serve::{WORKER_COMMAND, serve};
pub use self::set::WorkerSet;
pub use self::worker::{WorkerKind, WorkerSpec};
