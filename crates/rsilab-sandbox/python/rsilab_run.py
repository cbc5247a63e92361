"""What a forked process does with Python code: compile it, load it, or call its entry point."""

import ast
import importlib.util
import json
import os
import random
import re
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import rsilab
import rsilab_acting

CODE = rsilab_acting.CODE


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


def parse() -> None:
    given, channel = connect()

    def work() -> None:
        found = (os.path.join(folder, name)[2:] for folder, _, names in os.walk(".") for name in names)
        for path in given.get("files") or sorted(path for path in found if path.endswith(".py")):
            with open(path, "rb") as file:
                source = file.read()
            compile(source, path, "exec")
            if "files" in given:
                require_imports(path, ast.parse(source))

    respond(channel, work)


def require_imports(path: str, script: ast.Module) -> None:
    """Only those before its first other statement, which may change where modules are found."""
    sys.path.insert(0, os.path.abspath(os.path.dirname(path)))
    for statement in script.body[ast.get_docstring(script) is not None :]:
        if isinstance(statement, ast.Import):
            names = [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom):
            names = [statement.module or ""] if statement.level == 0 else []
        else:
            return
        for package in (name.partition(".")[0] for name in names):
            if package not in sys.modules and importlib.util.find_spec(package) is None:
                raise ModuleNotFoundError(
                    f"No module named {package!r}, which {path} imports. Name an environment that has it, "
                    "with --python, or add it to the code's image"
                )


def check() -> None:
    given, channel = connect()
    respond(channel, lambda: entry_point(given) is not None)


def solve() -> None:
    given, channel = connect()
    respond(channel, lambda: entry_point(given)(rsilab.ProgramContext(given, channel)))


def improve() -> None:
    given, channel = connect()
    ctx = rsilab.ImproverContext(given, channel)
    respond(channel, lambda: act(given, channel, lambda: entry_point(given)(ctx)))


def improve_repeatedly() -> None:
    """For an improver that is known to keep no state, and so is loaded once for all its attempts."""
    given, channel = connect()
    function = entry_point(given)

    def attempt() -> Any:
        return function(rsilab.ImproverContext(given, channel))

    while True:
        respond(channel, attempt)
        given = json.loads(channel.lines.read())


def script() -> None:
    """An improver with its own loop, as `python FILE` would run it."""
    given, channel = connect()

    def run() -> None:
        import runpy

        sys.argv = given["argv"]
        sys.path.insert(0, os.path.dirname(CODE + sys.argv[0]))
        try:
            runpy.run_path(CODE + sys.argv[0], run_name="__main__")
        except SystemExit as end:
            if end.code:
                raise

    respond(channel, lambda: act(given, channel, run))


def act(given: dict[str, Any], channel: rsilab._Channel, work: Callable[[], Any]) -> Any:
    if given["coverage"] or given["stands_in"]:
        rsilab_acting.act_for(given["improver"])
    if given["coverage"]:
        rsilab_acting.trace_lines(lambda path, line: channel.send({"ran": {path: [line]}}))
    try:
        return work()
    finally:
        sys.settrace(None)
