"""Does recursion pay? The locked plan behind docs/results.md: three problems, three budgets, each study replayed."""

import argparse
from pathlib import Path
from typing import Any

import simple_rules
from product import SHARED, Lab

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
# The first is the study; the others trace the gain over budgets.
RUNS = [
    "--attempts 24 --lineages 16",
    "--attempts 12 --lineages 12 --arms recursive,frozen",
    "--attempts 48 --lineages 12 --arms recursive,frozen",
]
EXPOSURE = '["These problems were looked at while rsilab was planned and built."]'


def interval(contrast: dict[str, Any]) -> str:
    if contrast["low"] is None:
        return f"{contrast['estimate']:+.4g}, with no interval"
    return f"{contrast['estimate']:+.4g} ({contrast['low']:+.4g} to {contrast['high']:+.4g}), {contrast['status']}"


def study(folder: Path, problem: str, options: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    lab, (source, margin) = Lab(folder), PROBLEMS[problem]
    if not (folder / "scenario").exists():
        lab.run(f"init scenario {source}")
        lab.set("smallest_meaningful_effect", margin)
        lab.set("human_team_exposure_ledger", EXPOSURE)
        if options != RUNS[0]:
            lab.set("permitted_development_query_subcases", "[]")
            lab.set("protected_audit_subcases", "[]")
    lab.run(f"run scenario --out study {options}")
    report = lab.run("assess study")
    claims = report["claims"]
    print(f"\n{problem}, {options}: overall_effect {claims['overall_effect']['status']}, {report['standing']}")
    print(f"  {claims['overall_effect']['reasons'][0]}")
    print(f"  {claims['recursive_use']['reasons'][0]}\n  start: {report['baseline']['final_mean']:.5g}")
    for arm, summary in report["arms"].items():
        print(
            f"  {arm}: {summary['final_mean']:.5g}, {summary['spent']['queries'] // summary['lineages']} queries each"
        )
    for contrast in claims["overall_effect"]["contrasts"] + claims["improvement_ability"]["contrasts"]:
        print(f"  {contrast['a']} - {contrast['b']}: {interval(contrast)}")
    if problem != "labs" and options == RUNS[0]:
        print(f"  simple rules on this split: {simple_rules.scores(lab, report['study'])}")
    print(f"  replayed {lab.run('verify study --replay')['replay']['chains']} chains", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the studies are kept; the same command resumes")
    parser.add_argument("problems", nargs="*", default=list(PROBLEMS))
    arguments = parser.parse_args()
    for name in arguments.problems:
        for number, run in enumerate(RUNS):
            study(arguments.folder.absolute() / f"{name}-{number}", name, run)
