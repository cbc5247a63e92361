//! The workers, the only place where P and I run.
//!
//! Invariant: a worker that runs an improver holds no outcome at all. One that runs programs holds the judge for the
//! cases in its scope, so that a query costs no round trip, and nothing else.
//!
//! `serve` and `hosts` are a worker's side; `worker`, `programs` and `pool` are the runner's.

mod hosts;
mod pool;
mod programs;
mod protocol;
mod serve;
mod worker;

pub use self::pool::WorkerPool;
pub use self::programs::{CaseBatch, FinishedCase};
pub use self::protocol::WorkerCall;
pub use self::serve::{WORKER_COMMAND, serve};
pub use self::worker::{WorkerKind, WorkerSpec};
