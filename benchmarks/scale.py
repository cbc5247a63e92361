"""How CPU time and memory grow with attempts, lineages and table rows. Ten times the size may cost 13 times the CPU."""

import random
import sys

from product import Lab, scratch

# It does next to nothing itself, so all the CPU time can be counted as the runner's.
IDLE_IMPROVER = """
def improve(ctx):
    ctx.evaluate(ctx.program, ctx.cases[:1], seed = ctx.attempt)
    return {"history": [ctx.attempt % 100]}
"""
CANDIDATES = 100


def measure(lab: Lab, name: str, options: str) -> None:
    lines = [f"run scenario --out study --arms recursive {options}", "report study", "verify study"]
    results = [lab.measure(line) for line in lines]
    cells = [
        f"{line.split()[0]} {one.cpu_seconds:.2f} s, {one.megabytes:.0f} MB"
        for line, one in zip(lines, results, strict=True)
    ]
    rate = results[2].result["events"] / results[2].cpu_seconds
    print(f"{name}: {'; '.join(cells)}; {rate:,.0f} events verified a CPU second", flush=True)


def attempts() -> None:
    for count in [10_000, 100_000, 1_000_000]:
        with scratch() as lab:
            lab.scripted(IDLE_IMPROVER)
            measure(lab, f"{count:,} attempts", f"--lineages 1 --attempts {count}")


def lineages() -> None:
    for count in [100, 1000, 10_000]:
        with scratch() as lab:
            lab.scripted(IDLE_IMPROVER)
            measure(lab, f"{count:,} lineages", f"--lineages {count} --attempts 2")


def rows() -> None:
    for count in [50_000, 500_000, 5_000_000]:
        with scratch() as lab, open(lab.folder / "table.csv", "w") as table:
            draw = random.Random(1)
            table.write("plate,dose,yield\n")
            table.writelines(
                f"p{row // CANDIDATES},{row % CANDIDATES},{draw.gauss(50, 10):.4f}\n" for row in range(count)
            )
            table.flush()
            init = lab.measure("init scenario --pool table.csv --group plate --candidate dose --outcome yield")
            lab.write("scenario/program.star", "def solve(ctx):\n    return 0")
            lab.write("scenario/improver.star", IDLE_IMPROVER)
            measure(
                lab,
                f"{count:,} rows (init {init.cpu_seconds:.2f} s, {init.megabytes:.0f} MB)",
                "--lineages 1 --attempts 2",
            )


if __name__ == "__main__":
    for part in [attempts, lineages, rows]:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
