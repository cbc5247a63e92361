"""What the drivers share: the text that a package edits, its score, the commits, and the end of the budget.

Invariant: nothing here proposes or picks a parent. The search is the package's own.
"""

import contextlib
import fcntl
import importlib.util
import json
import logging
import os
import re
import signal
import statistics
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

import rsilab
from rsilab import Evaluation, Files, Result

Json = dict[str, Any]

START, END = "EVOLVE-BLOCK-START", "EVOLVE-BLOCK-END"
OUTSIDE = f"The text outside the {START} and {END} lines, and those lines, must stay as they are."
UNLIMITED = 10**9
MAX_DETAIL_CHARS = 2000
SHOWN_CASES = 5
# The packages evaluate in other processes, which find the driver and its best score through these variables.
DRIVER, BEST = "RIVAL_PROCESS", "RIVAL_BEST_FILE"


def begin(module: str, package: str) -> "Task":
    if importlib.util.find_spec(module) is None:
        sys.exit(f"{package} is missing: run `pip install {package}`, and name that environment with --python")
    task = Task()
    if not task.models:
        sys.exit(f"{package} needs a language model: name one with --model")
    descriptor, os.environ[BEST] = tempfile.mkstemp()
    os.close(descriptor)
    os.environ[DRIVER] = str(os.getpid())
    signal.signal(signal.SIGUSR1, lambda *_: os._exit(0))
    # The packages print every child, which would pass the limit on output in a long run.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    task.ctx.commit(program=task.program)
    return task


def stop() -> NoReturn:
    """Ends the driver, from any thread or process. The packages would catch an exception, and try again."""
    os.kill(int(os.environ[DRIVER]), signal.SIGUSR1)
    os._exit(0)


@contextlib.contextmanager
def turn() -> Iterator[Path]:
    """One evaluation and its commit at a time. The file holds the best score so far."""
    with open(os.environ[BEST]) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield Path(lock.name)


class Warnings(logging.Handler):
    """The packages log a failed call and try again, even after HTTP 402. Other causes would never be seen."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.places: set[tuple[str, int]] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message, place = record.getMessage(), (record.pathname, record.lineno)
        if "Error code: 402" in message:
            with turn():
                stop()
        if place not in self.places:
            self.places.add(place)
            with contextlib.suppress(rsilab.Refused):
                rsilab.connect().log(message)


def parts(text: str) -> list[str]:
    """Fixed and editable text in turn, with fixed text at both ends. This is the runner's rule."""

    def marks(line: str, marker: str) -> bool:
        before, found, _ = line.partition(marker)
        return bool(found) and not any(quote in before for quote in "\"'`")

    found = [""]
    for line in re.findall(r"[^\n]*\n|[^\n]+", text):
        if len(found) % 2 == 0 and marks(line, "EVOLVE-BLOCK-"):
            found.append("")
        found[-1] += line
        if len(found) % 2 == 1 and marks(line, START):
            found.append("")
    return ["", text, ""] if len(found) == 1 else found + [""] * (1 - len(found) % 2)


def has_blocks(text: str) -> bool:
    return bool(parts(text)[0])


def evolved_paths(program: Files, named: list[str] | None) -> list[str]:
    if named is not None and not (isinstance(named, list) and named and all(path in program for path in named)):
        sys.exit(f"`settings.evolved_files` must be a list out of the program's text files: {', '.join(program)}")
    if not program:
        sys.exit("the program has no text file to edit")
    marked = [path for path, text in program.items() if has_blocks(text)]
    prompts = [path for path in program if "prompt" in Path(path).name.lower() and path not in marked]
    return named or (marked + prompts if marked else list(program))


@dataclass
class Document:
    """Some files as the one text that a package edits."""

    files: Files
    comment: str = "# {}"
    needs_blocks: bool = False

    def text(self) -> str:
        has_several = len(self.files) > 1
        if not has_several and not self.needs_blocks:
            return "".join(self.files.values())
        start, end = (self.comment.format(marker) + "\n" for marker in [START, END])
        shown = []
        for path, text in self.files.items():
            first, *_, last = parts(text)
            heading = self.comment.format(f"File: {path}") + "\n" if has_several else ""
            body = text.removesuffix("\n") + "\n"
            shown.append(heading + ("" if first else start) + body + ("" if last else end))
        return "\n".join(shown)

    def read(self, edited: str) -> Files | None:
        """None if fixed text has changed. White space there is put back, since the packages trim it themselves."""
        old, new = parts(self.text()), parts(edited)
        if [fixed.split() for fixed in old[::2]] != [fixed.split() for fixed in new[::2]]:
            return None
        blocks = iter(new[1::2])
        files = {}
        for path, text in self.files.items():
            pieces = parts(text)
            pieces[1::2] = [next(blocks) for _ in pieces[1::2]]
            files[path] = "".join(pieces).removesuffix("\n") + ("\n" if text.endswith("\n") else "")
        return files


