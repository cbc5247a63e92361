//! Runs chains as Slurm job arrays, through a work folder that the nodes share.
//!
//! A round submits whatever is unfinished, and merges segments until its jobs have gone. Chains are pure functions of
//! their orders, so a task may be cancelled, requeued or run twice. All state is in the study, the folder and the
//! job's name, so the command that waits may end at any moment.

mod orders;
mod slurm;
mod task;

use std::collections::HashSet;
use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rsilab_record::{Body, Chain, ContentId};
use rsilab_store::{Database, read_segment};

use self::orders::{Folder, Work};
pub use self::slurm::Settings;
pub use self::task::run_task;
use crate::job::Context;
use crate::replay::Replay;
use crate::{Error, Executor};

/// The argument that makes the `rsilab` binary call [`run_task`].
pub const TASK_COMMAND: &str = "__task";

const FRUITLESS_ROUNDS: u32 = 3;
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub struct Cluster {
    pub settings: Settings,
    /// The most tasks in one array; `None` for what the cluster allows.
    array_size: Option<usize>,
    work_folder: PathBuf,
    /// The name of the jobs that are out now.
    active: Mutex<Option<String>>,
}

/// What a look at one chain's segments brought.
#[derive(PartialEq)]
enum Headway {
    None,
    Some,
    Finished,
}

impl Cluster {
    pub fn new(settings: Settings, array_size: Option<usize>, work_folder: PathBuf) -> Self {
        Self { settings, array_size, work_folder, active: Mutex::new(None) }
    }

    /// The script that would be submitted for these chains.
    pub fn script(&self, name: &str, chains: &[Chain], executable: &Path) -> Result<String, Error> {
        self.settings.script(name, self.deal(chains).len(), executable)
    }

    /// Cancels the jobs that are out. No more are submitted while the guard lives.
    pub fn cancel(&self) -> Result<MutexGuard<'_, Option<String>>, Error> {
        let active = self.active();
        active.as_deref().map_or(Ok(()), slurm::cancel).map(|()| active)
    }

    fn active(&self) -> MutexGuard<'_, Option<String>> {
        self.active.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A lineage has a task to itself while the array has room. Other chains are short, and go in runs.
    fn deal<'c>(&self, chains: &'c [Chain]) -> Vec<&'c [Chain]> {
        let is_long = chains.iter().any(|chain| matches!(chain, Chain::Develop { .. }));
        let limit = self.array_size.unwrap_or(usize::MAX).min(slurm::array_limit());
        chains.chunks(chains.len().div_ceil(limit).max(if is_long { 1 } else { 16 })).collect()
    }

    pub(crate) fn write(
        &self,
        phase: &str,
        chains: &[Chain],
        context: &Context<'_>,
        database: &Database,
        executor: &Executor<'_>,
    ) -> Result<(), Error> {
        let errand = Errand { cluster: self, phase, context, executor, work: Work::Write, database: Some(database) };
        let mut seen = HashSet::new();
        errand.see_through(chains, |folder, chain| {
            let before = database.head(chain)?;
            task::merge_segments(
                &folder.segments(chain),
                chain,
                context.plan_id,
                database,
                (&mut seen, executor.progress),
            )?;
            Ok(match database.last(chain)?.map(|event| event.body) {
                Some(Body::Ended(_)) => Headway::Finished,
                Some(_) if chain.only_scores() => Headway::Finished,
                _ if database.head(chain)? != before => Headway::Some,
                _ => Headway::None,
            })
        })
    }

    /// One result for each chain.
    pub(crate) fn replay(
        &self,
        chains: &[Chain],
        context: &Context<'_>,
        executor: &Executor<'_>,
    ) -> Result<Vec<Replay>, Error> {
        let errand =
            Errand { cluster: self, phase: "replaying", context, executor, work: Work::Replay, database: None };
        let mut results = Vec::new();
        errand.see_through(chains, |folder, chain| {
            let path = folder.verdict(chain);
            if !path.exists() {
                return Ok(Headway::None);
            }
            let verdict = task::unless_damaged(read_segment(&path, context.plan_id), &path, executor.progress)?;
            Ok(verdict.map(|verdict| results.push(verdict)).map_or(Headway::None, |()| Headway::Finished))
        })?;
        Ok(results)
    }
}

