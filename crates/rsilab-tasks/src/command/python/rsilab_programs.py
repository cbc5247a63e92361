"""Keeps apart a candidate that is not one Python file. The evaluator has its text, and may read it freely.

Invariant: every program that the evaluator starts runs in the candidate's sandbox. Any other way to run code that may
be the candidate's stops the study.
"""

import errno
import inspect
import json
import os
import resource
import shutil
import subprocess
import sys
import threading
import time
from types import FrameType
from typing import Any, NoReturn

from rsilab_bridge import ADDRESS
from rsilab_handover import SCRATCH, Handover, NeedsTogether, files_in
from rsilab_relay import MADE
from rsilab_run import CODE
from rsilab_watch import SPAWNING_MODULES

# On disk, so that every process of the evaluator can leave it.
REFUSAL = "/tmp/candidate/.refusal"
RELAY = [sys.executable, "-IS", CODE + ".rsilab/rsilab_relay.py"]
MEASURES = "measures a program's process"
# For a process that has closed its output to end. It is less than a relay takes to start.
ENDING_SECONDS = 0.01


def install(handover: Handover) -> None:
    start = subprocess.Popen.__init__
    signature = inspect.signature(start)
    usage = resource.getrusage
    own_files = set(files_in(CODE))
    starting = threading.Lock()
    # The last relay, until the evaluator signals it.
    latest: set[int] = set()

    def relayed(process: "subprocess.Popen[Any]", *arguments: Any, **keywords: Any) -> None:
        call = signature.bind(process, *arguments, **keywords)
        asked = call.arguments["args"]
        try:
            order = order_for(handover, call.arguments)
        except NeedsTogether as refusal:
            refuse(str(refusal))
        call.arguments.update(args=[*RELAY, json.dumps(order)], shell=False, executable=None)
        with starting:
            # Commands take turns, so one would be timed while it waits, and two that talk would wait for ever.
            if any(map(is_running, list(latest))):
                refuse("runs several programs at once")
            start(*call.args, **call.kwargs)
            latest.clear()
            latest.add(process.pid)
        process.args = asked

    def system(command: str) -> int:
        status = subprocess.call(command, shell=True)
        return status << 8 if status >= 0 else -status

    def getrusage(who: int) -> Any:
        return refuse(MEASURES) if who == resource.RUSAGE_CHILDREN else usage(who)

    def is_foreign(path: Any) -> bool:
        return isinstance(path, str) and (full := os.path.abspath(path)).startswith(SCRATCH) and full not in own_files

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec":
            name = arguments[0].co_filename
            if is_made_up(sys._getframe(1)) if name.startswith("<") else is_foreign(name):
                refuse("runs code in its own process that may be the candidate's")
        elif event in ["os.kill", "os.killpg"] and arguments[1]:
            latest.discard(abs(arguments[0]))
        elif event in ["os.exec", "os.posix_spawn", "os.spawn"] and list(arguments[1][: len(RELAY)]) != RELAY:
            refuse("starts a program without `subprocess`")
        elif event == "import" and arguments[0] in SPAWNING_MODULES:
            refuse("starts another Python")
        elif event == "import" and arguments[0] == "psutil" and sys._getframe(1).f_code.co_filename in own_files:
            refuse(MEASURES)
        elif event == "import" and is_foreign(arguments[1]):
            refuse("loads a library that may be the candidate's")
        elif event == "ctypes.dlopen" and "/" in str(arguments[0]) and is_foreign(str(arguments[0])):
            refuse("loads a library that may be the candidate's")
        elif event == "pickle.find_class" and os.path.exists(MADE):
            refuse("unpickles what may be the candidate's")

    type.__setattr__(subprocess.Popen, "__init__", relayed)
    vars(os).update(system=system, wait4=lambda *_: refuse(MEASURES))
    vars(resource).update(getrusage=getrusage)
    sys.addaudithook(hear)


def is_running(pid: int) -> bool:
    def has_ended() -> bool:
        try:
            return os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None
        except ChildProcessError:
            return True

    if has_ended():
        return False
    time.sleep(ENDING_SECONDS)
    return not has_ended()


def order_for(handover: Handover, popen: dict[str, Any]) -> dict[str, Any]:
    """`popen` holds the arguments of `subprocess.Popen`."""
    if popen.get("pass_fds"):
        raise NeedsTogether("passes a program its open files")
    asked = popen["args"]
    argv = list(map(os.fsdecode, [asked] if isinstance(asked, str | bytes | os.PathLike) else asked))
    argv = ["/bin/sh", "-c", *argv] if popen.get("shell") else argv
    program = os.fsdecode(popen.get("executable") or argv[0])
    cwd = os.path.realpath(popen.get("cwd") or ".")
    search_path = os.pathsep.join(os.get_exec_path(popen.get("env")))
    if not (os.path.exists(os.path.join(cwd, program)) if "/" in program else shutil.which(program, path=search_path)):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), program)
    order = handover.order([program, *argv[1:]], cwd, has_input=popen.get("stdin") not in [None, subprocess.DEVNULL])
    return {"address": ADDRESS, "program": program, "argv": argv, **order}


def is_made_up(frame: FrameType | None) -> bool:
    """Whether text that this frame runs could come from anywhere. Python and its libraries make code as they load."""
    if frame is None or frame.f_globals.get("__name__", "").partition(".")[0] in sys.stdlib_module_names:
        return False
    while frame and not frame.f_code.co_filename.startswith(CODE):
        if frame.f_code.co_name == "<module>":
            return False
        frame = frame.f_back
    return True


def refuse(reason: str) -> NoReturn:
    """The file outlasts an evaluator that catches every error."""
    with open(REFUSAL, "w") as file:
        file.write(reason)
    raise NeedsTogether(reason)


def refusal() -> str | None:
    if not os.path.exists(REFUSAL):
        return None
    with open(REFUSAL) as file:
        return file.read()
