"""The runner's own cost, the speed of verification, and the demo's time and memory, each beside its target."""

from product import REPOSITORY, scratch

# It does next to nothing itself, so all the CPU time can be counted as the runner's.
IDLE_IMPROVER = """
def improve(ctx):
    ctx.evaluate(ctx.program, seed = ctx.attempt)
    return {"history": [ctx.attempt % 100]}
"""


def runner_and_verify(attempts: int) -> None:
    with scratch() as lab:
        example = REPOSITORY / "examples/negative"
        lab.write("table.csv", (example / "table.csv").read_text())
        lab.run("init scenario --pool table.csv --group plate --candidate dose --outcome yield")
        lab.write("scenario/program.star", (example / "program.star").read_text())
        lab.write("scenario/improver.star", IDLE_IMPROVER)
        run = lab.measure(f"run scenario --out study --arms recursive --lineages 1 --attempts {attempts}")
        each = 1000 * run.cpu_seconds / attempts
        print(f"run, {attempts} attempts: {each:.2f} ms of CPU each (target: under 1), {run.megabytes:.0f} MB")
        lab.run("export study --format bundle --out bundle")
        for path in ["study", "bundle"]:
            verify = lab.measure(f"verify {path}")
            events = verify.result["events"]
            rate = f"{events / verify.cpu_seconds:,.0f} a CPU second (target: 100,000)"
            print(f"verify {path}, {events} events: {rate}, {verify.megabytes:.0f} MB")


def demo() -> None:
    with scratch() as lab:
        run = lab.measure("demo --jobs 2")
        print(f"demo: {run.seconds:.0f} s (target: about 60), {run.cpu_seconds:.0f} CPU s,", end=" ")
        print(f"{run.megabytes:.0f} MB (target: under 300)")


if __name__ == "__main__":
    runner_and_verify(10_000)
    runner_and_verify(100_000)
    demo()
