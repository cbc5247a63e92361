//! Submits a phase's chains to the cluster, and collects what comes back.
//!
//! A round submits whatever is unfinished, and merges segments until its jobs have gone. Chains are pure functions of
//! their assignments, so a task may be cancelled, requeued or run twice. All state is in the study, the folder and the
//! job's name, so the command that waits may end at any moment.

use std::collections::HashSet;
use std::fs::{self, DirBuilder, Permissions};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rsilab_record::{Body, Chain, ContentId};
use rsilab_store::{Database, is_own, make_shared_folder, read_segment, user_id};

use super::assignments::{self, Work, WorkFolder};
use super::call::SlurmFailure;
use super::rounds::Rounds;
use super::slurm::{self, Settings};
use super::task;
use crate::chains::StudyContext;
use crate::error::Error;
use crate::executor::{Executor, Remote};
use crate::machine::require_hidden;
use crate::replay_result::Replay;

const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub struct Cluster {
    pub settings: Settings,
    /// The most tasks in one array; `None` for what the cluster allows.
    array_size: Option<usize>,
    work_folder: PathBuf,
    /// The rsilab that tasks run.
    executable: PathBuf,
    /// The name of the jobs that are out now.
    active: Mutex<Option<String>>,
}

/// What a look at one chain's segments brought.
#[derive(PartialEq)]
enum ChainProgress {
    None,
    Some,
    Finished,
}

impl Cluster {
    pub fn new(settings: Settings, array_size: Option<usize>, work_folder: PathBuf, executable: PathBuf) -> Self {
        Self { settings, array_size, work_folder, executable, active: Mutex::new(None) }
    }

    /// The script that would be submitted for these chains.
    pub fn script(&self, name: &str, chains: &[Chain]) -> Result<String, Error> {
        self.settings.script(name, split_into_tasks(chains, self.array_limit()).len(), &self.executable)
    }

    /// Cancels the jobs that are out. No more are submitted while the guard lives.
    pub fn cancel(&self) -> Result<MutexGuard<'_, Option<String>>, Error> {
        let active = self.active();
        active.as_deref().map_or(Ok(()), |name| self.settings.cancel(name)).map(|()| active)
    }

    fn active(&self) -> MutexGuard<'_, Option<String>> {
        self.active.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn array_limit(&self) -> usize {
        self.array_size.unwrap_or(usize::MAX).min(self.settings.array_limit())
    }
}

impl Remote for Cluster {
    fn write(
        &self,
        phase: &str,
        chains: &[Chain],
        context: &StudyContext<'_>,
        database: &Database,
        executor: &Executor<'_>,
    ) -> Result<(), Error> {
        let remote_phase =
            RemotePhase { cluster: self, phase, context, executor, work: Work::Write, database: Some(database) };
        let mut seen = HashSet::new();
        remote_phase.run_to_end(chains, |folder, chain| {
            let before = database.head(chain)?;
            task::merge_segments(
                &folder.segments(chain),
                chain,
                context.plan_id,
                database,
                (&mut seen, executor.progress),
            )?;
            Ok(match database.last(chain)?.map(|event| event.body) {
                Some(Body::Ended(_)) => ChainProgress::Finished,
                Some(_) if chain.only_scores() => ChainProgress::Finished,
                _ if database.head(chain)? != before => ChainProgress::Some,
                _ => ChainProgress::None,
            })
        })
    }

    fn replay(
        &self,
        chains: &[Chain],
        context: &StudyContext<'_>,
        executor: &Executor<'_>,
    ) -> Result<Vec<Replay>, Error> {
        let remote_phase =
            RemotePhase { cluster: self, phase: "replaying", context, executor, work: Work::Replay, database: None };
        let mut results = Vec::new();
        remote_phase.run_to_end(chains, |folder, chain| {
            let path = folder.verdict(chain);
            if !path.exists() {
                return Ok(ChainProgress::None);
            }
            let verdict = task::unless_damaged(read_segment(&path, context.plan_id), &path, executor.progress)?;
            Ok(verdict.map(|verdict| results.push(verdict)).map_or(ChainProgress::None, |()| ChainProgress::Finished))
        })?;
        Ok(results)
    }
}

/// A lineage has a task to itself while the array has room. Other chains are short, and go in runs.
fn split_into_tasks(chains: &[Chain], limit: usize) -> Vec<&[Chain]> {
    let is_long = chains.iter().any(|chain| chain.is_whole_lineage());
    chains.chunks(chains.len().div_ceil(limit).max(if is_long { 1 } else { 16 })).collect()
}

/// One phase's work on the cluster.
struct RemotePhase<'a> {
    cluster: &'a Cluster,
    phase: &'a str,
    context: &'a StudyContext<'a>,
    executor: &'a Executor<'a>,
    work: Work,
    database: Option<&'a Database>,
}

