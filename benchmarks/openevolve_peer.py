"""rsilab, with the sandbox on, beside OpenEvolve on one near-free task and one instant model server.

Give the path of `openevolve-run` from `pip install openevolve==0.4.1`.
"""

import json
import shutil
import sys

from product import SHARED, Measured, mock_model, scratch

# How many times as fast as OpenEvolve, by the number of attempts.
TARGETS = {200: 2, 2000: 5}
# The unedited improver stays alive between attempts, and any other gets a fresh process for each.
IMPROVERS = {"the bundled improver": "", "an improver of your own": "# edited\n"}


def describe(run: Measured, score: float) -> str:
    return f"{run.cpu_seconds:.1f} CPU s, {run.seconds:.1f} s, {run.megabytes:.0f} MB, score {score:.3g}"


def compare(peer: str, attempts: int) -> None:
    with scratch() as lab, mock_model() as url:
        task = shutil.copytree(SHARED / "peers/tiny_task", lab.folder / "task")
        config = task / "config.yaml"
        config.write_text(config.read_text().replace("http://127.0.0.1:8765", url))
        options = f"--config task/config.yaml --iterations {attempts} --output out"
        theirs = lab.measure_program([peer, "task/initial_program.py", "task/evaluator.py", *options.split()])
        score = json.loads((lab.folder / "out/best/best_program_info.json").read_text())["metrics"]["combined_score"]
        print(f"{attempts} attempts, OpenEvolve: {describe(theirs, score)}", flush=True)

        lab.run("import openevolve task scenario")
        starter = (lab.folder / "scenario/improver.py").read_text()
        for number, (name, addition) in enumerate(IMPROVERS.items()):
            lab.write("scenario/improver.py", starter + addition)
            ours = lab.measure(f"run scenario --out study{number} --arms frozen --lineages 1 --attempts {attempts}")
            ratio = f"{theirs.cpu_seconds / ours.cpu_seconds:.1f} times as fast (target: {TARGETS[attempts]})"
            print(f"  {name}: {describe(ours, ours.result['arms']['frozen']['development_mean'])}; {ratio}", flush=True)


if __name__ == "__main__":
    for count in TARGETS:
        compare(sys.argv[1], count)
