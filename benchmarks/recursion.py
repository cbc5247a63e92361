"""The studies of two tables and of LABS in docs/results.md."""

import argparse
from pathlib import Path

import simple_rules
from product import SHARED, Lab
from study_figures import describe, without_ability_test

POOLS = SHARED / "pools"
# For each problem: how `init` reads it, and the margin.
PROBLEMS = {
    "oboe": (f"--pool {POOLS}/oboe_classifiers.csv --wide --minimize", 0.002),
    "borylation": (
        f"--pool {POOLS}/ni_borylation.csv --group electrophile_id --family product_inchi"
        " --candidate ligand_name,solvent_name --outcome yield --queries 5",
        2.0,
    ),
    "labs": ("--labs", 0.1),
}
EXPOSURE = '["These problems were looked at while rsilab was planned and built."]'


def study(folder: Path, problem: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    lab, (source, margin) = Lab(folder), PROBLEMS[problem]
    if not (folder / "scenario").exists():
        lab.run(f"init scenario {source}")
        lab.set("smallest_meaningful_effect", margin)
        lab.set("human_team_exposure_ledger", EXPOSURE)
        without_ability_test(lab)
    lab.run("run scenario --out study")
    report = lab.run("assess study")
    describe(problem, report)
    if problem != "labs":
        print(f"  simple rules on this split: {simple_rules.scores(lab, report['study'])}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the studies are kept; the same command resumes")
    parser.add_argument("problems", nargs="*", default=list(PROBLEMS))
    arguments = parser.parse_args()
    for name in arguments.problems:
        study(arguments.folder.absolute() / name, name)
