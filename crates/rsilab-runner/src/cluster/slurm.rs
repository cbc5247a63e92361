//! Speaking to Slurm: the batch script, and `sbatch`, `squeue`, `scancel` and `scontrol`.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use super::call::{MAX_QUICK_TRIES, MAX_TRIES, SlurmFailure, call, retry};
use crate::error::Error;
use crate::progress::Progress;

/// The argument that makes the `rsilab` binary call [`crate::run_task`].
pub const TASK_COMMAND: &str = "__task";

/// Slurm's own default, for a cluster that does not say.
const USUAL_ARRAY_LIMIT: usize = 1001;

/// A user's own defaults that no argument undoes. They would make `sbatch` block or send a task's last words elsewhere,
/// hide our jobs so that they are submitted again, or keep them from being cancelled.
const HARMFUL_VARIABLES: [&str; 21] = [
    "SBATCH_ERROR",
    "SBATCH_INPUT",
    "SBATCH_NO_REQUEUE",
    "SBATCH_WAIT",
    "SQUEUE_ACCOUNT",
    "SQUEUE_FORMAT2",
    "SQUEUE_LICENSES",
    "SQUEUE_PARTITION",
    "SQUEUE_QOS",
    "SQUEUE_STATES",
    "SQUEUE_USERS",
    "SCANCEL_ACCOUNT",
    "SCANCEL_BATCH",
    "SCANCEL_FULL",
    "SCANCEL_INTERACTIVE",
    "SCANCEL_NAME",
    "SCANCEL_PARTITION",
    "SCANCEL_QOS",
    "SCANCEL_STATE",
    "SCANCEL_USER",
    "SCANCEL_WCKEY",
];

#[derive(Clone, Default)]
pub struct Settings {
    pub partition: Option<String>,
    pub account: Option<String>,
    pub qos: Option<String>,
    pub time: Option<String>,
    pub memory: Option<String>,
    /// How many tasks may run at once.
    pub most_tasks: Option<usize>,
    /// Names with commas between them, of which Slurm picks one for each array; `None` for this machine's cluster.
    pub clusters: Option<String>,
}

impl Settings {
    /// They go on `sbatch`'s command line, since `SBATCH_*` variables outrank the lines of a script.
    pub(super) fn options(&self, name: &str, tasks: usize) -> Result<Vec<String>, Error> {
        let cap = self.most_tasks.map_or(String::new(), |most| format!("%{most}"));
        let mut options = vec![format!("--job-name={name}"), format!("--array=0-{}{cap}", tasks.saturating_sub(1))];
        // A model's key travels in the environment, and never in a file or an argument.
        let fixed = ["--ntasks=1", "--cpus-per-task=1", "--requeue", "--output=round/%a.log", "--export=ALL"];
        options.extend(fixed.map(str::to_owned));
        let chosen = [
            ("partition", &self.partition),
            ("account", &self.account),
            ("qos", &self.qos),
            ("time", &self.time),
            ("mem", &self.memory),
            ("clusters", &self.clusters),
        ];
        for (option, value) in chosen.into_iter().filter_map(|(option, value)| Some((option, value.as_ref()?))) {
            if value.is_empty() || !value.chars().all(|letter| letter.is_alphanumeric() || "-_.,:+@".contains(letter)) {
                return Err(Error::Refused(format!(
                    "--{option} {value:?} is not a value that Slurm takes; correct it"
                )));
            }
            options.push(format!("--{option}={value}"));
        }
        Ok(options)
    }

    /// It runs in the study's work folder, where `sbatch` is called. It repeats the options, to be of use on its own.
    pub fn script(&self, name: &str, tasks: usize, executable: &Path) -> Result<String, Error> {
        let options: String = self.options(name, tasks)?.iter().map(|option| format!("#SBATCH {option}\n")).collect();
        let executable = executable.to_string_lossy().replace('\'', r"'\''");
        Ok(format!("#!/bin/sh\n{options}exec '{executable}' {TASK_COMMAND} \"$SLURM_ARRAY_TASK_ID\"\n"))
    }

