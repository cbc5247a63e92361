"""The job-shop studies behind docs/results.md: the positive control, and five designs from the tuned start."""

import argparse
import re
from pathlib import Path

from product import SHARED, Lab
from study_figures import describe, interval, without_ability_test

DESIGNS = Path(__file__).parent / "job_shop_designs"
EXPOSURE = '["These improvers were designed with the published instances at hand."]'
# Nothing was generated from these before the design was frozen, and every one is reported.
CONFIRMING_SEEDS = range(3001, 3011)
ALL_ARMS = "recursive,frozen,memory,fixed-search,no-install,tuned,external-tuning"
DEVELOPMENT_SEED = 100
FURTHER_FEATURES = "next_queue, load_ahead, peak_load, progress, jobs, machines"


def new_lab(folder: Path, options: str) -> Lab:
    folder.mkdir(parents=True)
    lab = Lab(folder)
    lab.run(f"init scenario --job-shop {options}")
    return lab


def control(folder: Path) -> None:
    for seed in CONFIRMING_SEEDS:
        lab = new_lab(folder / f"generated-{seed}", f"--seed {seed}")
        arms = f"--arms {ALL_ARMS}" if seed == CONFIRMING_SEEDS[0] else ""
        if not arms:
            without_ability_test(lab)
        describe(f"generated from {seed}", lab.run(f"run scenario --out study --confirm {arms}"))
    lab = new_lab(folder / "published", f"{SHARED}/jobshop/instances.jsonl")
    lab.set("human_team_exposure_ledger", EXPOSURE)
    lab.run("run scenario --out study")
    describe("published", lab.run("assess study"))


def revisions(folder: Path) -> None:
    """Of the first lineage in the first study of `control`, which it then replays."""
    lab = Lab(folder / f"generated-{CONFIRMING_SEEDS[0]}")
    for generation in [1, 2, 3]:
        lab.run(f"branch study recursive/0 {generation} --repeats 32 --attempts 8")
    for contrast in lab.run("report study")["claims"]["revision_effect"]["contrasts"]:
        print(f"{contrast['a']} - {contrast['b']}: {interval(contrast)}")
    print(f"replayed {lab.run('verify study --replay')['replay']['chains']} chains")


def more_budget(folder: Path) -> None:
    """What `frozen` reaches in the first study of `control` with four times the budget, and so as much CPU time."""
    lab = new_lab(folder / "more-budget", f"--seed {CONFIRMING_SEEDS[0]}")
    lab.run("run scenario --out study --arms frozen --attempts 96")
    describe("four times the budget", lab.run("assess study --exploratory"))


def edit(lab: Lab, name: str, pattern: str, replacement: str) -> None:
    text, count = re.subn(pattern, replacement, (lab.folder / "scenario" / name).read_text(), flags=re.MULTILINE)
    if count != 1:
        raise KeyError(pattern)
    lab.write(f"scenario/{name}", text)


def apply_design(lab: Lab, design: str) -> None:
    """A design's first function takes the place of the improver's function of that name."""
    code = (DESIGNS / f"{design}.star").read_text()
    name = re.findall(r"^def (\w+)", code, re.MULTILINE)[0]
    edit(lab, "improver.star", rf"^def {name}\(.*\n(( .*)?\n)*", f"{code}\n")


def from_tuned(folder: Path) -> None:
    for design in ["as_written", "replay_only", "descendants", "diagnosis", "richer_program"]:
        lab = new_lab(folder / design, f"--seed {DEVELOPMENT_SEED} --start tuned")
        without_ability_test(lab)
        if design == "richer_program":
            edit(lab, "program.star", r"^\) -> float:", f"    {FURTHER_FEATURES},\n) -> float:")
            edit(lab, "improver.star", "^MAX_FORMULA_CHARS = .*", "MAX_FORMULA_CHARS = 1200")
        elif design != "as_written":
            apply_design(lab, design)
        lab.run("run scenario --out study --arms recursive,frozen --lineages 32")
        describe(design, lab.run("assess study --exploratory"))


if __name__ == "__main__":
    parts = {part.__name__: part for part in [control, revisions, more_budget, from_tuned]}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the studies are kept")
    parser.add_argument("parts", nargs="*", default=list(parts))
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments.folder.absolute())
