//! Searching for low energies on several cores.
//!
//! Invariant: the work is numbered rounds, each fixed by (seed, number) alone. Workers take the next one that nobody
//! has begun, and so does a resumed search, so no work is done twice.

mod memetic;
mod round;
mod walk;

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use self::round::Round;
use crate::{Kernel, MAX_LENGTH, MIN_LENGTH};

const MAX_JOBS: usize = 1024;
const WATCH_EVERY: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Always move to the best neighbour that the walk has not visited; start again after 8 steps for each move.
    Walk,
    /// Breed a population of 100, and improve each child by tabu search.
    Memetic,
}

#[derive(Clone, Copy, Debug)]
pub struct Search {
    pub length: usize,
    /// Search the skew-symmetric sequences only, which halves the number of free signs.
    pub skew: bool,
    pub method: Method,
    pub seed: u64,
    /// Stop at this energy or a lower one.
    pub target: Option<u64>,
    pub kernel: Kernel,
    pub jobs: usize,
}

/// All that a search needs to go on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// The lowest energy so far, and its sequence. `None` only before any work.
    pub best: Option<(u64, Vec<i8>)>,
    /// Each step probes every move once.
    pub probes: u64,
    /// How many rounds have been begun.
    pub rounds: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum SearchError {
    #[error("the length must be from {MIN_LENGTH} to {MAX_LENGTH}, not {0}")]
    Length(usize),
    #[error("a skew-symmetric sequence has an odd length, and {0} is even")]
    EvenSkew(usize),
    #[error("the number of jobs must be from 1 to {MAX_JOBS}, not {0}")]
    Jobs(usize),
    #[error("cannot start a thread; ask for fewer jobs")]
    Thread(#[from] std::io::Error),
}

/// What the workers share.
struct SharedState {
    best: Mutex<Option<(u64, Vec<i8>)>>,
    probes: AtomicU64,
    rounds: AtomicU64,
    stop: AtomicBool,
}

impl Search {
    pub fn check(&self) -> Result<(), SearchError> {
        match *self {
            Self { length, .. } if !(MIN_LENGTH..=MAX_LENGTH).contains(&length) => Err(SearchError::Length(length)),
            Self { length, skew: true, .. } if length % 2 == 0 => Err(SearchError::EvenSkew(length)),
            Self { jobs, .. } if !(1..=MAX_JOBS).contains(&jobs) => Err(SearchError::Jobs(jobs)),
            _ => Ok(()),
        }
    }

    /// Runs until the target is reached or `watch`, which is called 50 times a second, breaks. `best` is then set.
    pub fn run(
        &self,
        from: Progress,
        mut watch: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<Progress, SearchError> {
        self.check()?;
        if from.best.as_ref().is_some_and(|(energy, _)| self.is_reached_by(*energy)) {
            return Ok(from);
        }
        let probes = from.probes.into();
        let rounds = from.rounds.into();
        let shared = SharedState { best: Mutex::new(from.best), probes, rounds, stop: false.into() };
        // Nothing is sent: the channel closes when the last worker ends, which wakes the watcher at once.
        let (alive, ended) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            for alive in vec![alive; self.jobs] {
                let shared = &shared;
                let work = move || {
                    let _alive = alive;
                    self.work(shared);
                };
                std::thread::Builder::new()
                    .spawn_scoped(scope, work)
                    .inspect_err(|_| shared.stop.store(true, Relaxed))?;
            }
            while ended.recv_timeout(WATCH_EVERY) == Err(RecvTimeoutError::Timeout) {
                if watch(&shared.progress()).is_break() {
                    shared.stop.store(true, Relaxed);
                    break;
                }
            }
            Ok::<_, SearchError>(())
        })?;
        Ok(shared.progress())
    }

    fn work(&self, shared: &SharedState) {
        loop {
            let mut round = Round::new(self, shared, shared.rounds.fetch_add(1, Relaxed));
            match self.method {
                Method::Walk => walk::run(&mut round),
                Method::Memetic => memetic::run(&mut round),
            }
            if shared.stop.load(Relaxed) {
                return;
            }
        }
    }

    fn is_reached_by(&self, energy: u64) -> bool {
        self.target.is_some_and(|target| energy <= target)
    }
}

impl SharedState {
    fn offer(&self, energy: u64, signs: &[i8]) {
        let mut best = self.best.lock().unwrap_or_else(PoisonError::into_inner);
        if best.as_ref().is_none_or(|(lowest, _)| energy < *lowest) {
            *best = Some((energy, signs.to_vec()));
        }
    }

    fn progress(&self) -> Progress {
        let best = self.best.lock().unwrap_or_else(PoisonError::into_inner).clone();
        Progress { best, probes: self.probes.load(Relaxed), rounds: self.rounds.load(Relaxed) }
    }
}
