"""The sandbox's first process: a fork server that gives each run a fresh process and an empty /tmp.

It never reads what a run is given or says, so a later run cannot find that in the memory that it inherits. After
each run it kills everything else and wipes all that was written; where it cannot, it exits, and a new sandbox starts.
"""

import binascii
import contextlib
import ctypes
import gc
import json
import os
import resource
import select
import signal
import socket
import sys
from typing import Any, NoReturn

import rsilab_bytecode
import rsilab_preload

CODE = "/tmp/code"
SCRATCH = ["/tmp", "/dev/shm"]
SHARED_OBJECTS = [f"/proc/sysvipc/{kind}" for kind in ["shm", "msg", "sem"]]
MAX_OUTPUT = 16 << 20
# Of longer output, this much is kept from each end.
KEPT_OUTPUT = 1000
# Compiling ahead costs a fork, which most candidates do not run often enough to repay.
RUNS_BEFORE_COMPILING = 2
PR_SET_DUMPABLE = 4
NOBODY = 65534
LIMITS = [getattr(resource, name) for name in sorted(dir(resource)) if name.startswith("RLIMIT_")]

Tree = dict[str, tuple[bytes, int]]


class Output:
    """Both ends of what a run prints."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.head = self.tail = b""
        self.written = 0

    def read(self) -> bool:
        """False at its end."""
        chunk = os.read(self.descriptor, 1 << 16)
        room = KEPT_OUTPUT - len(self.head)
        self.head += chunk[:room]
        self.tail = (self.tail + chunk[room:])[-KEPT_OUTPUT:]
        self.written += len(chunk)
        return bool(chunk)

    def text(self) -> str:
        gap = b"\n[...]\n" if self.written > 2 * KEPT_OUTPUT else b""
        return (self.head + gap + self.tail).decode(errors="replace")


class Children:
    """A run's first process, and every other that it leaves to this one."""

    def __init__(self, first: int) -> None:
        self.first = first
        self.status: int | None = None
        self.peak_bytes = 0

    def reap(self, options: int) -> None:
        with contextlib.suppress(ChildProcessError):
            while (ended := os.wait4(-1, options))[0]:
                pid, status, usage = ended
                self.peak_bytes = max(self.peak_bytes, usage.ru_maxrss << 10)
                if pid == self.first:
                    self.status = os.waitstatus_to_exitcode(status)

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(-1, signal.SIGKILL)
        self.reap(0)


