//! The workers, the only place where P and I run.
//!
//! Invariant: a worker that runs an improver holds no outcome at all. One that runs programs holds the judge for the
//! cases in its scope, so that a query never reaches the runner, and nothing else.
//!
//! `serve`, `link` and `hosts` are a worker's side; the others are the runner's.

mod hosts;
mod link;
mod programs;
mod protocol;
mod requests;
mod serve;
mod set;
mod side_by_side;
mod worker;

pub use self::programs::{CaseBatch, FinishedCase};
pub use self::protocol::WorkerCall;
pub use self::requests::{Asked, Delivery};
pub use self::serve::{WORKER_COMMAND, serve};
pub use self::set::{ImproverWorker, Paused, WorkerSet};
pub use self::side_by_side::Concurrency;
pub use self::worker::{Step, WorkerKind, WorkerSpec};
