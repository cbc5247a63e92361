//! Limits that a worker process puts on itself before it runs anything untrusted.
#![allow(unsafe_code)]

use std::io;

/// Caps the process's memory, forbids core dumps and ties its life to its parent's.
pub fn confine(memory_bytes: u64) -> io::Result<()> {
    for (resource, value) in [(libc::RLIMIT_DATA, memory_bytes), (libc::RLIMIT_CORE, 0)] {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the pointer is to a live, writable `rlimit`.
        succeeded(unsafe { libc::getrlimit(resource, &mut limit) })?;
        limit.rlim_cur = value.min(limit.rlim_max);
        // SAFETY: the pointer is to a live `rlimit`, which the call only reads.
        succeeded(unsafe { libc::setrlimit(resource, &limit) })?;
    }
    #[cfg(target_os = "linux")]
    // SAFETY: this form of `prctl` takes a signal number and no pointer.
    succeeded(unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) })?;
    Ok(())
}

/// While it lives, the kernel ends this process with `SIGPROF` once it has used the given CPU time. CPU time, unlike
/// wall time, does not punish a program for a busy machine.
pub struct CpuLimit(());

impl CpuLimit {
    pub fn start(seconds: f64) -> io::Result<Self> {
        set_timer(seconds.max(0.001)).map(Self)
    }
}

impl Drop for CpuLimit {
    fn drop(&mut self) {
        // Clearing a timer cannot fail once setting it has worked.
        let _ = set_timer(0.0);
    }
}

fn set_timer(seconds: f64) -> io::Result<()> {
    let timer = libc::itimerval {
        it_interval: libc::timeval { tv_sec: 0, tv_usec: 0 },
        it_value: libc::timeval { tv_sec: seconds as _, tv_usec: (seconds.fract() * 1e6) as _ },
    };
    // SAFETY: the new value is a live `itimerval`, and the old one may be null.
    succeeded(unsafe { libc::setitimer(libc::ITIMER_PROF, &timer, std::ptr::null_mut()) })
}

/// The CPU time that this process has used.
pub fn cpu_seconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live, writable `timespec`, and this clock exists on every supported system.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

fn succeeded(status: libc::c_int) -> io::Result<()> {
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
