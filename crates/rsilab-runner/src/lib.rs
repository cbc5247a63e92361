//! Runs studies: the phases, the lineages, the broker and replay.
//!
//! Invariant: every chain of events is a pure function of the plan and of the chains before it. One piece of code
//! writes a chain, resumes it and replays it. The runner has no opinion about quality and makes no claim.

mod artifacts;
mod assess;
mod attempt;
mod broker;
mod calls;
mod cases;
mod catch_up;
mod chains;
mod cluster;
mod context;
mod develop;
mod error;
mod executor;
mod exposure;
mod forecast;
mod images;
mod install;
mod journal;
mod lineage;
mod lock;
mod machine;
mod normalise;
mod pilot;
mod pilot_sample;
mod plan_change;
mod probe;
mod progress;
mod read_back;
mod replay;
mod replay_check;
mod replay_result;
mod rescore;
mod resources;
mod revision;
mod scoring;
mod start;
mod state;
mod study;
mod task_machines;
mod time_limits;
mod workers;

pub use cluster::{Cluster, Settings as SlurmSettings, TASK_COMMAND, run_task};
pub use error::{Divergence, Error};
pub use executor::{Executor, Remote};
pub use exposure::{Additions, Intent, additions, record_exposure};
pub use images::engine_named;
pub use lock::Purpose;
pub use machine::{try_sandbox, try_workspace};
pub use pilot::{Pilot, pilot, record_pilot};
pub use progress::Progress;
pub use replay::{replay, trace};
pub use replay_result::Replay;
pub use resources::Resources;
pub use rsilab_sandbox::images::{GUARD_COMMAND, guard_engine, is_image_name};
pub use rsilab_sandbox::{MACHINE_COMMAND, SandboxTools, serve_machine};
pub use start::{StartResult, check_start, lacks_model, try_start};
pub use study::{BranchRequest, Study};
pub use workers::{WORKER_COMMAND, WorkerKind, serve};