/// One phase's work on the cluster.
struct Errand<'a> {
    cluster: &'a Cluster,
    phase: &'a str,
    context: &'a Context<'a>,
    executor: &'a Executor<'a>,
    work: Work,
    database: Option<&'a Database>,
}

impl Errand<'_> {
    /// The same command names the same folder and jobs again; another study, phase or sealed record does not.
    fn name(&self) -> Result<String, Error> {
        let evidence = self.context.evidence;
        let place = evidence.path().canonicalize().unwrap_or_default();
        let record = if self.work == Work::Replay { evidence.root()? } else { None };
        let parts = (self.context.plan_id, place.to_string_lossy(), self.phase, record);
        Ok(format!("rsilab-{}", ContentId::of(&serde_json::to_vec(&parts)?).short()))
    }

    fn see_through(
        &self,
        chains: &[Chain],
        mut collect: impl FnMut(&Folder, Chain) -> Result<Headway, Error>,
    ) -> Result<(), Error> {
        slurm::require()?;
        let (name, progress) = (self.name()?, self.executor.progress);
        let folder = Folder(self.cluster.work_folder.join(&name));
        self.context.means.sandbox.iter().try_for_each(|sandbox| sandbox.require_hidden(&folder.0))?;
        // Orders may hold final outcomes, and the folder around this one may be a team's.
        let made = fs::create_dir_all(&self.cluster.work_folder);
        made.and_then(|()| DirBuilder::new().recursive(true).mode(0o700).create(&folder.0)).map_err(folder.fault())?;
        *self.cluster.active() = Some(name.clone());

        let (mut pending, mut rounds, mut fruitless, began) = (chains.to_vec(), 0, 0, Instant::now());
        progress.begin(self.phase, chains.len());
        while !pending.is_empty() {
            // Asked before collecting, so that nothing can be written between the last look and the round's end.
            let is_over = slurm::jobs(&name)?.is_empty();
            for chain in std::mem::take(&mut pending) {
                let headway = collect(&folder, chain)?;
                fruitless = if headway == Headway::None { fruitless } else { 0 };
                if headway == Headway::Finished { progress.advance(1.0) } else { pending.push(chain) }
            }
            if is_over && !pending.is_empty() {
                if let Some(cause) = folder.reported_error().filter(|_| rounds > 0) {
                    return Err(Error::Refused(format!("a task on the cluster stopped: {cause}")));
                }
                if fruitless == FRUITLESS_ROUNDS {
                    return Err(folder.stalled());
                }
                self.submit(&name, &folder, &pending)?;
                (rounds, fruitless) = (rounds + 1, fruitless + 1);
            }
            if !pending.is_empty() {
                std::thread::sleep((began.elapsed() / 60).clamp(Duration::from_millis(500), LONGEST_PAUSE));
            }
        }
        progress.end();
        self.cluster.cancel()?.take();
        // A task that was cancelled just now may still be writing; what it leaves is never read.
        let _ = fs::remove_dir_all(&folder.0);
        Ok(())
    }

    fn submit(&self, name: &str, folder: &Folder, chains: &[Chain]) -> Result<(), Error> {
        let tasks = self.cluster.deal(chains);
        let script = self.cluster.settings.script(name, tasks.len(), &self.executor.executable)?;
        folder.write_orders(self.work, &tasks, self.context, self.database)?;
        fs::write(folder.0.join(orders::SCRIPT), script).map_err(folder.fault())?;
        let _submitting = self.cluster.active();
        slurm::submit(&folder.0, orders::SCRIPT)
    }
}
