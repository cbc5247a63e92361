//! Holds a sandboxed run to its limits of time and memory, from a thread beside it.
//!
//! Control groups would be exact, but most users may not make them. So this looks at the processes many times a second.

mod clock;
mod processes;

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};

pub(crate) use self::clock::Stopwatch;
use self::clock::{Activity, CpuTime, charge};
use self::processes::is_thread_busy;
pub(crate) use self::processes::{Member, Processes, out_of_memory_kills};
use crate::endpoint::Calls;

const SHORTEST_INTERVAL: Duration = Duration::from_millis(25);
const LONGEST_INTERVAL: Duration = Duration::from_millis(250);
/// Looking takes at most one part in this many of the time, until the intervals are at their longest.
const INTERVALS_PER_LOOK: u32 = 20;
/// A longer gap between two looks means that the job or the machine was suspended.
const SUSPENSION: Duration = Duration::from_millis(1500);
/// A shorter run has had no time to fill memory, and is spared the last look.
const SHORT_RUN: Duration = Duration::from_millis(10);
/// For a last commit, once the budget is spent.
const GRACE_SECONDS: f64 = 5.0;
const STACK_BYTES: usize = 512 << 10;

/// A sandbox in which a run is about to start.
#[derive(Clone, Copy)]
pub struct Target {
    /// The process just outside it.
    pub(crate) parent: i32,
    /// What earlier runs in it have used.
    pub(crate) cpu_seconds: f64,
}

impl Target {
    pub(crate) fn is_visible(&self) -> bool {
        Processes::below(self.parent).is_visible
    }
}

pub(crate) struct Limits {
    /// `None` for work that cannot be seen from here. It is charged all the time in which we are not suspended.
    pub target: Option<Target>,
    /// The target's processes, if they have run before.
    pub resumed_from: Option<Processes>,
    /// A second sandbox whose time is the run's too.
    pub partner: Option<Target>,
    pub seconds: f64,
    pub memory_bytes: u64,
    /// Its requests over HTTP, if it can make any.
    pub calls: Option<Arc<Calls>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Exceeded {
    Time,
    Memory,
}

#[derive(Default)]
pub(crate) struct Observed {
    pub exceeded: Option<Exceeded>,
    pub was_suspended: bool,
}

/// Counts each change of turn. It is odd while the host waits for the run.
#[derive(Clone, Default)]
pub(crate) struct Turn(Arc<AtomicU64>);

impl Turn {
    pub fn pass(&self) {
        self.0.fetch_add(1, Ordering::SeqCst);
    }

