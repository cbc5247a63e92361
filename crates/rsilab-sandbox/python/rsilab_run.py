"""What a forked process does with Python code: compile it, load it, or call its entry point."""

import importlib.util
import json
import os
import py_compile
import random
import re
import sys
import threading
from collections.abc import Callable
from types import FrameType, ModuleType
from typing import Any

import rsilab

CODE = "/tmp/code/"
# A run imports few of a large repository's files, so compiling them all would not pay.
MAX_COMPILED_FILES = 256


def connect() -> tuple[dict[str, Any], rsilab._Channel]:
    """Moves the host's socket out of `print`'s way, reads what the run is given, and seeds the usual generators."""
    channel = rsilab._Channel(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    given: dict[str, Any] = json.loads(channel.lines.read())
    random.seed(given.get("seed", 0))
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed(given.get("seed", 0) % 2**32)
    return given, channel


def respond(channel: rsilab._Channel, work: Callable[[], Any]) -> None:
    """Only the process that began the work answers for it, whatever that has forked."""
    pid = os.getpid()
    try:
        answer = work()
        if os.getpid() == pid:
            channel.send({"answer": answer})
    except BaseException as error:
        if os.getpid() == pid:
            channel.send({"error": describe(error)})


def describe(error: BaseException, folder: str = CODE) -> str:
    """The last place in the given folder, and the cause."""
    place, trace = "", error.__traceback__
    while trace:
        if trace.tb_frame.f_code.co_filename.startswith(folder):
            place = f"{trace.tb_frame.f_code.co_filename.removeprefix(folder)}:{trace.tb_lineno}: "
        trace = trace.tb_next
    return without_addresses(f"{place}{type(error).__name__}: {error}")


def without_addresses(words: str) -> str:
    """They differ from run to run."""
    return re.sub(r"0x[0-9a-f]{6,}", "0x…", words[:2000])


def load(path: str, name: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError(f"{path} is not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def entry_point(given: dict[str, Any]) -> Callable[[rsilab.Context], Any]:
    path, name = given["entry"]
    # As Python does for a script, so that a repository in a folder finds its own packages.
    sys.path.insert(0, os.path.dirname(CODE + path))
    function = getattr(load(CODE + path, os.path.basename(path).removesuffix(".py")), name, None)
    if not callable(function):
        raise AttributeError(f"{path} has no entry point: add `def {name}(ctx):`")
    return function  # type: ignore[no-any-return]


def build() -> None:
    """Compiles once what would otherwise be compiled in every run. A faulty file is left for the run to report."""
    paths = [os.path.join(folder, name) for folder, _, names in os.walk(CODE) for name in names if name.endswith(".py")]
    if len(paths) <= MAX_COMPILED_FILES:
        for path in paths:
            py_compile.compile(path, invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH, quiet=2)


def parse() -> None:
    def work() -> None:
        for folder, _, names in os.walk("."):
            for path in sorted(os.path.join(folder, name)[2:] for name in names if name.endswith(".py")):
                with open(path, "rb") as file:
                    compile(file.read(), path, "exec")

    respond(connect()[1], work)


def check() -> None:
    given, channel = connect()
    respond(channel, lambda: entry_point(given) is not None)


def solve() -> None:
    given, channel = connect()
    respond(channel, lambda: entry_point(given)(rsilab.ProgramContext(given, channel)))


def improve() -> None:
    given, channel = connect()
    ctx = rsilab.ImproverContext(given, channel)
    ran: set[tuple[str, int]] = set()

    def trace(frame: FrameType, event: str, _: Any) -> Any:
        """Reports each line at once, since a probe may stop the process at any request."""
        path, line = frame.f_code.co_filename, frame.f_lineno
        if not path.startswith(CODE):
            return None
        if event == "line" and (path, line) not in ran:
            ran.add((path, line))
            channel.send({"ran": {os.path.normpath(path).removeprefix(CODE): [line]}})
        return trace

    def attempt() -> Any:
        if given["coverage"]:
            sys.settrace(trace)
            threading.settrace(trace)
        try:
            return entry_point(given)(ctx)
        finally:
            sys.settrace(None)

    respond(channel, attempt)
