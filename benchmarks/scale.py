"""How cost grows with attempts, lineages, cases, rows and files. Ten times the size may cost 13 times the CPU."""

import random
import sys

from product import Lab, Measured, mock_model, scratch
from word_problems import word_problems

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
REMEMBERING_ANSWERS = ['{"remember": [ctx.attempt]}', '{"history": ctx.history + [ctx.attempt]}']
# Each attempt adds 2 kB that no compression shrinks much, and rewrites the first entry.
SUMMARISING_IMPROVER = """
def improve(ctx):
    note = "".join(["%x" % int((1 + ctx.random()) * (1 << 39)) for _ in range(200)])
    return {"history": [{"attempts": ctx.attempt}] + ctx.history[1:] + [note]}
"""
ASKING_PROGRAM = 'def solve(ctx):\n    return ctx.model(ctx.case["features"]["question"])["text"]\n'
GROWTH_TARGET = 13
SHORT_RUN = "--arms recursive --lineages 1 --attempts 2"
OTHER_STUDIES = 3


def measure(lab: Lab, name: str, options: str) -> dict[str, Measured]:
    lines = [f"run scenario --out study --arms recursive {options}", "report study", "verify study"]
    results = [lab.measure(line) for line in lines]
    cells = [
        f"{line.split()[0]} {one.cpu_seconds:.2f} s, {one.megabytes:.0f} MB"
        for line, one in zip(lines, results, strict=True)
    ]
    rate = results[2].result["events"] / results[2].cpu_seconds
    stored = (lab.folder / "study/study.db").stat().st_size / 1e6
    print(f"{name}: {'; '.join(cells)}; {stored:.1f} MB stored; {rate:,.0f} events verified a CPU second", flush=True)
    return {line.split()[0]: one for line, one in zip(lines, results, strict=True)}


def print_growth(name: str, small: float, large: float, target: float = GROWTH_TARGET, unit: str = "s") -> None:
    print(
        f"{name}: {small:.2f} {unit}, then {large:.2f} {unit}: {large / small:.1f} times (target {target})", flush=True
    )


def init_pool(lab: Lab, name: str, rows: int, seed: int = 1) -> Measured:
    draw = random.Random(seed)
    with open(lab.folder / "table.csv", "w") as table:
        table.write("plate,dose,yield\n")
        table.writelines(f"p{row // CANDIDATES},{row % CANDIDATES},{draw.gauss(50, 10):.4f}\n" for row in range(rows))
    init = lab.measure(f"init {name} --pool table.csv --group plate --candidate dose --outcome yield")
    lab.write(f"{name}/program.star", "def solve(ctx):\n    return 0")
    lab.write(f"{name}/improver.star", IDLE_IMPROVER)
    return init


def study_seconds(lab: Lab, name: str, run: str = "", check: str = "") -> dict[str, float]:
    """Checks, runs and assesses the scenario of that name."""
    lines = [f"check {name} {check}", f"run {name} --out {name}-study {SHORT_RUN} {run}", f"assess {name}-study"]
    return {line.split()[0]: lab.measure(line).cpu_seconds for line in lines}


def attempts() -> None:
    for count in [10_000, 100_000, 1_000_000]:
        with scratch() as lab:
            lab.scripted(IDLE_IMPROVER)
            measure(lab, f"{count:,} attempts", f"--lineages 1 --attempts {count}")


def remembering() -> None:
    for answer in REMEMBERING_ANSWERS:
        seconds = []
        for count in [1000, 10_000]:
            with scratch() as lab:
                lab.scripted(f"def improve(ctx):\n    return {answer}\n")
                run = lab.measure(f"run scenario --out study --arms recursive --lineages 1 --attempts {count}")
                seconds.append(run.cpu_seconds)
        print_growth(f"1,000 and 10,000 attempts that return {answer}", seconds[0], seconds[1], target=11)


def edited_history() -> None:
    megabytes = []
    for count in [100, 1000]:
        with scratch() as lab:
            lab.scripted(SUMMARISING_IMPROVER)
            measure(
                lab, f"{count:,} attempts that add 2 kB and edit the first entry", f"--lineages 1 --attempts {count}"
            )
            megabytes.append((lab.folder / "study/study.db").stat().st_size / 1e6)
    print_growth("stored", megabytes[0], megabytes[1], target=10, unit="MB")


def lineages() -> None:
    sizes = {}
    for count in [100, 1000, 10_000]:
        with scratch() as lab:
            lab.scripted(IDLE_IMPROVER)
            sizes[count] = measure(lab, f"{count:,} lineages", f"--lineages {count} --attempts 2")
    for command, large in sizes[10_000].items():
        each = 1000 * (large.megabytes - sizes[1000][command].megabytes) / 9000
        print(f"{command}: {each:.1f} kB for each further lineage (target 0)")


def groups() -> None:
    """A study alone in its ledger, and one that comes after others on like tables."""
    for others in [0, OTHER_STUDIES]:
        sizes = []
        for count in [400, 4000]:
            with scratch() as lab:
                for other in range(others):
                    init_pool(lab, f"other{other}", count * CANDIDATES, seed=2 + other)
                    lab.run(f"run other{other} --out other{other}-study {SHORT_RUN}")
                    lab.run(f"assess other{other}-study --exploratory")
                init = init_pool(lab, "scenario", count * CANDIDATES)
                sizes.append({"init": init.cpu_seconds} | study_seconds(lab, "scenario"))
        for command in sizes[0]:
            print_growth(
                f"{command}, 400 and 4,000 groups, {others} other studies", sizes[0][command], sizes[1][command]
            )


def questions() -> None:
    """A pilot spends no tokens, so only a start that asks no model has one."""
    for asks_model in [False, True]:
        sizes = []
        for count in [1000, 10_000]:
            with scratch() as lab, mock_model() as url:
                lab.write("questions.jsonl", word_problems(count))
                init = lab.measure("init scenario --answers questions.jsonl --language starlark")
                if asks_model:
                    lab.write("scenario/program.star", ASKING_PROGRAM)
                    lab.write("scenario/improver.star", IDLE_IMPROVER)
                options = [f"--model mock --model-url {url}/v1 --concurrency 2", "--no-pilot"] if asks_model else []
                sizes.append({"init": init.cpu_seconds} | study_seconds(lab, "scenario", *options))
        start = "a start that asks a model" if asks_model else "the usual start"
        for command in sizes[0]:
            print_growth(f"{command}, 1,000 and 10,000 questions, {start}", sizes[0][command], sizes[1][command])
        print(f"check, 10,000 questions, {start}: {sizes[1]['check']:.1f} s (target 30)", flush=True)


def rows() -> None:
    seconds = []
    for count in [50_000, 500_000, 5_000_000]:
        with scratch() as lab:
            init = init_pool(lab, "scenario", count)
            name = f"{count:,} rows (init {init.cpu_seconds:.2f} s, {init.megabytes:.0f} MB)"
            run = measure(lab, name, "--lineages 1 --attempts 2")["run"]
            seconds.append({"init": init.cpu_seconds, "run": run.cpu_seconds})
    for command in seconds[0]:
        print_growth(f"{command}, 500,000 and 5,000,000 rows", seconds[1][command], seconds[2][command])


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
    for part in [attempts, remembering, edited_history, lineages, groups, questions, rows, files]:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
