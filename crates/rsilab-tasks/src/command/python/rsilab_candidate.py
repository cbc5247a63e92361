"""The candidate's side of the bridge: loads the program afresh for each stand-in that asks, and serves its calls."""

import _thread
import contextlib
import io
import os
import signal
import socket
import sys
from types import ModuleType
from typing import Any

from rsilab_bridge import Bridge
from rsilab_run import CODE, connect, load

COUNTERPART = 3


class Candidate(Bridge):
    def __init__(self, descriptor: int, path: str) -> None:
        super().__init__(socket.socket(fileno=descriptor), guarded=False)
        self.path, self.pid = path, os.getpid()

    def perform(self, verb: str, target: Any, *operands: Any) -> Any:
        if verb != "load":
            return super().perform(verb, target, *operands)
        # What a script prints is its answer.
        printed = io.StringIO()
        with contextlib.redirect_stdout(printed) if target == "__main__" else contextlib.nullcontext():
            try:
                names = vars(load(self.path, target if target.isidentifier() else "program"))
            except SystemExit as leaving:
                if leaving.code or target != "__main__":
                    raise
                names = {}
        wanted = {name: value for name, value in names.items() if not name.startswith("__")}
        return {name: value for name, value in wanted.items() if not isinstance(value, ModuleType)}, printed.getvalue()

    def serve(self) -> None:
        with contextlib.suppress(ConnectionError):
            while True:
                self.obey(*self.receive())

    def send(self, verb: str, tag: str, value: Any) -> None:
        # A copy that the candidate forked must not answer too.
        if os.getpid() != self.pid:
            os._exit(0)
        super().send(verb, tag, value)


def serve() -> None:
    given = connect()[0]
    path, counterpart = CODE + given["path"], socket.socket(fileno=COUNTERPART)
    # Under its own tool, a candidate finds modules and data in its evaluator's folder.
    os.makedirs(CODE + given["folder"], exist_ok=True)
    os.chdir(CODE + given["folder"])
    sys.path[:0] = [os.getcwd(), os.path.dirname(path)]

    def accept() -> Candidate:
        return Candidate(socket.recv_fds(counterpart, 1, 1)[1][0], path)

    def serve_the_rest() -> None:
        with contextlib.suppress(IndexError):
            while True:
                _thread.start_new_thread(accept().serve, ())

    # The first has the main thread, which code that sets an alarm needs.
    first = accept()
    _thread.start_new_thread(serve_the_rest, ())
    first.serve()
    # The host ends this process when the evaluator is done.
    while True:
        signal.pause()


def serve_commands() -> None:
    # It is among the job's files, so that other sandboxes do not pay for its imports.
    import rsilab_executor

    rsilab_executor.serve()