def serve(control: socket.socket, setup: dict[str, Any]) -> None:
    if os.getuid() == 0:
        become(setup["uid"])
    # A run has the same user, and could otherwise trace this process or read its descriptors.
    ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)
    # The first process of a namespace gets only the signals that it handles.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # The host's own limit on memory is not meant for this process, and each run sets its own.
    resource.setrlimit(resource.RLIMIT_DATA, (resource.getrlimit(resource.RLIMIT_DATA)[1],) * 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    listings = [os.open(path, os.O_RDONLY) for path in SHARED_OBJECTS if os.path.exists(path)]
    pristine = surroundings(listings)
    exits = watch_exits()
    # The host accepts on it, though it listens on the sandbox's own loopback.
    with socket.create_server(("127.0.0.1", setup["port"]), backlog=4096) as listener:
        socket.send_fds(control, [b"."], [listener.fileno()])
    sources: Tree = {}
    # The sources, or what their build made of them.
    tree: Tree = {}
    runs_of_tree = 0
    rsilab_bytecode.install()
    while order := receive(control):
        job, sockets = order
        if job["changed"] is not None:
            apply_changes(sources, job["changed"])
            tree, runs_of_tree = sources, 0
            rsilab_bytecode.compiled.clear()
        if runs_of_tree == RUNS_BEFORE_COMPILING and job["entry"]:
            rsilab_bytecode.compile_all(python_files(tree))
        runs_of_tree += 1
        rsilab_preload.preload(job["preload"])
        control.sendall(f"{children_cpu()}\n".encode())
        ended = run(job, sockets, tree, control, exits)
        if job["keep"]:
            tree = snapshot()
        try:
            for folder in SCRATCH:
                wipe(folder)
            ended["is_dirty"] = surroundings(listings) != pristine
        except (OSError, RecursionError):
            ended["is_dirty"] = True
        control.sendall(json.dumps(ended).encode() + b"\n")
    os._exit(0)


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


def receive(control: socket.socket) -> tuple[Any, list[int]] | None:
    """A message and its descriptors, until the host hangs up."""
    head, sockets, _, _ = socket.recv_fds(control, 8, 2)
    if not head:
        return None
    size, data = int.from_bytes(head, "big"), b""
    # Being suspended cuts a read short.
    while len(data) < size:
        data += control.recv(size - len(data), socket.MSG_WAITALL) or os._exit(0)
    return json.loads(data), sockets


def apply_changes(tree: Tree, changed: dict[str, Any]) -> None:
    for path, file in changed.items():
        if file is None:
            del tree[path]
        elif isinstance(file, str):
            tree[path] = (file.encode(), 0o644)
        else:
            content = file["text"].encode() if "text" in file else binascii.a2b_base64(file["base64"])
            tree[path] = (content, 0o755 if file["executable"] else 0o644)


def python_files(tree: Tree) -> dict[str, bytes]:
    return {f"{CODE}/{path}": file[0] for path, file in tree.items() if path.endswith(".py") and path[0] != "."}


def watch_exits() -> int:
    """A descriptor that can be read after a child has ended. Many builds of Python lack `os.pidfd_open`."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    return reader


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(job: dict[str, Any], sockets: list[int], tree: Tree, control: socket.socket, exits: int) -> dict[str, Any]:
    reader, writer = os.pipe()
    cpu_before = children_cpu()
    gc.freeze()
    child = os.fork()
    if child == 0:
        enter(job, sockets, writer, tree)
    os.close(writer)

    output, children = Output(reader), Children(child)
    watched = [reader, exits, control.fileno()]
    while output.written <= MAX_OUTPUT and control.fileno() not in (ready := select.select(watched, [], [])[0]):
        if reader in ready and not output.read():
            watched.remove(reader)
        if exits in ready:
            os.read(exits, 1 << 16)
            children.reap(os.WNOHANG)
        if children.status is not None and sockets:
            # A counterpart would wait for ever on what the dead process left running.
            if len(sockets) > 1:
                break
            # Otherwise that stays until the host has measured it. The host sees the end only once the status is in.
            with socket.socket(fileno=sockets.pop()) as host:
                host.shutdown(socket.SHUT_RDWR)
    exited = children.status is not None
    children.kill()
    while select.select([reader], [], [], 0)[0] and output.read():
        pass
    for descriptor in [*sockets, reader]:
        os.close(descriptor)
    # The host says "stop" exactly once, when it has heard all that it wants.
    if not control.recv(1):
        os._exit(0)
    return {
        "status": children.status,
        "exited": exited,
        "flooded": output.written > MAX_OUTPUT,
        "output": output.text(),
        "cpu": children_cpu() - cpu_before,
        "peak_bytes": children.peak_bytes,
    }


def enter(job: dict[str, Any], sockets: list[int], output: int, tree: Tree) -> NoReturn:
    """In the child: 0 and 1 speak to the host, 2 is its output, and 3 is the socket to its counterpart, if any."""
    try:
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for source, target in [(sockets[0], 0), (sockets[0], 1), (output, 2), (sockets[-1], 3)]:
            os.dup2(source, target)
        os.closerange(2 + len(sockets), 1 << 16)
        for limit, value in [(resource.RLIMIT_DATA, job["reservable"]), (resource.RLIMIT_NPROC, job["threads"])]:
            hard = resource.getrlimit(limit)[1]
            value = value if hard == resource.RLIM_INFINITY else min(value, hard)
            resource.setrlimit(limit, (value, value))
        os.environ.update(job["variables"])
        os.mkdir(CODE)
        os.chdir(CODE)
        write_tree(tree)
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


def write_tree(tree: Tree) -> None:
    for folder in {path.rpartition("/")[0] for path in tree} - {""}:
        os.makedirs(folder, exist_ok=True)
    for path, (content, mode) in tree.items():
        file = os.open(path, os.O_WRONLY | os.O_CREAT, mode)
        os.write(file, content)
        os.close(file)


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
