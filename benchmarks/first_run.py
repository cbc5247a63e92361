"""The README's two commands in a fresh clone, with the crates already downloaded: first their build, then the rest."""

import os
import subprocess

from product import REPOSITORY, scratch

STEPS = [
    ("cargo build", "target: 7 CPU minutes"),
    ("cargo run -- demo", "target: 38 s"),
    ("cargo test --workspace --no-run", "after the build above"),
    ("cargo test --workspace", "target: 300 s, with both builds"),
]

if __name__ == "__main__":
    for name in ["CARGO_TARGET_DIR", "RSILAB"]:
        os.environ.pop(name, None)
    with scratch() as lab:
        subprocess.run(["git", "clone", "--quiet", REPOSITORY, lab.folder], check=True)
        subprocess.run(["cargo", "fetch", "--quiet"], cwd=lab.folder, check=True)
        for command, note in STEPS:
            run = lab.measure_program(command.split())
            print(f"{command}: {run.seconds:.0f} s, {run.cpu_seconds / 60:.1f} CPU minutes ({note})", flush=True)
