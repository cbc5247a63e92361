//! The requests of the present run, which may span two sandboxes: a candidate's and its evaluator's.

use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use rsilab_record::Failure;

use super::{Clock, HttpRequest, HttpResponse, Service};

/// The bodies of all requests in flight. Further ones wait to be read.
const MAX_BYTES: usize = 64 << 20;

pub(crate) struct Calls {
    service: Service,
    state: Mutex<State>,
    freed: Condvar,
}

#[derive(Default)]
struct State {
    bytes: usize,
    waits: Waits,
    failure: Option<Failure>,
    /// To each sandbox's process. Hanging up ends the run.
    connections: Vec<UnixStream>,
}

/// What a run's clock needs to know.
#[derive(Clone, Copy, Default)]
pub(crate) struct Waits {
    pub in_flight: u32,
    pub answered: u64,
    pub restarts: u64,
    pub is_in_grace: bool,
}

impl Calls {
    pub fn new(service: Service) -> Self {
        Self { service, state: Mutex::default(), freed: Condvar::new() }
    }

    /// For each of the run's sandboxes.
    pub fn begin(&self, connection: UnixStream) {
        let mut state = self.lock();
        if state.failure.is_some() {
            hang_up(&connection);
        }
        state.connections.push(connection);
    }

    /// In the reverse order of [`Calls::begin`]. Returns the failure with which a request ended the run, if one did.
    pub fn end(&self) -> Option<Failure> {
        let mut state = self.lock();
        state.connections.pop();
        if !state.connections.is_empty() {
            return state.failure.clone();
        }
        state.waits = Waits::default();
        state.failure.take()
    }

    pub fn waits(&self) -> Waits {
        self.lock().waits
    }

    /// Runs `work` once there is room for a body of this size.
    pub fn with_room<T>(&self, bytes: usize, work: impl FnOnce() -> T) -> T {
        let is_full = |state: &mut State| state.bytes > 0 && state.bytes + bytes > MAX_BYTES;
        self.freed.wait_while(self.lock(), is_full).unwrap_or_else(PoisonError::into_inner).bytes += bytes;
        let result = work();
        self.lock().bytes -= bytes;
        self.freed.notify_all();
        result
    }

    /// `None` if the run is being ended.
    pub fn ask(&self, request: HttpRequest) -> Option<HttpResponse> {
        let mut state = self.lock();
        if state.failure.is_some() {
            return None;
        }
        state.waits.in_flight += 1;
        drop(state);

        let response = (self.service)(request);
        let mut state = self.lock();
        state.waits.in_flight -= 1;
        state.waits.answered += 1;
        match response {
            Ok(response) => {
                state.waits.restarts += u64::from(response.clock == Clock::Restarts);
                state.waits.is_in_grace |= response.clock == Clock::RunsOut;
                Some(response)
            }
            Err(failure) => {
                state.failure.get_or_insert(failure);
                state.connections.iter().for_each(hang_up);
                None
            }
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Only the reading half, so that the process finds nothing amiss before it is killed.
fn hang_up(connection: &UnixStream) {
    // It fails only if the process has gone already.
    let _ = connection.shutdown(Shutdown::Read);
}
