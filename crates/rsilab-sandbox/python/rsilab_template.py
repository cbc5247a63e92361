"""The first process of a template: it imports packages once, and forks a sandbox of its own for each request.

No run ever happens in a template. A copy sees the same read-only files, and has its own processes, network and places
to write. Whatever goes wrong here ends the process, and the host then asks bubblewrap for a whole sandbox.
"""

import contextlib
import ctypes
import fcntl
import gc
import os
import signal
import socket
import struct
import sys
from types import CodeType, ModuleType
from typing import Any

import rsilab_preload
import rsilab_server

NEW_MOUNTS, NEW_HOST_NAME, NEW_IPC = 1 << 17, 1 << 26, 1 << 27
NEW_USERS, NEW_PROCESSES, NEW_NETWORK = 1 << 28, 1 << 29, 1 << 30
MS_RDONLY, MS_NOSUID, MS_NODEV, MS_NOEXEC, MS_REMOUNT, MS_BIND = 1, 2, 4, 8, 32, 4096
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
PR_CAPBSET_DROP = 24
CAPABILITY_VERSION = 0x20080522

libc = ctypes.CDLL(None, use_errno=True)


def serve(control: socket.socket, setup: dict[str, Any]) -> None:
    # Imports are slow, so first see that this machine allows a copy.
    if os.fork() == 0:
        if start_copy(setup) and os.wait()[1] != 0:
            os._exit(1)
        os._exit(0)
    if os.wait()[1] != 0:
        os._exit(1)

    rsilab_preload.preload(setup["preload"])
    gc.freeze()
    compiled: dict[str, CodeType] = {}
    while request := rsilab_server.receive(control):
        library, sockets = request
        compiled.update((name, compile(text, name, "exec")) for name, text in library if text is not None)
        if os.fork() == 0:
            os.dup2(sockets[0], control.fileno())
            os.close(sockets[0])
            supervise(control, setup, {name: compiled[name] for name, _ in library})
        os.close(sockets[0])
        reap(os.WNOHANG)
    reap(0)
    os._exit(0)


def reap(options: int) -> None:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, options)[0]:
            pass


def supervise(control: socket.socket, setup: dict[str, Any], library: dict[str, CodeType]) -> None:
    """Does for a copy what bubblewrap's outer process does: it stays out of sight, and ends it with its host."""
    errors, hosts_end = socket.socketpair()
    with errors, hosts_end:
        socket.send_fds(control, [b"."], [hosts_end.fileno()])
        os.dup2(errors.fileno(), 2)
    first = start_copy(setup)
    if first == 0:
        for name, code in library.items():
            module = sys.modules[name] = ModuleType(name)
            exec(code, vars(module))
        rsilab_server.serve(control, setup)
    control.close()
    with contextlib.suppress(OSError):
        os.read(2, 1)
    os.kill(first, signal.SIGKILL)
    os.wait()
    os._exit(0)


def start_copy(setup: dict[str, Any]) -> int:
    """Returns as `fork` does. The child is the copy's first process, and has no privilege left."""
    uid, gid = os.getuid(), os.getgid()
    check(libc.unshare(NEW_USERS | NEW_PROCESSES | NEW_NETWORK | NEW_MOUNTS | NEW_IPC | NEW_HOST_NAME))
    write("/proc/self/setgroups", "deny")
    write("/proc/self/uid_map", f"{uid} {uid} 1")
    write("/proc/self/gid_map", f"{gid} {gid} 1")
    if first := os.fork():
        return first

    # A signal to its own group would otherwise reach every copy.
    os.setsid()
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sh22x", b"lo", IFF_UP))
    for folder, size in setup["scratch"]:
        mount("tmpfs", folder, MS_NOSUID | MS_NODEV, f"mode=1777,size={size}")
    mount("devpts", "/dev/pts", MS_NOSUID | MS_NOEXEC, "newinstance,ptmxmode=0666,mode=620")
    mount("proc", "/proc", MS_NOSUID | MS_NODEV | MS_NOEXEC)
    write("/proc/sys/user/max_user_namespaces", "0")
    mount("proc", "/proc", MS_NOSUID | MS_NODEV | MS_NOEXEC | MS_REMOUNT | MS_BIND | MS_RDONLY)

    with open("/proc/sys/kernel/cap_last_cap") as last:
        for capability in range(int(last.read()) + 1):
            check(libc.prctl(PR_CAPBSET_DROP, capability, 0, 0, 0))
    check(libc.capset(struct.pack("Ii", CAPABILITY_VERSION, 0), bytes(24)))
    return 0


def mount(kind: str, folder: str, flags: int, options: str = "") -> None:
    check(libc.mount(kind.encode(), folder.encode(), kind.encode(), ctypes.c_ulong(flags), options.encode()))


def write(path: str, text: str) -> None:
    with open(path, "w") as file:
        file.write(text)


def check(status: int) -> None:
    if status != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
