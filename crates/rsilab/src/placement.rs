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
    /// Slurm's quality of service
    #[arg(long, value_name = "NAME")]
    qos: Option<String>,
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

/// `sbatch` heeds both variables and `squeue` only the second, so every command is told the same.
fn clusters() -> anyhow::Result<Option<String>> {
    for variable in ["SBATCH_CLUSTERS", "SLURM_CLUSTERS"] {
        if let Some(names) = std::env::var(variable).ok().filter(|names| !names.is_empty()) {
            ensure!(
                !names.split(',').any(|name| name.eq_ignore_ascii_case("all")),
                "{variable} is `all`, and jobs can be cancelled only on a named cluster; list the clusters' names in it"
            );
            return Ok(Some(names));
        }
    }
    Ok(None)
}

impl Placement {
    pub fn place(&self, executor: Executor<'static>) -> anyhow::Result<Executor<'static>> {
        if self.executor == Place::Local {
            ensure!(self.slurm == Slurm::default(), "the options for a cluster need --executor slurm");
            return Ok(executor);
        }
        let Slurm { partition, account, qos, time, mem, max_tasks, array_size, work_dir, .. } = &self.slurm;
        let settings = SlurmSettings {
            partition: partition.clone(),
            account: account.clone(),
            qos: qos.clone(),
            time: time.clone(),
            memory: mem.clone(),
            most_tasks: max_tasks.map(NonZeroUsize::get),
            clusters: clusters()?,
        };
        let folder = match work_dir {
            Some(folder) => std::path::absolute(folder)?,
            None => std::path::absolute(home()?.work_folder())?,
        };
        let executable = crate::environment::own_executable()?;
        let cluster =
            CLUSTER.get_or_init(|| Cluster::new(settings, array_size.map(NonZeroUsize::get), folder, executable));
        Ok(Executor { remote: Some(cluster), ..executor })
    }

    /// What to print in place of running these chains, if that was asked for.
    pub fn dry_run(&self, chains: impl FnOnce() -> anyhow::Result<Vec<Chain>>) -> anyhow::Result<Option<Output>> {
        let Some(cluster) = CLUSTER.get().filter(|_| self.slurm.dry_run) else { return Ok(None) };
        let script = cluster.script("rsilab-ID", &chains()?)?;
        Output::new(&script, &json!({ "script": script })).map(Some)
    }
}