    fn count(&self) -> u64 {
        self.0.load(Ordering::SeqCst)
    }
}

pub(crate) struct Monitor {
    end: Sender<()>,
    thread: JoinHandle<Observed>,
}

impl Monitor {
    /// `stop` is called exactly when a limit is exceeded, and should end the run.
    pub fn start(limits: Limits, turn: Turn, stop: impl FnOnce() + Send + 'static) -> io::Result<Self> {
        let (end, ended) = mpsc::channel();
        let host_thread = rustix::thread::gettid().as_raw_nonzero().get();
        let mut account = Account::new(limits, turn, host_thread);
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
            account.follow(&ended);
            if account.observed.exceeded.is_some() {
                stop();
            }
            account.observed
        })?;
        Ok(Self { end, thread })
    }

    pub fn has_stopped_the_run(&self) -> bool {
        self.thread.is_finished()
    }

    /// Call this while the run's processes are still there.
    pub fn finish(self) -> Observed {
        drop(self.end);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

struct Account {
    limits: Limits,
    turn: Turn,
    host_thread: i32,
    cpu: Vec<(Target, CpuTime)>,
    charged: f64,
    /// How often a response has restarted the clock.
    restarts: u64,
    /// The count of turns and answers when it last waited for us.
    held_at: Option<u64>,
    /// For two looks it has done nothing but wait for us. Hundreds of runs may, so they are looked at seldom.
    is_waiting: bool,
    began: Instant,
    /// By the wall clock, which goes on while a laptop sleeps.
    last_look: SystemTime,
    observed: Observed,
}

impl Account {
    fn new(limits: Limits, turn: Turn, host_thread: i32) -> Self {
        let fresh = |target: Target| (target, CpuTime::new(target.cpu_seconds));
        let own = limits.target.map(|target| match &limits.resumed_from {
            Some(processes) => (target, CpuTime::from_now(processes)),
            None => fresh(target),
        });
        Self {
            cpu: own.into_iter().chain(limits.partner.map(fresh)).collect(),
            limits,
            turn,
            host_thread,
            charged: 0.0,
            restarts: 0,
            held_at: None,
            is_waiting: false,
            began: Instant::now(),
            last_look: SystemTime::now(),
            observed: Observed::default(),
        }
    }

    fn follow(&mut self, ended: &Receiver<()>) {
        let mut interval = SHORTEST_INTERVAL;
        loop {
            let is_last = ended.recv_timeout(interval) != Err(RecvTimeoutError::Timeout);
            let gap = self.gap();
            if is_last && self.began.elapsed() < SHORT_RUN {
                return;
            }
            let looking = Instant::now();
            self.look(gap);
            if is_last || self.observed.exceeded.is_some() {
                return;
            }
            let shortest = if self.is_waiting { LONGEST_INTERVAL } else { SHORTEST_INTERVAL };
            interval = (looking.elapsed() * INTERVALS_PER_LOOK).clamp(shortest, LONGEST_INTERVAL);
        }
    }

    /// The time since the last look, unless that was spent suspended.
    fn gap(&mut self) -> Duration {
        let now = SystemTime::now();
        let gap = now.duration_since(self.last_look).unwrap_or_default();
        self.last_look = now;
        self.observed.was_suspended |= gap > SUSPENSION;
        gap.min(2 * LONGEST_INTERVAL)
    }

    fn look(&mut self, gap: Duration) {
        let turn = self.turn.count();
        let mut sandboxes = Vec::new();
        let mut cpu_seconds = 0.0;
        for (target, cpu) in &mut self.cpu {
            let processes = Processes::below(target.parent);
            cpu_seconds += cpu.advance(&processes);
            sandboxes.push(processes);
        }
        let is_suspended = sandboxes.iter().any(|processes| processes.is_suspended);
        self.observed.was_suspended |= is_suspended;
        let waits = self.limits.calls.as_ref().map(|calls| calls.waits()).unwrap_or_default();
        let is_held = turn.is_multiple_of(2) || waits.in_flight > 0;
        // How much of a long gap it went on waiting is unknown, so it has the benefit of the doubt.
        let activity = if is_suspended || is_held || self.is_waiting {
            Activity::Held
        } else if sandboxes.iter().any(|processes| processes.is_busy) || self.is_host_slow(turn) {
            Activity::Busy
        } else {
            Activity::Idle
        };
        self.charged += charge(gap.as_secs_f64(), cpu_seconds, activity);
        let call = is_held.then_some(turn + waits.answered);
        self.is_waiting = is_held && std::mem::replace(&mut self.held_at, call) == call && cpu_seconds == 0.0;
        if waits.is_in_grace {
            self.charged = self.charged.max(self.limits.seconds - GRACE_SECONDS);
        } else if std::mem::replace(&mut self.restarts, waits.restarts) != waits.restarts {
            self.charged = 0.0;
        }

        if sandboxes.first().is_some_and(|own| own.hold_more_than(self.limits.memory_bytes)) {
            self.observed.exceeded = Some(Exceeded::Memory);
        } else if self.charged > self.limits.seconds {
            self.observed.exceeded = Some(Exceeded::Time);
        }
    }

    /// A run that has made a call sleeps until the host has had a core to read it.
    fn is_host_slow(&self, turn: u64) -> bool {
        is_thread_busy(self.host_thread) || self.turn.count() != turn
    }
}
