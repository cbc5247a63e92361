//! How many requests may wait at once. The number halves when a server pushes back, and then creeps up again.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

pub struct Slots {
    most: f64,
    state: Mutex<State>,
    freed: Condvar,
}

struct State {
    limit: f64,
    taken: u32,
    /// How often the limit was lowered.
    round: u64,
    answered: u64,
}

impl Slots {
    pub fn new(most: u32) -> Self {
        let most = f64::from(most.max(1));
        Self { most, state: Mutex::new(State { limit: most, taken: 0, round: 0, answered: 0 }), freed: Condvar::new() }
    }

    /// Waits for a slot, and holds it while `send` runs.
    pub fn hold<T>(&self, send: impl FnOnce() -> T, is_push_back: impl FnOnce(&T) -> bool) -> T {
        let is_full = |state: &mut State| f64::from(state.taken + 1) > state.limit;
        let mut state = self.freed.wait_while(self.lock(), is_full).unwrap_or_else(PoisonError::into_inner);
        state.taken += 1;
        let round = state.round;
        drop(state);

        let result = send();
        let mut state = self.lock();
        if !is_push_back(&result) {
            state.limit = (state.limit + 1.0 / state.limit).min(self.most);
            state.answered += 1;
        } else if round == state.round {
            // Requests that were sent together are refused together, and count as one sign.
            state.limit = (f64::from(state.taken).min(state.limit) / 2.0).max(1.0);
            state.round += 1;
        }
        state.taken -= 1;
        (state.taken..state.limit as u32).take(2).for_each(|_| self.freed.notify_one());
        result
    }

    /// How many requests met no push back.
    pub fn answered(&self) -> u64 {
        self.lock().answered
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