    /// One at a time, since `scancel` and `scontrol` take no more, and a job's id holds only on its own cluster.
    fn each_cluster(&self) -> Vec<Option<&str>> {
        self.clusters.as_ref().map_or(vec![None], |names| names.split(',').map(Some).collect())
    }

    /// Whether this user has jobs of that name which wait or run.
    pub(super) fn has_jobs(&self, name: &str, progress: &dyn Progress) -> Result<bool, Error> {
        for cluster in self.each_cluster() {
            let jobs = retry(MAX_TRIES, |warning| progress.warn(warning), || jobs(name, cluster));
            if !jobs.map_err(|failure| failure.with_hint("Check that the cluster is up"))?.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) fn cancel(&self, name: &str) -> Result<(), Error> {
        let cancel_on = |cluster| {
            let jobs = jobs(name, cluster)?;
            if jobs.is_empty() { Ok(()) } else { call(command("scancel", cluster).args(jobs)).map(drop) }
        };
        // A cluster that is down must not keep the jobs on the others alive.
        let mut outcome = Ok(());
        for cluster in self.each_cluster() {
            outcome = outcome.and(retry(MAX_QUICK_TRIES, |_| {}, || cancel_on(cluster)));
        }
        outcome.map_err(|failure| failure.with_hint(&format!("Cancel the jobs named {name} yourself")))
    }

    pub(super) fn array_limit(&self) -> usize {
        self.each_cluster().into_iter().map(array_limit).min().unwrap_or(USUAL_ARRAY_LIMIT)
    }
}

fn command(program: &str, cluster: Option<&str>) -> Command {
    let mut command = Command::new(program);
    for variable in HARMFUL_VARIABLES {
        command.env_remove(variable);
    }
    command.args(cluster.map(|cluster| format!("--clusters={cluster}")));
    command
}

pub fn require() -> Result<(), Error> {
    let usage = retry(MAX_QUICK_TRIES, |_| {}, || call(Command::new("sbatch").arg("--usage")));
    usage.map(drop).map_err(|failure| failure.with_hint("Check that Slurm is set up on this machine"))
}

/// One try, since an array that got no answer may have been taken.
pub fn submit(folder: &Path, options: &[String], script: &str) -> Result<(), SlurmFailure> {
    call(command("sbatch", None).current_dir(folder).args(options).arg(script)).map(drop)
}

/// Whether `sbatch` named a limit on queued jobs, such as `QOSMaxSubmitJobPerUserLimit` or `AssocGrpSubmitJobsLimit`.
pub fn is_queue_full(refusal: &str) -> bool {
    refusal.contains("SubmitJob")
}

/// Whether a smaller array might be taken. Slurm does not always say which limit of a policy was met.
pub fn may_be_too_large(refusal: &str) -> bool {
    is_queue_full(refusal) || refusal.contains("job submit limit") || refusal.contains("Invalid job array")
}

fn jobs(name: &str, cluster: Option<&str>) -> Result<BTreeSet<String>, SlurmFailure> {
    let listing =
        call(command("squeue", cluster).args(["--noheader", "--all", "--me", "--format=%F", "--name", name]))?;
    // With --clusters, there may be a line that names the cluster.
    let is_id = |line: &&str| line.starts_with(|first: char| first.is_ascii_digit());
    Ok(listing.lines().map(str::trim).filter(is_id).map(str::to_owned).collect())
}

/// Half of all the jobs that the cluster can hold is as much as one user should take.
fn array_limit(cluster: Option<&str>) -> usize {
    let configuration = call(command("scontrol", cluster).args(["show", "config"])).unwrap_or_default();
    let setting = |name: &str| {
        let value = |line: &str| line.strip_prefix(name)?.trim_start().strip_prefix('=')?.trim().parse::<usize>().ok();
        configuration.lines().find_map(value)
    };
    let room = setting("MaxJobCount").map_or(usize::MAX, |jobs| jobs / 2);
    setting("MaxArraySize").unwrap_or(USUAL_ARRAY_LIMIT).min(room).max(1)
}
