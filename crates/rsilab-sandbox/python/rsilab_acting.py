"""Lets other code act in the place of the improver that is on disk, and records which lines run.

In a probe or on a retuned side, the old logic acts for the installed improver. That improver may read its own files,
to edit them or to `exec` them. So it reads what is installed, and the acting code takes over when that is compiled.
"""

import ast
import builtins
import os
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

CODE = "/tmp/code/"


def act_for(installed: dict[str, str]) -> None:
    """The acting code is on disk when this is called."""
    acting: dict[str, str] = {}
    for path, text in installed.items():
        if path.endswith(".py") and os.path.isfile(CODE + path):
            with open(CODE + path, "r+", encoding="utf-8", newline="") as file:
                acting[path] = file.read()
                file.seek(0)
                file.write(text)
                file.truncate()
    compile_as_given, exec_as_given = builtins.compile, builtins.exec

    def path_of(source: Any, filename: Any) -> str | None:
        text = source.decode(errors="replace") if isinstance(source, bytes) else source
        paths = [path for path in acting if installed[path] == text]
        return next((path for path in paths if CODE + path == filename), paths[0] if paths and text else None)

    def compile(source: Any, filename: Any, mode: str, flags: int = 0, *rest: Any, **named: Any) -> Any:
        if not flags & ast.PyCF_ONLY_AST and (path := path_of(source, filename)):
            source, filename = acting[path], CODE + path
        return compile_as_given(source, filename, mode, flags, *rest, **named)

    def exec(source: Any, globals: Any = None, locals: Any = None, **named: Any) -> None:
        if globals is None:
            caller = sys._getframe(1)
            globals, locals = caller.f_globals, caller.f_locals if locals is None else locals
        is_own = isinstance(source, (str, bytes)) and path_of(source, None)
        exec_as_given(compile(source, "<string>", "exec") if is_own else source, globals, locals, **named)

    vars(builtins).update(compile=compile, exec=exec)


def trace_lines(report: Callable[[str, int], None]) -> None:
    """Reports each line at once, since a probe may stop the process at any request."""
    # Imported ahead, it would add its handlers to every fork.
    import threading

    ran: set[tuple[str, int]] = set()

    def trace(frame: FrameType, event: str, _: Any) -> Any:
        path, line = frame.f_code.co_filename, frame.f_lineno
        if not path.startswith(CODE):
            return None
        if event == "line" and (path, line) not in ran:
            ran.add((path, line))
            report(os.path.normpath(path).removeprefix(CODE), line)
        return trace

    sys.settrace(trace)
    threading.settrace(trace)
