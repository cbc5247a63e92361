//! Process set-up: the limits that a worker puts on itself, and the handing over of sockets.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::io::{FdFlags, fcntl_setfd};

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

/// While it lives, the kernel ends this process with `SIGPROF` once this thread has used the given CPU time. CPU
/// time, unlike wall time, does not punish a program for a busy machine.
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
    let setting = libc::itimerspec {
        it_interval: libc::timespec { tv_sec: 0, tv_nsec: 0 },
        it_value: libc::timespec { tv_sec: seconds as _, tv_nsec: (seconds.fract() * 1e9) as _ },
    };
    // SAFETY: the timer is never deleted, the new value is a live `itimerspec`, and the old one may be null.
    succeeded(unsafe { libc::timer_settime(thread_timer()?, 0, &setting, std::ptr::null_mut()) })
}

/// The thread's own clock leaves out the monitor, which works for as long as a run waits.
fn thread_timer() -> io::Result<libc::timer_t> {
    thread_local!(static TIMER: Cell<Option<libc::timer_t>> = const { Cell::new(None) });
    if let Some(timer) = TIMER.get() {
        return Ok(timer);
    }
    // SAFETY: it is a plain C structure, for which all zeros is a valid value.
    let mut event: libc::sigevent = unsafe { std::mem::zeroed() };
    event.sigev_notify = libc::SIGEV_SIGNAL;
    event.sigev_signo = libc::SIGPROF;
    let mut timer = std::ptr::null_mut();
    // SAFETY: both pointers are to live, writable values of the types that the call takes.
    succeeded(unsafe { libc::timer_create(libc::CLOCK_THREAD_CPUTIME_ID, &mut event, &mut timer) })?;
    TIMER.set(Some(timer));
    Ok(timer)
}

/// The CPU time that this thread has used.
pub fn cpu_seconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live, writable `timespec`, and this clock exists on every supported system.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

/// Leaves a descriptor open in the command's process, and in no other child. Returns its number there.
pub fn pass_descriptor(command: &mut Command, descriptor: OwnedFd) -> RawFd {
    let number = descriptor.as_raw_fd();
    // SAFETY: between fork and exec the closure makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(move || Ok(fcntl_setfd(&descriptor, FdFlags::empty())?)) };
    number
}

/// Sends a few bytes and up to two descriptors, which is how a sandboxed process gets sockets of its own.
pub fn send_with_descriptors(socket: &UnixStream, bytes: &[u8], descriptors: &[RawFd]) -> io::Result<()> {
    #[repr(C)]
    struct Rights {
        header: libc::cmsghdr,
        descriptors: [RawFd; 2],
    }
    // SAFETY: both are plain C structures, for which all zeros is a valid value.
    let (mut message, mut rights): (libc::msghdr, Rights) = unsafe { std::mem::zeroed() };
    let mut data = libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
    (message.msg_iov, message.msg_iovlen) = (&mut data, 1);
    if !descriptors.is_empty() {
        rights
            .descriptors
            .get_mut(..descriptors.len())
            .ok_or(io::ErrorKind::InvalidInput)?
            .copy_from_slice(descriptors);
        rights.header.cmsg_len = (size_of::<libc::cmsghdr>() + size_of_val(descriptors)) as _;
        (rights.header.cmsg_level, rights.header.cmsg_type) = (libc::SOL_SOCKET, libc::SCM_RIGHTS);
        (message.msg_control, message.msg_controllen) = ((&raw mut rights).cast(), size_of::<Rights>() as _);
    }
    // SAFETY: `message` points only at `data`, `bytes` and `rights`, which outlive the call and are only read by it.
    let sent = unsafe { libc::sendmsg(socket.as_raw_fd(), &message, 0) };
    succeeded(libc::c_int::from(sent != bytes.len() as isize))
}

fn succeeded(status: libc::c_int) -> io::Result<()> {
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
