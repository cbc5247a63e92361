//! Runs chains as Slurm job arrays, through a work folder that the nodes share.

mod assignments;
mod call;
mod rounds;
mod slurm;
mod submit;
mod task;

pub use self::slurm::{Settings, TASK_COMMAND};
pub use self::submit::Cluster;
pub use self::task::run_task;
