"""Drives the release binary in a scratch folder, and measures it."""

import json
import os
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).resolve().parent.parent
SHARED = REPOSITORY.parent / "shared"
BINARY = Path(os.environ.get("RSILAB", REPOSITORY / "target/release/rsilab"))


@dataclass
class Measured:
    result: Any
    seconds: float
    cpu_seconds: float
    """Of the command and all its workers."""
    megabytes: float
    """The peak of their proportional set sizes, summed."""


@dataclass
class Lab:
    folder: Path

    @property
    def environment(self) -> dict[str, str]:
        return os.environ | {"RSILAB_HOME": str(self.folder / "home")}

    def start(self, command: Sequence[str | Path], output: Any) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            command, cwd=self.folder, env=self.environment, stdout=output, stderr=subprocess.DEVNULL
        )

    def run(self, line: str) -> Any:
        process = self.start([BINARY, *line.split(), "--json"], subprocess.PIPE)
        output, _ = process.communicate()
        if process.returncode != 0:
            raise RuntimeError(f"rsilab {line}: {output.decode()}")
        return json.loads(output)

    def measure(self, line: str) -> Measured:
        measured = self.measure_program([BINARY, *line.split(), "--json"])
        return replace(measured, result=json.loads(measured.result))

    def measure_program(self, command: Sequence[str | Path]) -> Measured:
        """Its result is what it printed."""
        with tempfile.TemporaryFile("w+") as output:
            began, peak = time.monotonic(), 0
            process = self.start(command, output)
            while (ended := os.wait4(process.pid, os.WNOHANG))[0] == 0:
                peak = max(peak, kilobytes(process.pid))
                time.sleep(0.05)
            seconds, (_, status, usage) = time.monotonic() - began, ended
            process.returncode = status
            output.seek(0)
            if status != 0:
                raise RuntimeError(f"{command}: {output.read()}")
            return Measured(output.read(), seconds, usage.ru_utime + usage.ru_stime, peak / 1000)

    def scripted(self, improver: str, program: str | None = None) -> None:
        """A scenario on the small constructed table."""
        example = REPOSITORY / "examples/negative"
        self.run(f"init scenario --pool {example}/table.csv --group plate --candidate dose --outcome yield")
        self.write("scenario/program.star", program or (example / "program.star").read_text())
        self.write("scenario/improver.star", improver)

    def system_seconds(self) -> float:
        """The CPU time of programs, improvers and judges, from the side log."""
        with closing(sqlite3.connect(self.folder / "study/study.db")) as study:
            notes = (json.loads(line)["body"].get("cpu") for [line] in study.execute("SELECT json FROM notes"))
            return float(sum(note["system"] + note["audit"] for note in notes if note))

    def write(self, name: str, text: str) -> None:
        (self.folder / name).write_text(text)

    def set(self, key: str, value: object, depth: int | None = None) -> None:
        """Sets a key that scenario.yaml has once, or once at that depth, in place of its value or its list."""
        indent = " *" if depth is None else "  " * depth
        path = self.folder / "scenario/scenario.yaml"
        text, count = re.subn(rf"(?m)^({indent}{key}):.*(\n +-.*)*", rf"\1: {value}", path.read_text())
        if count != 1:
            raise KeyError(key)
        path.write_text(text)


@contextmanager
def scratch() -> Iterator[Lab]:
    with tempfile.TemporaryDirectory() as folder:
        yield Lab(Path(folder))


@contextmanager
def mock_model(*options: str) -> Iterator[str]:
    """The peer kit's instant model server, as its address."""
    with subprocess.Popen(
        [sys.executable, SHARED / "peers/mock_llm.py", "0", *options], stdout=subprocess.PIPE
    ) as server:
        try:
            yield f"http://127.0.0.1:{int(next(iter(server.stdout or [])))}"
        finally:
            server.terminate()


def kilobytes(pid: int) -> int:
    process = Path(f"/proc/{pid}")
    try:
        own = re.findall(r"(?m)^Pss: +(\d+)", (process / "smaps_rollup").read_text())
        children = [int(child) for file in process.glob("task/*/children") for child in file.read_text().split()]
    except (FileNotFoundError, ProcessLookupError):
        return 0
    return sum(map(int, own)) + sum(map(kilobytes, children))
