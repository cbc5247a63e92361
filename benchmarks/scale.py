"""How cost grows with attempts, lineages, table rows and files. Ten times the size may cost 13 times the CPU."""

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
# Both languages read this alike. It changes one file of P, tries that on one case, and installs it.
EDITING_IMPROVER = """
def improve(ctx):
    program = dict(ctx.program)
    program["repo/0/0.txt"] = "attempt %d" % ctx.attempt
    ctx.evaluate(program, ctx.cases[:1])
    return {"program": program}
"""
FILE_BYTES = 4000


def measure(lab: Lab, name: str, options: str) -> None:
    lines = [f"run scenario --out study --arms recursive {options}", "report study", "verify study"]
    results = [lab.measure(line) for line in lines]
    cells = [
        f"{line.split()[0]} {one.cpu_seconds:.2f} s, {one.megabytes:.0f} MB"
        for line, one in zip(lines, results, strict=True)
    ]
    rate = results[2].result["events"] / results[2].cpu_seconds
    stored = (lab.folder / "study/study.db").stat().st_size / 1e6
    print(f"{name}: {'; '.join(cells)}; {stored:.1f} MB stored; {rate:,.0f} events verified a CPU second", flush=True)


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


def files() -> None:
    for extension in ["star", "py"]:
        for count, edits in [(500, 20), (5000, 20), (5000, 40)]:
            with scratch() as lab:
                lab.scripted("")
                draw = random.Random(1)
                for number in range(count):
                    (lab.folder / f"scenario/repo/{number % 50}").mkdir(parents=True, exist_ok=True)
                    lab.write(f"scenario/repo/{number % 50}/{number}.txt", draw.randbytes(FILE_BYTES // 2).hex())
                lab.write(f"scenario/program.{extension}", "def solve(ctx):\n    return 0")
                lab.write(f"scenario/improver.{extension}", EDITING_IMPROVER)
                lab.set("scientific_program_ref", f"[program.{extension}, repo]")
                lab.set("improver_artifact_ref", f"[improver.{extension}]")
                measure(lab, f"{count:,} files, .{extension}, {edits} edits", f"--lineages 1 --attempts {edits}")


if __name__ == "__main__":
    for part in [attempts, lineages, rows, files]:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
