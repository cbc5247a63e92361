//! One look, through the host's `/proc`, at the processes of a sandbox.

use procfs::process::{Process, Stat};
use procfs::{ProcResult, WithCurrentSystemInfo};

/// The sandbox's first process, and its parent. They are ours; all below them belongs to the run.
const OWN_LEVELS: usize = 2;

#[derive(Clone, Default)]
pub struct Processes {
    /// The run's own.
    pub members: Vec<Member>,
    /// CPU seconds of all that has run in the sandbox, but for our own processes.
    pub cpu_seconds: f64,
    /// Some thread runs, or waits for a core or a disk.
    pub is_busy: bool,
    /// Our own processes are stopped, which only something outside the sandbox can do.
    pub is_suspended: bool,
    /// Whether the sandbox's first process could be seen.
    pub is_visible: bool,
}

#[derive(Clone)]
pub struct Member {
    pub pid: i32,
    /// With the id, this names one process.
    pub start_time: u64,
    pub cpu_seconds: f64,
    pub resident_bytes: u64,
    pub session: i32,
    pub is_busy: bool,
}

impl Processes {
    /// Parents are read before their children, so a process that ends meanwhile is missed and never counted twice.
    pub fn below(parent: i32) -> Self {
        Self::from(parent, 0)
    }

    /// For a machine's first process, which cannot see its parent.
    pub fn of_machine() -> Self {
        Self::from(1, 1)
    }

    fn from(pid: i32, level: usize) -> Self {
        let mut found = Self::default();
        let mut pending = vec![(pid, level)];
        while let Some((pid, level)) = pending.pop() {
            if let Ok(children) = found.read(pid, level) {
                pending.extend(children.into_iter().map(|child| (child as i32, level + 1)));
            }
        }
        found
    }

    /// Returns the process's children.
    fn read(&mut self, pid: i32, level: usize) -> ProcResult<Vec<u32>> {
        let process = Process::new(pid)?;
        let stat = process.stat()?;
        self.is_visible |= level > 0;
        self.cpu_seconds += seconds((stat.cutime + stat.cstime).max(0) as u64);
        let mut is_any_busy = is_busy(&stat);
        let mut children = Vec::new();
        if stat.num_threads <= 1 {
            children = process.task_main_thread().and_then(|thread| thread.children()).unwrap_or_default();
        } else {
            for thread in process.tasks().into_iter().flatten().flatten() {
                is_any_busy = is_any_busy || thread.stat().is_ok_and(|stat| is_busy(&stat));
                children.extend(thread.children().unwrap_or_default());
            }
        }
        self.is_busy |= is_any_busy;
        if level < OWN_LEVELS {
            self.is_suspended |= stat.state == 'T';
        } else {
            let cpu_seconds = seconds(stat.utime + stat.stime);
            self.cpu_seconds += cpu_seconds;
            self.members.push(Member {
                pid,
                start_time: stat.starttime,
                cpu_seconds,
                resident_bytes: stat.rss_bytes().get(),
                session: stat.session,
                is_busy: is_any_busy,
            });
        }
        Ok(children)
    }

    /// Forked processes share most of their pages, so the quick sum is only an upper bound.
    pub fn hold_more_than(&self, bytes: u64) -> bool {
        self.members.iter().map(|member| member.resident_bytes).sum::<u64>() > bytes
            && self.members.iter().filter_map(|member| share_of_memory(member.pid)).sum::<u64>() > bytes
    }
}

/// A page counts once among those who share it. Pages of files, such as libraries, do not count.
fn share_of_memory(pid: i32) -> Option<u64> {
    let process = Process::new(pid).ok()?;
    let proportional = process.smaps_rollup().ok().and_then(|rollup| {
        let sizes = &rollup.memory_map_rollup.0.first()?.extension.map;
        Some(sizes.get("Pss_Anon")? + sizes.get("Pss_Shmem")? + sizes.get("SwapPss")?)
    });
    // Root in a container may not read another user's maps, and kernels before 5.3 do not divide them so.
    proportional.or_else(|| process.status().ok().and_then(|status| Some((status.rssanon? + status.rssshmem?) << 10)))
}

/// Whether a thread of this process runs, or waits for a core or a disk.
pub fn is_thread_busy(thread: i32) -> bool {
    let stat = Process::myself().and_then(|process| process.task_from_tid(thread)?.stat());
    stat.is_ok_and(|stat| is_busy(&stat))
}

/// How often the kernel has killed a process because the machine or a job ran out of memory.
pub fn out_of_memory_kills() -> i64 {
    // Every run asks, and parsing all two hundred counts would take longer than its fork.
    let counts = std::fs::read_to_string("/proc/vmstat").unwrap_or_default();
    counts.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok()).unwrap_or(0)
}

fn is_busy(stat: &Stat) -> bool {
    matches!(stat.state, 'R' | 'D')
}

fn seconds(ticks: u64) -> f64 {
    ticks as f64 / procfs::ticks_per_second() as f64
}
