"""Notices an evaluator that reads the stand-in as text, and so does not see the candidate's."""

import os
import sys
from types import FrameType
from typing import Any

from rsilab_run import CODE

# These open a file to run it, copy it or quote it in a traceback, and decide nothing by its text.
LOADERS = {"importlib", "runpy", "py_compile", "shutil", "traceback", "warnings"}
# On disk, so that a forked copy of the evaluator can leave it too.
MARK = "/tmp/candidate/.read"


def watch(stand_in: str) -> None:
    watched = {stand_in}

    def is_watched(file: Any) -> bool:
        return not isinstance(file, int) and os.path.abspath(os.fsdecode(file)) in watched

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and is_watched(arguments[0]):
            if arguments[2] & os.O_ACCMODE != os.O_WRONLY and not is_loading(sys._getframe(1)):
                os.makedirs(MARK, exist_ok=True)
        elif event == "shutil.copyfile" and is_watched(arguments[0]):
            watched.add(os.path.abspath(os.fsdecode(arguments[1])))

    sys.addaudithook(hook)


def is_loading(frame: FrameType | None) -> bool:
    """Whether a loader stands between this call and the evaluator's own code."""
    while frame and not frame.f_code.co_filename.startswith(CODE):
        if frame.f_globals.get("__name__", "").partition(".")[0] in LOADERS:
            return True
        frame = frame.f_back
    return False


def was_read() -> bool:
    return os.path.exists(MARK)
