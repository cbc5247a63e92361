//! Runs the cases of a batch side by side while they wait on a model.
//!
//! Invariant: this only runs ahead. [`ProgramWorker::run`] then takes the cases in their order and applies the cut-offs,
//! so no result depends on how many ran at once.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rsilab_record::Cost;

use super::programs::{CaseBatch, FinishedCase, ProgramWorker};
use crate::error::Error;

/// A shorter wait does not pay for another worker. A longer one pays for one for each tenth of this.
const SHORTEST_WAIT: Duration = Duration::from_millis(20);
/// After this many cases, one is expected to cost no more than [`HEADROOM`] times the dearest so far.
const CASES_TO_LEARN_FROM: usize = 4;
const HEADROOM: u64 = 3;

/// How many cases may wait at once in a study. Its running chains have equal shares.
#[derive(Default)]
pub struct Concurrency {
    pub most: usize,
    pub chains: AtomicUsize,
}

struct Queue<'b> {
    batch: &'b CaseBatch<'b>,
    /// The most that a case is allowed.
    case_limit: Cost,
    state: Mutex<State>,
    freed: Condvar,
}

#[derive(Default)]
struct State {
    next: usize,
    finished: BTreeMap<usize, FinishedCase>,
    spent: Cost,
    dearest: Cost,
    is_stopped: bool,
    error: Option<Error>,
}

impl Concurrency {
    pub fn share(&self) -> usize {
        self.most.div_ceil(self.chains.load(Ordering::Relaxed).max(1))
    }
}

/// Returns the batch's first cases, in their order. It starts with `fewest` workers, and adds more as `wait`, or the wait
/// of a case, pays for them.
pub fn run_ahead(
    batch: &CaseBatch<'_>,
    workers: &mut [ProgramWorker],
    case_limit: Cost,
    fewest: usize,
    mut wait: Duration,
) -> Result<Vec<FinishedCase>, Error> {
    let queue = &Queue { batch, case_limit, state: Mutex::default(), freed: Condvar::new() };
    let Some((first, others)) = workers.split_first_mut() else { return Ok(Vec::new()) };
    std::thread::scope(|scope| {
        let (mut others, mut running) = (others.iter_mut().take(batch.cases.len() - 1), 1);
        loop {
            for worker in others.by_ref().take(workers_for(wait).max(fewest).saturating_sub(running)) {
                scope.spawn(move || while queue.run_next(worker).is_some() {});
                running += 1;
            }
            let Some(seen) = queue.run_next(first) else { break };
            wait = seen;
        }
    });
    let state = std::mem::take(&mut *queue.lock());
    state.error.map_or(Ok(state.finished.into_values().collect()), Err)
}

fn workers_for(wait: Duration) -> usize {
    if wait < SHORTEST_WAIT { 1 } else { (10.0 * wait.div_duration_f64(SHORTEST_WAIT)) as usize }
}

impl Queue<'_> {
    /// Returns the case's longest wait, or `None` if no case is left to run ahead.
    fn run_next(&self, worker: &mut ProgramWorker) -> Option<Duration> {
        let number = self.take()?;
        let result = worker.run_alone(self.batch, number, self.batch.allowance);
        let mut state = self.lock();
        self.freed.notify_all();
        let case = result.map_err(|error| _ = state.error.get_or_insert(error)).ok()?;
        let wait = case.longest_wait;
        state.is_stopped |= self.batch.max_consecutive_timeouts.is_some()
            && case.result.outcome.as_ref().is_err_and(|failure| failure.is_time_out());
        state.spent += case.cost();
        state.dearest = state.dearest.zip(case.cost(), u64::max);
        state.finished.insert(number, case);
        Some(wait)
    }

    /// A case that the allowance would cut off is paid for in vain, so the running ones reserve their share of it.
    fn take(&self) -> Option<usize> {
        let mut state = self.lock();
        loop {
            let is_over = state.is_stopped || state.error.is_some() || state.next == self.batch.cases.len();
            if is_over || state.spent.exceeds(&self.batch.allowance).is_some() {
                return None;
            }
            let running = (state.next - state.finished.len()) as u64;
            let learned = state.dearest.times(HEADROOM);
            let each = if state.finished.len() < CASES_TO_LEARN_FROM { self.case_limit } else { learned };
            if running == 0 || (state.spent + each.times(running + 1)).exceeds(&self.batch.allowance).is_none() {
                state.next += 1;
                return Some(state.next - 1);
            }
            state = self.freed.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
