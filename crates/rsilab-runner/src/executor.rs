//! Runs chains side by side on this machine. Chains are independent, so the order and the number of jobs change
//! nothing but the time.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use rsilab_model::Gateway;
use rsilab_record::Chain;
use rsilab_store::{Database, Evidence};

use crate::clock::Clock;
use crate::job::{Bench, Context};
use crate::journal::Journal;
use crate::tape::Tape;
use crate::{Cluster, Error};

/// How often a chain goes on from its last attempt after something other than its code killed a worker.
const RETRIES: u32 = 2;

pub struct Executor<'a> {
    /// `None` for all cores, or more where lineages wait on models.
    pub jobs: Option<usize>,
    /// What the user gave on the command line, over what the scenario said.
    pub python: Option<PathBuf>,
    pub model_url: Option<String>,
    pub environment: Option<PathBuf>,
    /// Variables whose keys the user allows to go to the models' addresses.
    pub key_variables: Vec<String>,
    /// Where chains run, if not here.
    pub cluster: Option<&'a Cluster>,
    /// Reads the environment.
    pub variable: fn(&str) -> Option<String>,
    /// A program that calls [`crate::serve`] when given [`crate::WORKER_COMMAND`].
    pub executable: PathBuf,
    pub progress: &'a dyn Progress,
}

pub trait Progress: Sync {
    fn begin(&self, phase: &str, chains: usize);
    /// Another fraction of one chain is done.
    fn advance(&self, share: f64);
    fn end(&self);
    fn warn(&self, warning: &str);
    fn tell(&self, line: &str);
}

pub type Advance<'a> = &'a mut dyn FnMut(f64) -> Result<(), Error>;

impl Executor<'_> {
    /// Runs or resumes the chains, and stores what they write.
    pub(crate) fn write(
        &self,
        phase: &str,
        chains: &[Chain],
        context: &Context<'_>,
        database: &Database,
    ) -> Result<(), Error> {
        let log = database.path().join(Database::EVALUATOR_LOG);
        let logged = || std::fs::metadata(&log).map_or(0, |file| file.len());
        let logged_before = logged();
        let written = match self.cluster {
            Some(cluster) => cluster.write(phase, chains, context, database, self),
            None => self.write_here(phase, chains, context, database),
        };
        if logged() > logged_before {
            let log = log.display();
            self.progress
                .warn(&format!("an evaluator crashed ({phase}). Its words reach no improver, and are in {log}"));
        }
        if let Some((count, first)) = context.means.gateway.as_ref().and_then(Gateway::take_rejections) {
            self.progress.warn(&format!(
                "the model's server rejected {count} of the prompts ({phase}), each a failed case or attempt. It said: \
                 {first}"
            ));
        }
        written
    }

    fn write_here(
        &self,
        phase: &str,
        chains: &[Chain],
        context: &Context<'_>,
        database: &Database,
    ) -> Result<(), Error> {
        let clock = Clock::live(context.plan.limits);
        self.each(phase, chains, context.means.waits, |chain, bench, advance| {
            let mut retries = 0;
            loop {
                let mut sink = |batch| Ok(database.append(chain, &batch)?);
                let tape = Tape::Recording { database, gateway: context.means.gateway.as_ref() };
                let mut journal = Journal::new(chain, database.head(chain)?, database, &mut sink).with_tape(tape);
                match context.run(&mut journal, bench, &clock, advance) {
                    Err(Error::Worker(_) | Error::Sandbox(_) | Error::Task(_)) if retries < RETRIES => {
                        (retries, *bench) = (retries + 1, Bench::default())
                    }
                    result => return result,
                }
            }
        })
    }

    /// Stops at the first error, once the other threads have finished their attempts.
    pub(crate) fn each(
        &self,
        phase: &str,
        chains: &[Chain],
        waits: usize,
        work: impl Fn(Chain, &mut Bench, Advance<'_>) -> Result<(), Error> + Sync,
    ) -> Result<(), Error> {
        let (next, failed) = (AtomicUsize::new(0), AtomicBool::new(false));
        let work_through = || {
            let mut bench = Bench::default();
            while let Some(&chain) = chains.get(next.fetch_add(1, Ordering::Relaxed)) {
                let mut done = 0.0;
                let mut advance = |share: f64| {
                    self.progress.advance(share - std::mem::replace(&mut done, share));
                    if failed.load(Ordering::Relaxed) { Err(Error::Abandoned) } else { Ok(()) }
                };
                work(chain, &mut bench, &mut advance)
                    .and_then(|()| advance(1.0))
                    .inspect_err(|_| failed.store(true, Ordering::Relaxed))?;
            }
            Ok(())
        };
        let jobs = self.jobs.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from).max(waits));
        self.progress.begin(phase, chains.len());
        let results: Vec<Result<(), Error>> = std::thread::scope(|scope| {
            let threads: Vec<_> = (0..jobs.clamp(1, chains.len().max(1))).map(|_| scope.spawn(work_through)).collect();
            threads
                .into_iter()
                .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        });
        self.progress.end();
        results.into_iter().filter(|result| !matches!(result, Err(Error::Abandoned))).collect()
    }
}
