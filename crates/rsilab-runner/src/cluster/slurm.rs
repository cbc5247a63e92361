//! Speaking to Slurm: the batch script, and `sbatch`, `squeue`, `scancel` and `scontrol`.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use super::TASK_COMMAND;
use crate::Error;

/// Slurm's own default, for a cluster that does not say.
const USUAL_ARRAY_LIMIT: usize = 1001;

#[derive(Clone, Default)]
pub struct Settings {
    pub partition: Option<String>,
    pub account: Option<String>,
    pub time: Option<String>,
    pub memory: Option<String>,
    /// How many tasks may run at once.
    pub most_tasks: Option<usize>,
}

impl Settings {
    /// It runs in the study's work folder, where `sbatch` is called.
    pub fn script(&self, name: &str, tasks: usize, executable: &Path) -> Result<String, Error> {
        let cap = self.most_tasks.map_or(String::new(), |most| format!("%{most}"));
        let mut script = format!(
            "#!/bin/sh\n#SBATCH --job-name={name}\n#SBATCH --array=0-{}{cap}\n#SBATCH --ntasks=1\n\
             #SBATCH --cpus-per-task=1\n#SBATCH --requeue\n#SBATCH --output=round/%a.log\n",
            tasks.saturating_sub(1)
        );
        let chosen =
            [("partition", &self.partition), ("account", &self.account), ("time", &self.time), ("mem", &self.memory)];
        for (option, value) in chosen.into_iter().filter_map(|(option, value)| Some((option, value.as_ref()?))) {
            if value.is_empty() || !value.chars().all(|letter| letter.is_alphanumeric() || "-_.,:+@".contains(letter)) {
                return Err(Error::Refused(format!(
                    "--{option} {value:?} is not a value that Slurm takes; correct it"
                )));
            }
            script += &format!("#SBATCH --{option}={value}\n");
        }
        let executable = executable.to_string_lossy().replace('\'', r"'\''");
        Ok(script + &format!("exec '{executable}' {TASK_COMMAND} \"$SLURM_ARRAY_TASK_ID\"\n"))
    }
}

fn call(command: &mut Command, cure: &str) -> Result<String, Error> {
    let program = command.get_program().to_string_lossy().into_owned();
    // In a group of its own, Ctrl-C cannot cut a submission off between the cluster's yes and our hearing it.
    let cause = match command.process_group(0).output() {
        Ok(output) if output.status.success() => return Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        Ok(output) => format!("`{program}` refused: {}. {cure}", String::from_utf8_lossy(&output.stderr).trim()),
        Err(cause) if cause.kind() == ErrorKind::NotFound => format!(
            "there is no `{program}` on the path. Run this on a login node of the cluster, or use --executor local"
        ),
        Err(cause) => format!("cannot start `{program}`: {cause}"),
    };
    Err(Error::Refused(format!("{cause}. Finished lineages are kept, and the same command goes on from them")))
}

pub fn require() -> Result<(), Error> {
    call(Command::new("sbatch").arg("--usage"), "Check that Slurm is set up on this machine").map(drop)
}

pub fn submit(folder: &Path, script: &str) -> Result<(), Error> {
    let cure = "Check --partition, --account, --time and --mem, or lower --array-size";
    call(Command::new("sbatch").current_dir(folder).arg(script), cure).map(drop)
}

/// This user's jobs of that name which wait or run.
pub fn jobs(name: &str) -> Result<BTreeSet<String>, Error> {
    let mut command = Command::new("squeue");
    // A user's own defaults could hide our jobs, which would then be submitted again.
    for variable in ["SQUEUE_STATES", "SQUEUE_PARTITION", "SQUEUE_ACCOUNT", "SQUEUE_QOS"] {
        command.env_remove(variable);
    }
    command.args(["--noheader", "--all", "--me", "--format=%F", "--name", name]);
    Ok(call(&mut command, "Check that the cluster is up")?.split_whitespace().map(str::to_owned).collect())
}

pub fn cancel(name: &str) -> Result<(), Error> {
    let jobs = jobs(name)?;
    if jobs.is_empty() {
        return Ok(());
    }
    call(Command::new("scancel").args(jobs), &format!("Cancel the jobs named {name} yourself")).map(drop)
}

/// Half of all the jobs that the cluster can hold is as much as one user should take.
pub fn array_limit() -> usize {
    let configuration = call(Command::new("scontrol").args(["show", "config"]), "").unwrap_or_default();
    let setting = |name: &str| {
        let value = |line: &str| line.strip_prefix(name)?.trim_start().strip_prefix('=')?.trim().parse::<usize>().ok();
        configuration.lines().find_map(value)
    };
    let room = setting("MaxJobCount").map_or(usize::MAX, |jobs| jobs / 2);
    setting("MaxArraySize").unwrap_or(USUAL_ARRAY_LIMIT).min(room).max(1)
}
