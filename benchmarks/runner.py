"""The demo, the share of CPU time that goes to the user's code and the judge, one query, schedule and snapshot."""

import time

from product import SHARED, Lab, Measured, mock_model, scratch

QUERIER = """
def solve(ctx):
    query = ctx.query if ctx.history[0] else abs
    for _ in range(ctx.task["limits"]["queries"] * ctx.history[1]):
        query(3)
    return 0
"""
SNAPSHOTS = """
def improve(ctx):
    ctx.run(["sh", "-c", "for n in $(seq 1000); do head -c 100000 /dev/urandom >$n; done"])
    for _ in range(ROUNDS):
        kept = ctx.snapshot()
        ctx.run(["sh", "-c", "echo >>1; rm 2; echo >new"])
        ctx.restore(kept)
"""


def share(name: str, lab: Lab, run: Measured) -> None:
    part = 100 * lab.system_seconds() / run.cpu_seconds
    print(f"{name}: {run.seconds:.0f} s, {run.cpu_seconds:.0f} CPU s, {run.megabytes:.0f} MB;", end=" ")
    print(f"{part:.0f}% in the user's code and the judge (target: 80%)")


def studies() -> None:
    with scratch() as lab:
        share("demo (target: under 60 s, under 300 MB)", lab, lab.measure("demo --jobs 2 --out study"))
    with scratch() as lab:
        lab.run(f"init scenario --pool {SHARED}/pools/oboe_classifiers.csv --wide --minimize")
        arms = "recursive,frozen,memory,fixed-search,reference"
        share("oboe_classifiers", lab, lab.measure(f"run scenario --out study --lineages 2 --arms {arms}"))
    with scratch() as lab, mock_model("--by-prompt") as url:
        lab.run(f"import openevolve {SHARED}/peers/tiny_task scenario")
        options = f"--lineages 2 --attempts 60 --model mock --model-url {url}/v1"
        share("Python", lab, lab.measure(f"run scenario --out study {options}"))


def query(queries: int = 1_000_000) -> None:
    """The same loop with and without the query, so that the rest cancels."""
    seconds = []
    for asks in [True, False]:
        with scratch() as lab:
            lab.scripted(f"def improve(ctx):\n    ctx.evaluate(ctx.program, history = [{asks}, 1])", QUERIER)
            lab.write("scenario/history.json", "[false, 0]")
            for key, value in [("history", "history.json"), ("queries_per_case", queries)]:
                lab.set(key, value)
            run = lab.run("run scenario --out study --arms recursive --lineages 1 --attempts 2")
            seconds.append(lab.system_seconds() / (2 * len(run["groups"]["development"]) * queries))
    whole, loop = (1e9 * each for each in seconds)
    print(f"a pool query: {whole:.0f} ns with its loop (target: under 1000); the loop alone {loop:.0f} ns")


def schedule(passes: int = 2000) -> None:
    """The whole run: the program, the judge, the check of the schedule and the receipt."""
    published = (SHARED / "jobshop/instances.jsonl").read_text().splitlines(keepends=True)
    long_formula = " + ".join(f"0.{n} * max(next_load / (1 + time), work_left) - {n} * idle" for n in range(1, 8))
    for formula in ["work_left - idle", long_formula]:
        with scratch() as lab:
            lab.write("shops.jsonl", "".join(line for line in published if '"jobs":20,"machines":15' in line))
            lab.run("init scenario --job-shop shops.jsonl")
            lab.write("scenario/program.star", f"def solve(ctx):\n    return {formula!r}")
            lab.write(
                "scenario/improver.star", f"def improve(ctx):\n    [ctx.evaluate(ctx.program) for _ in range({passes})]"
            )
            run = lab.run("run scenario --out study --arms frozen --lineages 1 --attempts 1 --queries 1000000")
            each = 1e6 * lab.system_seconds() / run["arms"]["frozen"]["spent"]["queries"]
        print(f"a 20 x 15 job shop, by a formula of {len(formula)} characters: {each:.0f} µs (target: under 100)")


def snapshot(rounds: int = 90) -> None:
    seconds = []
    for count in [0, rounds]:
        with scratch() as lab:
            lab.run("explore init scenario --families 1 --instances 1")
            lab.write("scenario/program.py", "def solve(ctx):\n    return 0")
            lab.write("scenario/improver.py", SNAPSHOTS.replace("ROUNDS", str(count)))
            began = time.monotonic()
            run = lab.run("run scenario --out study --arms recursive --lineages 1 --attempts 1")
            seconds.append(time.monotonic() - began)
            if run["arms"]["recursive"]["failed_attempts"]:
                raise RuntimeError("the snapshots failed")
    each = 1000 * (seconds[1] - seconds[0]) / rounds
    print(f"snapshot, a command and restore, in 100 MB and 1,000 files: {each:.0f} ms (target: under 100)")


if __name__ == "__main__":
    studies()
    query()
    schedule()
    snapshot()
