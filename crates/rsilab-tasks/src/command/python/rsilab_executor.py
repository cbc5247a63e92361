"""The candidate's side of the relay: runs the evaluator's commands, one at a time.

Invariant: a command leaves no process, and no file outside a compiler's cache. So one that compares an output with the
answer shows that answer to no other.
"""

import contextlib
import json
import os
import resource
import shutil
import signal
import socket
import subprocess
import threading
from typing import Any

from rsilab_relay import Packed, pack, unpack
from rsilab_run import connect

COUNTERPART = 3
SCRATCH = ["/tmp", "/dev/shm"]
CACHE = "/tmp/.cache"
CANNOT_START = 126


def serve() -> None:
    connect()
    os.chdir("/")
    counterpart = socket.socket(fileno=COUNTERPART)
    while descriptors := socket.recv_fds(counterpart, 1, 1)[1]:
        with socket.socket(fileno=descriptors[0]) as relay, contextlib.suppress(ConnectionError):
            obey(relay)
    # The host ends this process when the evaluator is done.
    signal.pause()


def obey(relay: socket.socket) -> None:
    streams = socket.recv_fds(relay, 1, 3)[1]
    with relay.makefile("rb") as lines:
        line = lines.readline()
    # The evaluator ends a command by killing its relay.
    watcher = threading.Thread(target=end_with, args=(relay,))
    watcher.start()
    try:
        if line.endswith(b"\n"):
            request = json.loads(line)
            given = {path: packed and tuple(packed) for path, packed in request["files"].items()}
            wipe()
            for path, packed in given.items():
                unpack(path, packed)
            status = run(request, streams, watcher)
            kill_the_rest()
            changed = {path: now for path, now in snapshot().items() if path not in given or given[path] != now}
            relay.sendall(json.dumps({"status": status, "files": changed}).encode() + b"\n")
    finally:
        for stream in streams:
            os.close(stream)
        relay.shutdown(socket.SHUT_RDWR)
        watcher.join()


def run(request: dict[str, Any], streams: list[int], watcher: threading.Thread) -> int:
    def limit() -> None:
        for kind, values in request["limits"]:
            resource.setrlimit(kind, values)

    try:
        process = subprocess.Popen(
            request["argv"],
            executable=request["program"],
            cwd=request["cwd"],
            env=request["variables"],
            stdin=streams[0],
            stdout=streams[1],
            stderr=streams[-1],
            preexec_fn=limit,
            start_new_session=True,
        )
    except OSError as error:
        os.write(streams[-1], f"{error}\n".encode())
        return CANNOT_START
    if not watcher.is_alive():
        process.kill()
    return process.wait()


def end_with(relay: socket.socket) -> None:
    with contextlib.suppress(ConnectionError):
        relay.recv(1)
    kill_the_rest()


def kill_the_rest() -> None:
    with contextlib.suppress(ProcessLookupError):
        os.kill(-1, signal.SIGKILL)


def wipe() -> None:
    for entry in (entry for folder in SCRATCH for entry in os.scandir(folder)):
        if not entry.is_dir(follow_symlinks=False):
            os.unlink(entry.path)
        elif entry.path != CACHE:
            shutil.rmtree(entry.path)


def snapshot() -> Packed:
    """Without links, which would lead to the evaluator's files on its side."""
    found: Packed = {}
    for folder, folders, names in (level for top in SCRATCH for level in os.walk(top)):
        folders[:] = [name for name in folders if os.path.join(folder, name) != CACHE]
        paths = (os.path.join(folder, name) for name in names)
        found[folder] = None
        found |= {path: pack(path) for path in paths if os.path.isfile(path) and not os.path.islink(path)}
    return found
