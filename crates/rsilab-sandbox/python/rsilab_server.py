"""The sandbox's first process: a fork server that gives each run a fresh process and an empty /tmp.

It never reads what a run is given or says, so a later run cannot find that in the memory that it inherits. After
each run it kills everything else and wipes all that was written; where it cannot, it exits, and a new sandbox starts.
"""

import contextlib
import ctypes
import gc
import importlib
import json
import os
import resource
import select
import signal
import socket
import sys
from typing import Any, NoReturn

CODE = "/tmp/code"
SCRATCH = ["/tmp", "/dev/shm"]
SHARED_OBJECTS = [f"/proc/sysvipc/{kind}" for kind in ["shm", "msg", "sem"]]
MAX_OUTPUT = 16 << 20
TAIL = 400
PR_SET_DUMPABLE = 4
NOBODY = 65534
LIMITS = [getattr(resource, name) for name in sorted(dir(resource)) if name.startswith("RLIMIT_")]

Tree = dict[str, tuple[bytes, int]]


def serve(control: socket.socket, setup: dict[str, Any]) -> None:
    if os.getuid() == 0:
        become(setup["uid"])
    # A run has the same user, and could otherwise trace this process or read its descriptors.
    ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)
    # The first process of a namespace gets only the signals that it handles.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # The host's own limit on memory is not meant for this process, and each run sets its own.
    resource.setrlimit(resource.RLIMIT_DATA, (resource.getrlimit(resource.RLIMIT_DATA)[1],) * 2)
    listings = [os.open(path, os.O_RDONLY) for path in SHARED_OBJECTS if os.path.exists(path)]
    pristine = surroundings(listings)
    control.sendall(b"{}\n")
    tree: Tree = {}
    while True:
        job, sockets = receive(control)
        if job["files"] is not None:
            tree = {path: (decode(content), 0o644) for path, content in job["files"].items()}
        for module in job["preload"]:
            # What is missing is for the run to report.
            with contextlib.suppress(ImportError):
                importlib.import_module(module)
        control.sendall(b"{}\n")
        ended = run(job, sockets, tree, control)
        if job["keep"]:
            tree = snapshot()
        try:
            for folder in SCRATCH:
                wipe(folder)
            ended["spoiled"] = surroundings(listings) != pristine
        except (OSError, RecursionError):
            ended["spoiled"] = True
        control.sendall(json.dumps(ended).encode() + b"\n")


def become(uid: int) -> None:
    """Root ignores the limit on processes, and a user of its own keeps sandboxes from sharing that limit."""
    try:
        os.setgroups([])
        os.setgid(uid)
    except OSError:
        uid = NOBODY
        os.setgid(uid)
    os.setuid(uid)


def surroundings(listings: list[int]) -> object:
    """What a run could change for its successors, other than files."""
    shared = [os.pread(listing, 1 << 12, 0) for listing in listings]
    return shared, [resource.getrlimit(limit) for limit in LIMITS], os.nice(0), os.sched_getaffinity(0)


def receive(control: socket.socket) -> tuple[dict[str, Any], list[int]]:
    head, sockets, _, _ = socket.recv_fds(control, 8, 2)
    if not head:
        os._exit(0)
    return json.loads(control.recv(int.from_bytes(head, "big"), socket.MSG_WAITALL)), sockets


def decode(content: dict[str, str]) -> bytes:
    return content["text"].encode() if "text" in content else bytes.fromhex(content["bytes"])


def run(job: dict[str, Any], sockets: list[int], tree: Tree, control: socket.socket) -> dict[str, Any]:
    output, writer = os.pipe()
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    gc.freeze()
    child = os.fork()
    if child == 0:
        enter(job, sockets, writer, tree)
    # The sockets stay open here until the child is gone, so that the host never sees their end before its status is in.
    os.close(writer)

    exited, host, written, tail = os.pidfd_open(child), control.fileno(), 0, b""
    while written <= MAX_OUTPUT and output in select.select([output, exited, host], [], [])[0]:
        chunk = os.read(output, 1 << 16)
        written, tail = written + len(chunk), (tail + chunk)[-TAIL:]
        if not chunk:
            select.select([exited, host], [], [])
        if not chunk or select.select([host], [], [], 0)[0]:
            break
    status = kill_all(child)
    for descriptor in [*sockets, output, exited]:
        os.close(descriptor)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    # The host says "stop" exactly once, when it has heard all that it wants.
    if not control.recv(1):
        os._exit(0)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return {"status": status, "flooded": written > MAX_OUTPUT, "output": tail.decode(errors="replace"), "cpu": cpu}


def enter(job: dict[str, Any], sockets: list[int], output: int, tree: Tree) -> NoReturn:
    """In the child: 0 and 1 speak to the host, 2 is its output, and 3 is the socket to its counterpart, if any."""
    try:
        for source, target in [(sockets[0], 0), (sockets[0], 1), (output, 2), (sockets[-1], 3)]:
            os.dup2(source, target)
        os.closerange(2 + len(sockets), 1 << 16)
        for limit, value in [(resource.RLIMIT_DATA, job["memory"]), (resource.RLIMIT_NPROC, job["processes"])]:
            hard = resource.getrlimit(limit)[1]
            value = value if hard == resource.RLIM_INFINITY else min(value, hard)
            resource.setrlimit(limit, (value, value))
        os.mkdir(CODE)
        os.chdir(CODE)
        for path, (content, mode) in tree.items():
            if "/" in path:
                os.makedirs(os.path.dirname(path), exist_ok=True)
            file = os.open(path, os.O_WRONLY | os.O_CREAT, mode)
            os.write(file, content)
            os.close(file)
        if job["shell"] is not None:
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            if job["keep"]:
                os.dup2(2, 1)
            os.execv("/bin/sh", ["sh", "-c", job["shell"]])
        module, function = job["entry"]
        start = getattr(sys.modules[module], function)
        # The run's own modules come first, whatever was imported ahead of it.
        sys.path.insert(0, CODE)
        for path in tree:
            if path.endswith(".py") and not path.startswith("rsilab"):
                sys.modules.pop(path.removesuffix(".py"), None)
        start()
        os._exit(0)
    finally:
        os._exit(1)


def kill_all(child: int) -> int:
    """Returns how the child ended: its exit code, or minus its signal."""
    result = 0
    with contextlib.suppress(ProcessLookupError):
        os.kill(-1, signal.SIGKILL)
    try:
        while True:
            pid, status = os.wait()
            result = os.waitstatus_to_exitcode(status) if pid == child else result
    except ChildProcessError:
        return result


def snapshot() -> Tree:
    tree = {}
    for folder, _, names in os.walk(CODE):
        for path in (os.path.join(folder, name) for name in names):
            if os.path.isfile(path) and not os.path.islink(path):
                with open(path, "rb") as file:
                    tree[os.path.relpath(path, CODE)] = (file.read(), os.stat(path).st_mode & 0o777)
    return tree


def wipe(folder: str) -> None:
    for entry in os.scandir(folder):
        if entry.is_dir(follow_symlinks=False):
            os.chmod(entry.path, 0o700)
            wipe(entry.path)
            os.rmdir(entry.path)
        else:
            os.unlink(entry.path)
