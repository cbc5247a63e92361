"""A study of 100,000 attempts must give a page under 5 MB that opens in under two seconds. Needs playwright."""

import shutil
import statistics
import sys
import time
from pathlib import Path

from playwright.sync_api import sync_playwright  # type: ignore[import-not-found, unused-ignore]
from product import scratch

LINEAGES, ATTEMPTS = 10, 5000
MAX_MEGABYTES, MAX_SECONDS = 5, 2
# Cheap, but it fills every part of the page that could grow: new programs, new improvers and distinct failures.
IMPROVER = """
def improve(ctx):
    ctx.evaluate(ctx.program, ctx.cases[:1], seed = ctx.attempt + 0)
    if ctx.attempt % 7 == 0:
        return {"failure": "no idea at attempt %d" % ctx.attempt}
    if "improver" in ctx.editable and ctx.attempt % 50 == 0:
        text = ctx.improver["improver.star"].replace("ctx.attempt +", "ctx.attempt + %d +" % ctx.attempt, 1)
        return {"improver": {"improver.star": text}}
    return {"program": {"program.star": "def solve(ctx):\\n    return %d" % (ctx.attempt % 3)}}
"""


def seconds_to_open(file: Path) -> list[float]:
    """From asking for the file to a painted frame, in a browser that is already running. Each time in a fresh tab."""
    times = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(5):
            page = browser.new_page()
            began = time.monotonic()
            page.goto(file.as_uri())
            page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
            times.append(time.monotonic() - began)
            page.close()
    return times


def main() -> None:
    with scratch() as lab:
        lab.scripted(IMPROVER)
        lab.run(f"run scenario --out study --arms recursive,frozen --lineages {LINEAGES} --attempts {ATTEMPTS}")
        lab.run("assess study")
        written = lab.measure("report study --html page.html")
        file = lab.folder / "page.html"
        megabytes, times = file.stat().st_size / 1e6, seconds_to_open(file)
    attempts = sum(arm["attempts"] for arm in written.result["arms"].values())
    print(f"{attempts:,} attempts, {len(written.result['generations']):,} generations")
    print(f"written in {written.cpu_seconds:.1f} CPU s and {written.megabytes:.0f} MB; the page has {megabytes:.2f} MB")
    print(f"opens in {statistics.median(times):.2f} s (median of {len(times)}; slowest {max(times):.2f} s)")
    if attempts < 100_000 or megabytes >= MAX_MEGABYTES or max(times) >= MAX_SECONDS:
        sys.exit("the target is missed")


if __name__ == "__main__":
    main()