@dataclass
class Outcome:
    """An evaluation in the terms of the packages' own evaluators."""

    score: float
    # Set only if no case gave a score.
    error: str | None = None
    metrics: Json = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)

    def words(self) -> str:
        texts = self.texts | ({"error": self.error} if self.error else {})
        return "\n".join(text if name == "text" else f"{name}: {text}" for name, text in texts.items())


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def is_imported(feedback: Any) -> bool:
    """Whether it has the form that the runner gives to what OpenEvolve's and ShinkaEvolve's evaluators say."""
    if not isinstance(feedback, dict) or not feedback.keys() <= {"metrics", "artifacts", "text"}:
        return False
    return isinstance(feedback.get("metrics"), dict) and isinstance(feedback.get("artifacts", {}), dict)


class Task:
    def __init__(self) -> None:
        self.ctx = rsilab.connect()
        self.seed = int(os.environ["RSILAB_SEED"])
        self.description: str = self.ctx.task["description"] or ""
        self.program = self.ctx.program
        self.files = {
            path: self.program[path]
            for path in evolved_paths(self.program, self.ctx.task["settings"].get("evolved_files"))
        }
        self.suffix = Path(next(iter(self.files))).suffix
        # A scenario does not say what kind each model is.
        names: list[str] = self.ctx.task["models"]
        self.embedding_model = next((name for name in names if "embed" in name.lower()), None)
        self.models = [name for name in names if "embed" not in name.lower()]

    def settings(self, tool: str) -> Json:
        return dict(self.ctx.task["settings"].get(tool) or {})

    def evaluate(self, files: Files | None, cases: list[str] | None = None) -> Evaluation:
        """None stands for an edit of fixed text, which the runner would count against the system if it were sent."""
        error = OUTSIDE
        try:
            if files is not None:
                return self.ctx.evaluate(self.program | files, cases, trace=True)
        except rsilab.BudgetSpent:
            stop()
        except rsilab.Refused as refusal:
            error = str(refusal)
        score = self.ctx.task["failure_score"] * (-1 if self.ctx.task["direction"] == "minimize" else 1)
        results = [Result(case=case, score=score, error=error) for case in cases or self.ctx.cases]
        return Evaluation(mean=score, results=results)

    def commit(self, files: Files) -> bool:
        """Whether these files are now installed."""
        program = self.program | files
        try:
            return self.ctx.commit(program=program)["decision"] != "invalid"
        except rsilab.BudgetSpent:
            stop()

    def score(self, files: Files | None) -> Outcome:
        """Evaluates on every case, and commits a new best. The packages score the starting program first."""
        with turn() as record:
            evaluation = self.evaluate(files)
            mean, results = evaluation["mean"], evaluation["results"]
            has_failed = all(result["error"] for result in results)
            best = record.read_text()
            if not best or (files and not has_failed and mean > float(best) and self.commit(files)):
                record.write_text(repr(mean))
        if len(results) == 1:
            return self.outcome(results[0])
        cases = [(result["case"], self.outcome(result)) for result in sorted(results, key=lambda it: it["score"])]
        values: dict[str, list[float]] = {}
        for _, case in cases:
            for name, value in case.metrics.items():
                values.setdefault(name, []).extend([value] if is_number(value) else [])
        metrics = {name: statistics.fmean(numbers) for name, numbers in values.items() if numbers}
        texts = {f"case {name}": f"score: {case.score}\n{case.words()}".strip() for name, case in cases[:SHOWN_CASES]}
        return Outcome(mean, results[0]["error"] if has_failed else None, metrics, texts)

    def outcome(self, result: Result) -> Outcome:
        outcome = Outcome(result["score"], result["error"])
        feedback: Any = result.get("feedback")
        if is_imported(feedback):
            # The evaluator has said all that its own tool would hear.
            said = feedback.get("artifacts", {}) | ({"text": feedback["text"]} if feedback.get("text") else {})
            outcome.metrics = dict(feedback["metrics"])
            outcome.texts = {name: as_text(value) for name, value in said.items()}
            return outcome
        features = self.ctx.case_info(result["case"])["features"]
        queries = result.get("queries")
        details = {
            # An imported case only repeats the task, and the start of a long list of queries says little.
            "input": None if features.keys() == {"description", "program"} else features,
            # A question's feedback has the answer already.
            "output": None if isinstance(feedback, dict) and "given" in feedback else result.get("recommendation"),
            "queries": queries if len(as_text(queries)) <= MAX_DETAIL_CHARS else None,
            "log": result.get("log"),
        }
        shown = {name: as_text(value)[:MAX_DETAIL_CHARS] for name, value in details.items() if value or value == 0}
        outcome.texts = shown | ({"feedback": as_text(feedback)} if feedback else {})
        return outcome
