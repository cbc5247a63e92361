"""Each way of reading a study, on a small one and a large one: the command line, the viewer and the Python API.

The baseline is the run that made the study. No way of reading it, other than a replay, should cost a quarter of that.
"""

import os
import re
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager

from product import BINARY, REPOSITORY, Lab, scratch

LINEAGES = 5
# New programs, improvers, history and failures, so that every reader has something to read.
IMPROVER = """
def improve(ctx):
    ctx.evaluate(ctx.program, ctx.cases[:2], seed = ctx.attempt + 0)
    if ctx.attempt % 7 == 0:
        return {"failure": "no idea at attempt %d" % ctx.attempt}
    if "improver" in ctx.editable and ctx.attempt % 50 == 0:
        text = ctx.improver["improver.star"].replace("seed = ctx.attempt +", "seed = ctx.attempt + 1 +", 1)
        return {"improver": {"improver.star": text}}
    program = "def solve(ctx):\\n    return %d %% 3" % ctx.attempt
    return {"program": {"program.star": program}, "remember": [ctx.attempt]}
"""
COMMANDS = [
    "assess study",
    "report study",
    "report study --html page.html",
    "verify study",
    "verify study --replay",
    "log study",
    "show study recursive/0",
    "show study recursive/0/{last}",
    "show study recursive/0/{last} --trace",
    "diff study recursive/0",
    "review study",
    "exposure list study",
    "export study --format bundle --out bundle",
    "report bundle",
    "export study --format runs --out runs.jsonl",
    "export study --format training --out training.jsonl",
    "export study --format csv --table attempts --out attempts.csv",
    "export study --format parquet --table attempts --out attempts.parquet",
    "check runs.jsonl",
]
PAGES = ["", "lineage?name=recursive/0", "attempt?name=recursive/0&attempt={last}"]
API = """
import time
from rsilab.api import Study
began = time.monotonic()
Study("study").report()
print(time.monotonic() - began)
"""


@contextmanager
def viewer(lab: Lab) -> Iterator[str]:
    with subprocess.Popen(
        [BINARY, "view", "study"], cwd=lab.folder, env=lab.environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as process:
        try:
            yield re.findall(r"http://\S+", next(iter(process.stdout or [])).decode())[0]
        finally:
            process.terminate()


def costs(attempts: int) -> dict[str, str]:
    with scratch() as lab:
        lab.scripted(IMPROVER)
        run = f"run scenario --out study --arms recursive,frozen --lineages {LINEAGES} --attempts {{last}}"
        cells = {}
        for line in [run, *COMMANDS]:
            measured = lab.measure(line.format(last=attempts))
            cells[line] = f"{measured.cpu_seconds:.2f} s, {measured.megabytes:.0f} MB"
        with viewer(lab) as url:
            for page in PAGES:
                began = time.monotonic()
                with urllib.request.urlopen(url + page.format(last=attempts)) as response:
                    response.read()
                cells[f"the viewer's /{page}"] = f"{time.monotonic() - began:.2f} s"
        environment = lab.environment | {"PYTHONPATH": os.fspath(REPOSITORY / "python"), "RSILAB": os.fspath(BINARY)}
        seconds = subprocess.check_output([sys.executable, "-B", "-c", API], cwd=lab.folder, env=environment)
        return cells | {"Study.report() in Python": f"{float(seconds):.2f} s"}


if __name__ == "__main__":
    sizes = [int(size) for size in sys.argv[1:]] or [500, 5000]
    columns = [costs(size) for size in sizes]
    print(f"{'attempts in all':80}", *(f"{2 * LINEAGES * size:>18,}" for size in sizes))
    for name in columns[0]:
        print(f"{name:80}", *(f"{column[name]:>18}" for column in columns))
