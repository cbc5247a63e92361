//! Where lineages run: here, or on Slurm.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::ensure;
use clap::{Args, ValueEnum};
use rsilab_record::Chain;
use rsilab_runner::{Cluster, Executor, SlurmSettings};
use serde_json::json;

use crate::environment::home;
use crate::output::Output;

/// A signal's handler must be able to reach it.
pub static CLUSTER: OnceLock<Cluster> = OnceLock::new();

#[derive(Args)]
#[command(next_help_heading = "On a cluster")]
pub struct Placement {
    /// Where lineages run
    #[arg(long, default_value = "local")]
    executor: Place,
    #[command(flatten)]
    slurm: Slurm,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Place {
    Local,
    Slurm,
}

#[derive(Args, Default, PartialEq)]
struct Slurm {
    /// Slurm's partition
    #[arg(long, value_name = "NAME")]
    partition: Option<String>,
    /// The account to charge
    #[arg(long, value_name = "NAME")]
    account: Option<String>,
    /// Each task's time limit, such as 2:00:00; a lineage that needs longer goes on in another task
    #[arg(long)]
    time: Option<String>,
    /// Each task's memory, such as 4G
    #[arg(long, value_name = "SIZE")]
    mem: Option<String>,
    /// How many tasks may run at once
    #[arg(long, value_name = "N")]
    max_tasks: Option<NonZeroUsize>,
    /// The most tasks in one array; further lineages share them [default: the cluster's limit]
    #[arg(long, value_name = "N")]
    array_size: Option<NonZeroUsize>,
    /// A folder that the nodes can reach [default: slurm in $RSILAB_HOME]
    #[arg(long, value_name = "DIR")]
    work_dir: Option<PathBuf>,
    /// Print the batch script, and run nothing
    #[arg(long)]
    dry_run: bool,
}

impl Placement {
    pub fn place(&self, executor: Executor<'static>) -> anyhow::Result<Executor<'static>> {
        if self.executor == Place::Local {
            ensure!(self.slurm == Slurm::default(), "the options for a cluster need --executor slurm");
            return Ok(executor);
        }
        let Slurm { partition, account, time, mem, max_tasks, array_size, work_dir, .. } = &self.slurm;
        let settings = SlurmSettings {
            partition: partition.clone(),
            account: account.clone(),
            time: time.clone(),
            memory: mem.clone(),
            most_tasks: max_tasks.map(NonZeroUsize::get),
        };
        let folder = std::path::absolute(work_dir.clone().unwrap_or(home()?.folder.join("slurm")))?;
        let cluster = CLUSTER.get_or_init(|| Cluster::new(settings, array_size.map(NonZeroUsize::get), folder));
        Ok(Executor { cluster: Some(cluster), ..executor })
    }

    /// What to print in place of running these chains, if that was asked for.
    pub fn dry_run(
        &self,
        executor: &Executor<'_>,
        chains: impl FnOnce() -> anyhow::Result<Vec<Chain>>,
    ) -> anyhow::Result<Option<Output>> {
        let Some(cluster) = executor.cluster.filter(|_| self.slurm.dry_run) else { return Ok(None) };
        let script = cluster.script("rsilab-ID", &chains()?, &executor.executable)?;
        Output::new(&script, &json!({ "script": script })).map(Some)
    }
}
