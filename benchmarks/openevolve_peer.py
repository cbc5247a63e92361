"""rsilab, with the sandbox on, beside OpenEvolve on one near-free task and one instant model server.

Give the path of `openevolve-run` from `pip install openevolve==0.4.1`.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from product import BINARY, SHARED, mock_model, scratch


def measured(command: list[Any], folder: Path) -> str:
    environment = os.environ | {"RSILAB_HOME": str(folder / "home")}
    wrapper: list[Any] = [sys.executable, SHARED / "peers/measure.py", "--timeout", "900", "--"]
    ran = subprocess.run([*wrapper, *command], cwd=folder, env=environment, capture_output=True, text=True, check=True)
    return ran.stdout.strip().splitlines()[-1]


def compare(peer: str, attempts: int) -> None:
    with scratch() as lab, mock_model() as url:
        task = shutil.copytree(SHARED / "peers/tiny_task", lab.folder / "task")
        config = task / "config.yaml"
        config.write_text(config.read_text().replace("http://127.0.0.1:8765", url))
        lab.run("import openevolve task scenario")
        ours = measured(
            [BINARY, *f"run scenario --out study --arms frozen --lineages 1 --attempts {attempts}".split()], lab.folder
        )
        score = lab.run("report study")["arms"]["frozen"]["development_mean"]
        print(f"{attempts} attempts, rsilab: {ours}, score {score:.3g}", flush=True)
        options = ["--config", config, "--iterations", str(attempts), "--output", "out"]
        theirs = measured([peer, task / "initial_program.py", task / "evaluator.py", *options], lab.folder)
        score = json.loads((lab.folder / "out/best/best_program_info.json").read_text())["metrics"]["combined_score"]
        print(f"{attempts} attempts, OpenEvolve: {theirs}, score {score:.3g}", flush=True)


if __name__ == "__main__":
    for count in sys.argv[2:] or ["200", "2000"]:
        compare(sys.argv[1], int(count))
