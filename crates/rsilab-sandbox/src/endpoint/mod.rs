//! HTTP on a sandbox's own loopback, which is how ordinary clients reach models and `ctx`.
//!
//! Invariant: a request belongs to the run that made it. A run is over only once all its requests are answered, and
//! what it left waiting to be accepted is thrown away.

mod calls;
mod http;

use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use rsilab_record::Outcome;
use rustix::event::{PollFd, PollFlags, poll};
use serde::{Deserialize, Serialize};

pub(crate) use self::calls::Calls;

pub(crate) const PORT: u16 = 8411;
pub const URL: &str = "http://127.0.0.1:8411";
pub const CTX_URL: &str = "http://127.0.0.1:8411/ctx";
/// Further ones wait to be accepted.
const MAX_CONNECTIONS: usize = 256;
const STACK_BYTES: usize = 1 << 20;

/// Answers a request, from any thread. A failure ends the run.
pub type Service = Box<dyn Fn(HttpRequest) -> Outcome<HttpResponse> + Send + Sync>;

#[derive(Serialize, Deserialize)]
pub struct HttpRequest {
    pub is_from_judge: bool,
    pub method: String,
    /// Without its query.
    pub path: String,
    /// The error is a status, and why the body cannot be read.
    pub body: Result<String, (u16, String)>,
    /// Its client says that it has sent it before.
    pub is_retry: bool,
}

#[derive(Serialize, Deserialize)]
pub struct HttpResponse {
    pub status: u16,
    /// The body is server-sent events, and not JSON.
    pub is_stream: bool,
    pub body: String,
    pub clock: Clock,
}

/// What a response does to its run's limit of time.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Clock {
    GoesOn,
    Restarts,
    /// Only a short grace is left.
    RunsOut,
}

pub(crate) struct Endpoint(Arc<Shared>);

struct Shared {
    listener: TcpListener,
    calls: Arc<Calls>,
    is_judges: bool,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    connections: Vec<Arc<TcpStream>>,
    is_closed: bool,
}

impl Endpoint {
    pub fn start(listener: TcpListener, calls: Arc<Calls>, is_judges: bool) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        let shared = Arc::new(Shared { listener, calls, is_judges, state: Mutex::default(), changed: Condvar::new() });
        let own = shared.clone();
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || own.accept())?;
        Ok(Self(shared))
    }

    /// Call this once the run's processes are gone.
    pub fn end_run(&self) {
        let mut state = self.0.lock();
        while self.0.listener.accept().is_ok() {}
        for connection in &state.connections {
            // It fails only if the connection has ended already.
            let _ = connection.shutdown(Shutdown::Both);
        }
        while !state.connections.is_empty() {
            state = self.0.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        self.end_run();
        self.0.lock().is_closed = true;
        // This wakes the thread that accepts.
        let _ = rustix::net::shutdown(&self.0.listener, rustix::net::Shutdown::Both);
    }
}

impl Shared {
    fn accept(self: Arc<Self>) {
        loop {
            // If it is interrupted, there is simply nothing to accept.
            let _ = poll(&mut [PollFd::new(&self.listener, PollFlags::IN)], None);
            let is_full = |state: &mut State| state.connections.len() >= MAX_CONNECTIONS;
            let mut state = self.changed.wait_while(self.lock(), is_full).unwrap_or_else(PoisonError::into_inner);
            if state.is_closed {
                return;
            }
            let Ok((stream, _)) = self.listener.accept() else { continue };
            let stream = Arc::new(stream);
            // Idle connections must not take every place.
            let may_stay_open = state.connections.len() < MAX_CONNECTIONS / 2;
            let (shared, own) = (self.clone(), stream.clone());
            let serve = move || {
                // A client that breaks off harms only itself.
                let _ = http::serve(&own, &shared.calls, shared.is_judges, may_stay_open);
                shared.lock().connections.retain(|other| !Arc::ptr_eq(other, &own));
                shared.changed.notify_all();
            };
            if std::thread::Builder::new().stack_size(STACK_BYTES).spawn(serve).is_ok() {
                state.connections.push(stream);
            }
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
