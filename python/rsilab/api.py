"""Runs studies from a script or a notebook, by calling the `rsilab` program. Nothing is decided here.

    from rsilab.api import run

    study = run("screen", out="study", lineages=5).assess()
    study.claims()
    study.table("scores")

The sandbox does not have this module: programs and improvers import `rsilab` alone.
"""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import pandas

__all__ = ["Error", "Study", "command", "run"]

Location = str | os.PathLike[str]


class Error(Exception):
    """The program refused, or was stopped. The message is its own."""


def command(*arguments: Location | int, **options: Location | int | None) -> Any:
    """Any command's JSON value. `model_url="u"` is `--model-url=u`, True is a bare flag, None and False are left out.

    A fault that `check` or `verify` finds is a result, in `findings`, and does not raise.
    """
    given = {f"--{name.replace('_', '-')}": value for name, value in options.items()}
    flags = [
        name if value is True else f"{name}={_word(value)}"
        for name, value in given.items()
        if value is not None and value is not False
    ]
    # Warnings, such as what a run may cost, go to stderr as they come.
    done = subprocess.run([_program(), "--json", *map(_word, arguments), *flags], stdout=subprocess.PIPE, check=False)
    if done.returncode < 0 or not done.stdout:
        raise Error(f"rsilab ended with status {done.returncode} and no answer")
    answer = json.loads(done.stdout)
    if done.returncode > 1:
        raise Error(answer["error"])
    return answer


def run(
    scenario: Location,
    out: Location,
    *,
    arms: Sequence[str] | None = None,
    lineages: int | None = None,
    attempts: int | None = None,
    seed: int | None = None,
    confirm: bool = False,
    wait_for_review: bool = False,
    lock_only: bool = False,
    jobs: int | None = None,
    model: str | None = None,
    model_url: str | None = None,
    key_variable: str | None = None,
    python: Location | None = None,
) -> Study:
    """Develops every arm; only `confirm` opens the final families. The same call resumes a study that was stopped."""
    study, names = Study(out), arms if arms is None or isinstance(arms, str) else ",".join(arms)
    size = {"arms": names, "lineages": lineages, "attempts": attempts, "seed": seed}
    means = {"jobs": jobs, "model": model, "model_url": model_url, "key_variable": key_variable, "python": python}
    phases = {"confirm": confirm, "wait_for_review": wait_for_review, "lock_only": lock_only}
    command("run", Path(scenario).absolute(), out=study.path, **size, **means, **phases)
    return study


class Study:
    """A study's or a bundle's folder. Each call reads the record afresh."""

    def __init__(self, path: Location) -> None:
        self.path = Path(path).absolute()

    def __repr__(self) -> str:
        return f"Study({str(self.path)!r})"

    def assess(
        self,
        *,
        exploratory: bool = False,
        jobs: int | None = None,
        model_url: str | None = None,
        key_variable: str | None = None,
        python: Location | None = None,
    ) -> Study:
        """Opens the final families. Only their first assessment can confirm a claim."""
        means = {"jobs": jobs, "model_url": model_url, "key_variable": key_variable, "python": python}
        command("assess", self.path, exploratory=exploratory, **means)
        return self

    def report(self) -> dict[str, Any]:
        report: dict[str, Any] = command("report", self.path)
        return report

    def verify(self, *, replay: bool = False) -> dict[str, Any]:
        result: dict[str, Any] = command("verify", self.path, replay=replay)
        return result

    def html(self, file: Location, *, force: bool = False, include_restricted: bool = False) -> Path:
        """Without `force`, the only file that it replaces is rsilab's own, unchanged output."""
        command("report", self.path, html=file, force=force, include_restricted=include_restricted)
        return Path(file)

    def claims(self) -> pandas.DataFrame:
        """One row for each claim, indexed by its name. A status is never given without the study's standing."""
        import pandas

        report = self.report()
        rows = [
            (name, claim["status"], report["standing"], " ".join(claim["reasons"]), claim.get("would_settle"))
            for name, claim in report["claims"].items()
        ]
        columns = ["claim", "status", "standing", "reasons", "would_settle"]
        return pandas.DataFrame(rows, columns=columns).set_index("claim")

    def table(
        self, name: Literal["scores", "attempts", "contrasts"] = "scores", *, include_restricted: bool = False
    ) -> pandas.DataFrame:
        import pandas

        # Parquet keeps the types, and names exactly as they are: CSV guards them against spreadsheets.
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "table.parquet")
            command("export", self.path, format="parquet", table=name, out=file, include_restricted=include_restricted)
            return pandas.read_parquet(file)


def _word(value: Location | int) -> str:
    return str(value) if isinstance(value, int) else os.fspath(value)


def _program() -> str:
    """The wheel's own binary, since a notebook's PATH often lacks its environment."""
    try:
        files = metadata.files("rsilab") or []
    except metadata.PackageNotFoundError:
        files = []
    own = (str(file.locate()) for file in files if file.parts[-2:] == ("bin", "rsilab"))
    return os.environ.get("RSILAB") or next((path for path in own if os.path.isfile(path)), "rsilab")
