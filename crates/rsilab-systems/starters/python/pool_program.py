"""Solves one case of a pool: queries the most promising candidates, and recommends the best that it saw."""

import json
from typing import Any

from rsilab import ProgramContext


# EVOLVE-BLOCK-START
def promise(candidate: dict[str, Any], usual: float, tried: list[tuple[dict[str, Any], float]]) -> float:
    """`usual` is its mean in past cases, and `tried` has this case's results so far. Higher is better in both."""
    level = sum(outcome for _, outcome in tried) / max(len(tried), 1)
    alike = [outcome - level for other, outcome in tried for column in candidate if other[column] == candidate[column]]
    return 1.0 * usual + 0.3 * sum(alike)


# EVOLVE-BLOCK-END


def solve(ctx: ProgramContext) -> int:
    sign = 1 if ctx.task["direction"] == "maximize" else -1
    notes = [entry for entry in ctx.history if isinstance(entry, dict) and entry.get("kind") == "notes"]
    means = {key: sign * total / count for key, (total, count) in (notes[-1]["means"] if notes else {}).items()}
    unknown = sum(means.values()) / max(len(means), 1)
    usual = [means.get(json.dumps(candidate), unknown) for candidate in ctx.candidates]
    untried, outcomes = list(range(len(ctx.candidates))), dict[int, float]()
    while untried and ctx.remaining()["queries"]:
        tried = [(ctx.candidates[index], outcome) for index, outcome in outcomes.items()]
        untried.remove(chosen := max(untried, key=lambda index: promise(ctx.candidates[index], usual[index], tried)))
        if (outcome := ctx.query(chosen)) is not None:
            outcomes[chosen] = sign * outcome
    return max(outcomes, key=outcomes.__getitem__, default=0)
