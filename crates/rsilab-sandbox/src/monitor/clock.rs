//! The time that a run is charged: its CPU time, and the time in which it chose to do nothing.
//!
//! Invariant: waiting for a core, a disk or the runner, and being suspended, cost next to nothing. So a busy machine
//! charges what an idle one does.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::processes::Processes;

/// What waiting costs, so that a run which never gets its core or its disk still ends.
const WAITING_SHARE: f64 = 0.01;

/// The CPU time of one sandbox since a run began.
pub struct CpuTime {
    before: f64,
    seconds: f64,
    /// The kernel forgets the time of a child whose parent does not wait for it.
    seen: HashMap<(i32, u64), f64>,
    seen_seconds: f64,
}

impl CpuTime {
    pub fn new(before: f64) -> Self {
        Self { before, seconds: 0.0, seen: HashMap::new(), seen_seconds: 0.0 }
    }

    /// For processes that have run before.
    pub fn from_now(processes: &Processes) -> Self {
        let seen = processes.members.iter().map(|member| ((member.pid, member.start_time), member.cpu_seconds));
        Self { seen: seen.collect(), ..Self::new(processes.cpu_seconds) }
    }

    /// Returns the seconds that were used since the last look.
    pub fn advance(&mut self, processes: &Processes) -> f64 {
        for member in &processes.members {
            let earlier = self.seen.insert((member.pid, member.start_time), member.cpu_seconds);
            self.seen_seconds += member.cpu_seconds - earlier.unwrap_or(0.0);
        }
        let earlier = self.seconds;
        self.seconds = earlier.max(processes.cpu_seconds - self.before).max(self.seen_seconds);
        self.seconds - earlier
    }
}

#[derive(Clone, Copy)]
pub enum Activity {
    /// It has the turn, and every thread sleeps.
    Idle,
    /// It has the turn, and runs or waits for the machine.
    Busy,
    /// It waits for the runner's answer, or is suspended.
    Held,
}

/// The charge for an interval in which the run used `cpu_seconds`, and at whose end it was as `activity` says.
pub fn charge(seconds: f64, cpu_seconds: f64, activity: Activity) -> f64 {
    let share = match activity {
        Activity::Idle => 1.0,
        Activity::Busy => WAITING_SHARE,
        Activity::Held => 0.0,
    };
    cpu_seconds.max(seconds * share)
}

/// The time of one command on a machine. A task's limits are in wall time, so several cores count as one.
pub struct Stopwatch {
    cpu: Option<CpuTime>,
    looked: Instant,
    seconds: f64,
}

impl Stopwatch {
    /// More than this between two looks was spent suspended.
    const LONGEST_GAP: Duration = Duration::from_millis(500);

    pub fn start() -> Self {
        Self { cpu: None, looked: Instant::now(), seconds: 0.0 }
    }

    pub fn since_look(&self) -> Duration {
        self.looked.elapsed()
    }

    pub fn look(&mut self, processes: &Processes) {
        let gap = std::mem::replace(&mut self.looked, Instant::now()).elapsed().min(Self::LONGEST_GAP).as_secs_f64();
        let is_busy = processes.members.iter().any(|member| member.is_busy);
        let cpu = self.cpu.get_or_insert_with(|| CpuTime::from_now(processes));
        let charged = charge(gap, cpu.advance(processes), if is_busy { Activity::Busy } else { Activity::Idle });
        self.seconds += charged.min(gap);
    }

    pub fn seconds(&self) -> f64 {
        self.seconds
    }
}
