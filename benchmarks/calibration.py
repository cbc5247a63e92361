"""How often the whole product is wrong: on studies where recursion cannot help, and where an effect is planted.

Each study has a constructed table of its own. The starting improver picks among the `old` candidates and its revision
among the `new` ones, which are better by the planted effect, plus noise from lineages, families and their crossing.
The improver is scripted, so this tests the measurement and shows no gain.
"""

import argparse
import random
import sys
from dataclasses import dataclass

from product import Lab, scratch

MARGIN = 2.0
PILOT_FAMILIES = 12
NULL_LINEAGES = 8
CHOICES = 12

PROGRAM = """CHOICE = "old 0"

def solve(ctx):
    return [candidate["choice"] for candidate in ctx.candidates].index(CHOICE)
"""

IMPROVER = f"""
def side(ctx):
    return "old"

def improve(ctx):
    choices = ["%s %d" % (side(ctx), int({CHOICES} * ctx.random())) for _ in range(2)]
    programs = [{{"program.star": ctx.initial["program.star"].replace("old 0", choice)}} for choice in choices]
    answer = {{"program": max(programs, key = lambda program: ctx.evaluate(program)["mean"])}}
    if "improver" in ctx.editable and ctx.attempt == 1:
        text = ctx.improver["improver.star"].replace('"old"', '"new" if ctx.attempt else "old"', 1)
        answer["improver"] = {{"improver.star": text}}
    return answer
"""


@dataclass
class Outcome:
    low: float
    high: float
    lineages: int
    families: int


def prepare(lab: Lab, seed: str, families: int, effect: float) -> None:
    """A scenario with this many final families, and as many for development."""
    draw = random.Random(seed)
    choices = [(side, number) for side in ["old", "new"] for number in range(CHOICES)]
    quality = {("old", number): draw.gauss(0, 1.5) for number in range(CHOICES)}
    # The same qualities on both sides, in another order, so that the true effect is exactly the planted one.
    quality |= {("new", number): quality["old", (number + 5) % CHOICES] for number in range(CHOICES)}
    rows = ["plate,choice,yield"]
    for plate in range(2 * families):
        level, gain = draw.gauss(50, 5), draw.gauss(effect, 1.5)
        for side, number in choices:
            outcome = level + quality[side, number] + (gain if side == "new" else 0) + draw.gauss(0, 1.5)
            rows.append(f"p{plate},{side} {number},{outcome:.4f}")
    lab.write("table.csv", "\n".join(rows))
    lab.run("init scenario --pool table.csv --group plate --candidate choice --outcome yield --queries 1")
    lab.write("scenario/program.star", PROGRAM)
    lab.write("scenario/improver.star", IMPROVER)
    lab.set("smallest_meaningful_effect", MARGIN)
    lab.set("repeats", 1)


def recommended_size(seed: str, effect: float) -> tuple[int, int]:
    with scratch() as lab:
        prepare(lab, seed, PILOT_FAMILIES, effect)
        size = lab.run("check scenario")["planning"]["recommended"]
        return size["lineages"], size["families"]


def study(number: int, effect: float) -> Outcome:
    seed = f"{effect} {number}"
    lineages, families = recommended_size(seed, effect) if effect else (NULL_LINEAGES, PILOT_FAMILIES)
    with scratch() as lab:
        prepare(lab, seed, families, effect)
        lab.run(f"run scenario --out study --arms recursive,frozen --lineages {lineages} --attempts 3 --seed {number}")
        claims = lab.run("assess study")["claims"]
        contrast = claims["overall_effect"]["contrasts"][0]
        if claims["recursive_use"]["status"] != "supported":
            raise RuntimeError(f"study {seed}: {claims['recursive_use']['reasons']}")
        return Outcome(contrast["low"], contrast["high"], lineages, families)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200, help="of each kind")
    count: int = parser.parse_args().studies

    wrong = sum(outcome.low > 0 or outcome.high < 0 for outcome in (study(n, 0.0) for n in range(count)))
    print(f"no effect: {wrong} of {count} intervals exclude zero (target: about 5% or fewer)")
    planted = [study(n, 2 * MARGIN) for n in range(count)]
    found = sum(outcome.low > 0 for outcome in planted)
    lineages, families = sorted(o.lineages for o in planted), sorted(o.families for o in planted)
    print(f"twice the margin: found in {found} of {count} (target: 80% or more), at the recommended size:", end=" ")
    print(f"a median of {lineages[count // 2]} lineages and {families[count // 2]} families")
    # Two standard errors above 5% is still chance.
    return int(wrong > 0.05 * count + 2 * (0.05 * 0.95 * count) ** 0.5 or found < 0.8 * count)


if __name__ == "__main__":
    sys.exit(main())
