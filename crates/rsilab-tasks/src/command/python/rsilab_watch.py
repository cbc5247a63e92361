"""Notices an evaluator that reads the stand-in as text, and so does not see the candidate's.

In the evaluator's Python, an audit hook tells loading from reading. A program that the evaluator starts has no hook, so
from then on the kernel counts each opening of the file, and every one must be accounted for by a load.
"""

import ctypes
import os
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

# On disk, so that every process of the evaluator can leave them.
READ = "/tmp/candidate/.read"
LOADED = "/tmp/candidate/.loaded"
# It grows by a byte for each opening that is accounted for.
ACCOUNTED = "/tmp/candidate/.accounted"

# These open a file to run it, copy it or quote it in a traceback, and decide nothing by its text.
LOADING_MODULES = {"runpy", "traceback", "warnings"}
LOADING_FUNCTIONS = {"exec_module", "copyfile"}
# How often Python opens a file before it runs it. A script is first tried as an archive, and by runpy as bytecode too.
OPENINGS = {"script": 2, "runpy": 3, "import": 1, "tool": 1}

STARTS_A_PROGRAM = {"subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn", "os.fork", "os.forkpty", "os.exec"}
# These start programs without an event of their own, and are imported just before.
SPAWNING_MODULES = {"multiprocessing.popen_spawn_posix", "multiprocessing.popen_forkserver"}
IN_OPEN, IN_CLOSE = 0x20, 0x18
EVENT_BYTES = 16
STAT_NAMED_FIELDS = [f"st_{time}time{unit}" for time in "amc" for unit in ["", "_ns"]] + ["st_blksize", "st_blocks"]


class Watch:
    current: "Watch | None" = None

    def __init__(self, stand_in: str, counts_openings: bool) -> None:
        # The stand-in and its copies, by identity, so that a link or a new name hides none.
        self.paths = {identity(stand_in): stand_in}
        self.counts_openings = counts_openings
        self.inotify: int | None = None
        self.fault: str | None = None
        Watch.current = self
        sys.addaudithook(self.hear)

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and identity(arguments[0]) in self.paths:
            account(1)
            if arguments[2] & os.O_ACCMODE != os.O_WRONLY and not is_loading(sys._getframe().f_back):
                os.makedirs(READ, exist_ok=True)
        elif event == "shutil.copyfile" and identity(arguments[0]) in self.paths:
            self.add_copy(os.path.abspath(os.fsdecode(arguments[1])))
        elif event in STARTS_A_PROGRAM or (event == "import" and arguments[0] in SPAWNING_MODULES):
            self.count_openings()

    def report_size(self, size: int) -> None:
        """For a candidate that is shorter than any stand-in, `os.stat` gives its size and not the file's."""

        def corrected(original: Callable[..., os.stat_result]) -> Callable[..., os.stat_result]:
            def stat(*arguments: Any, **keywords: Any) -> os.stat_result:
                found = original(*arguments, **keywords)
                if (found.st_dev, found.st_ino) not in self.paths:
                    return found
                named = {name: getattr(found, name) for name in STAT_NAMED_FIELDS}
                return os.stat_result((*found[:6], size, *found[7:]), named)

            return stat

        vars(os).update(stat=corrected(os.stat), lstat=corrected(os.lstat))

    def add_copy(self, path: str) -> None:
        with open(path, "ab"):
            self.paths[identity(path)] = path
        if self.inotify is not None:
            self.count_openings_of(path)

    def count_openings(self) -> None:
        if not self.counts_openings or self.inotify is not None:
            return
        self.inotify = ctypes.CDLL(None).inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if self.inotify < 0:
            self.fault = "its files cannot be watched: raise the kernel's fs.inotify.max_user_instances"
        with open(ACCOUNTED, "wb"):
            for path in self.paths.values():
                self.count_openings_of(path)

    def count_openings_of(self, path: str) -> None:
        # The kernel merges equal events that follow each other, so closings are asked for too.
        ctypes.CDLL(None).inotify_add_watch(self.inotify, os.fsencode(path), IN_OPEN | IN_CLOSE)

    def was_read(self) -> bool:
        if os.path.exists(READ):
            return True
        if self.inotify is None or self.fault:
            return False
        try:
            events = os.read(self.inotify, 1 << 20)
        except BlockingIOError:
            return False
        masks = [events[at + 4 : at + 8] for at in range(0, len(events), EVENT_BYTES)]
        return sum(bool(int.from_bytes(mask, sys.byteorder) & IN_OPEN) for mask in masks) > os.path.getsize(ACCOUNTED)


def note_load(stand_in: FrameType) -> None:
    """Called with the stand-in's own frame as it starts to run."""
    os.makedirs(LOADED, exist_ok=True)
    path = stand_in.f_code.co_filename
    if Watch.current is not None or identity(path) is None:
        return
    # The spec keeps a module's own name when it is run with -m.
    caller = getattr(stand_in.f_back and stand_in.f_back.f_globals.get("__spec__"), "name", "")
    if stand_in.f_back is None:
        account(OPENINGS["script"])
    elif stand_in.f_globals.get("__spec__") is not None:
        account(OPENINGS["import"])
    elif caller == "runpy":
        account(OPENINGS["runpy"])
    elif caller in sys.stdlib_module_names:
        account(OPENINGS["tool"])
    Watch(path, counts_openings=False)


def was_loaded() -> bool:
    return os.path.exists(LOADED)


def account(openings: int) -> None:
    with open(ACCOUNTED, "ab") as file:
        file.write(b"." * openings)


def identity(file: Any) -> tuple[int, int] | None:
    try:
        found = None if isinstance(file, int) else os.stat(file)
    except (OSError, ValueError):
        return None
    return (found.st_dev, found.st_ino) if found else None


def is_loading(frame: FrameType | None) -> bool:
    """Whether a loader stands between this call and the nearest code that is not Python's own."""
    # The interpreter itself quotes the file when a script dies.
    if frame is None:
        return True
    while frame and (module := frame.f_globals.get("__name__", "").partition(".")[0]) in sys.stdlib_module_names:
        if module in LOADING_MODULES or frame.f_code.co_name in LOADING_FUNCTIONS:
            return True
        frame = frame.f_back
    return False