impl RemotePhase<'_> {
    /// The same command names the same folder and jobs again; another study, phase, record or user does not.
    fn name(&self) -> Result<String, Error> {
        let evidence = self.context.evidence;
        let place = evidence.path().canonicalize().unwrap_or_default();
        let record = if self.work == Work::Replay { evidence.root()? } else { None };
        let parts = (self.context.plan_id, place.to_string_lossy(), self.phase, record);
        let user = if is_own(&place) { String::new() } else { format!("-{}", user_id()) };
        Ok(format!("rsilab-{}{user}", ContentId::of(&serde_json::to_vec(&parts)?).short()))
    }

    fn run_to_end(
        &self,
        chains: &[Chain],
        mut collect: impl FnMut(&WorkFolder, Chain) -> Result<ChainProgress, Error>,
    ) -> Result<(), Error> {
        slurm::require()?;
        let (name, progress) = (self.name()?, self.executor.progress);
        let folder = WorkFolder(self.cluster.work_folder.join(&name));
        require_hidden(&folder.0, self.context.resources)?;
        self.make_folder(&folder).map_err(folder.fault())?;
        *self.cluster.active() = Some(name.clone());

        let began = Instant::now();
        let mut pending = chains.to_vec();
        let mut rounds = Rounds::new();
        progress.begin(self.phase, chains.len());
        while !pending.is_empty() {
            // Asked before collecting, so that nothing can be written between the last look and the round's end.
            let mut is_over = false;
            if rounds.is_poll_due() {
                is_over = !self.cluster.settings.has_jobs(&name, progress)?;
                rounds.polled(began.elapsed());
            }
            for chain in std::mem::take(&mut pending) {
                let chain_progress = collect(&folder, chain)?;
                if chain_progress != ChainProgress::None {
                    rounds.saw_progress();
                }
                if chain_progress == ChainProgress::Finished { progress.advance(1.0) } else { pending.push(chain) }
            }
            if is_over && !pending.is_empty() {
                if let Some(cause) = folder.reported_error().filter(|_| rounds.has_submitted()) {
                    return Err(Error::Refused(format!("a task on the cluster stopped: {cause}")));
                }
                if rounds.is_stalled() {
                    return Err(folder.stalled());
                }
                rounds.submitted(self.submit(&name, &folder, &pending)?, progress)?;
            }
            if !pending.is_empty() {
                std::thread::sleep((began.elapsed() / 60).clamp(Duration::from_millis(500), LONGEST_PAUSE));
            }
        }
        progress.end();
        // All results are in, so a cluster that does not answer now is no reason to stop.
        if let Err(error) = self.cluster.cancel() {
            progress.warn(&format!("This phase is done, but spare jobs may be left: {error}."));
        }
        self.cluster.active().take();
        // A task that was cancelled just now may still be writing; what it leaves is never read.
        let _ = fs::remove_dir_all(&folder.0);
        Ok(())
    }

    /// Assignments may hold final outcomes, and the folder around this one may be a team's.
    fn make_folder(&self, folder: &WorkFolder) -> std::io::Result<()> {
        make_shared_folder(&self.cluster.work_folder)?;
        DirBuilder::new().recursive(true).mode(0o700).create(&folder.0)?;
        if fs::metadata(&folder.0)?.permissions().mode() & 0o077 != 0 {
            fs::set_permissions(&folder.0, Permissions::from_mode(0o700))?;
        }
        Ok(())
    }

    /// Returns what Slurm said. The room that `MaxSubmitJobs` leaves depends on the account, the QOS, the partition and
    /// other jobs, so it is found by halving the array until it fits.
    fn submit(&self, name: &str, folder: &WorkFolder, chains: &[Chain]) -> Result<Result<(), SlurmFailure>, Error> {
        let settings = &self.cluster.settings;
        let mut limit = self.cluster.array_limit();
        loop {
            let tasks = split_into_tasks(chains, limit);
            let options = settings.options(name, tasks.len())?;
            let script = settings.script(name, tasks.len(), &self.cluster.executable)?;
            folder.write_assignments(self.work, &tasks, self.context, self.database)?;
            fs::write(folder.0.join(assignments::SCRIPT), script).map_err(folder.fault())?;
            let _submitting = self.cluster.active();
            match slurm::submit(&folder.0, &options, assignments::SCRIPT) {
                Err(SlurmFailure::Refused(cause)) if tasks.len() > 1 && slurm::may_be_too_large(&cause) => {
                    limit = tasks.len() / 2;
                }
                outcome => return Ok(outcome),
            }
        }
    }
}
