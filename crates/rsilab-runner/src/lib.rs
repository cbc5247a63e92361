//! Runs studies: the broker, installation, the arms, the phases and replay.
//!
//! Invariant: every chain of events is a pure function of the plan and of the chains before it. One piece of code
//! writes a chain, resumes it and replays it. The runner has no opinion about quality and makes no claim.

mod arms;
mod attempt;
mod broker;
mod clock;
mod cluster;
mod crew;
mod error;
mod executor;
mod install;
mod job;
mod journal;
mod lineage;
mod means;
mod pilot;
mod plan_change;
mod probe;
mod reference;
mod replay;
mod scoring;
mod start;
mod state;
mod study;
mod tape;
mod wall;
mod worker;

pub use cluster::{Cluster, Settings as SlurmSettings, TASK_COMMAND, run_task};
pub use error::Error;
pub use executor::{Executor, Progress};
pub use means::{Means, Sandbox};
pub use pilot::{Pilot, pilot, record_pilot};
pub use replay::{Divergence, Replay, replay, trace};
pub use start::{StartResult, check_start, try_start};
pub use study::{BranchRequest, Study};
pub use wall::record_exposure;
pub use worker::{WORKER_COMMAND, serve};

const VERSION: &str = env!("CARGO_PKG_VERSION");
