"""Solves one case of a pool: queries the most promising candidates, and recommends the best that it saw."""

import json
from typing import Any

from rsilab import ProgramContext


# EVOLVE-BLOCK-START
def promise(candidate: dict[str, Any], past_mean: float, tried: list[tuple[dict[str, Any], float]]) -> float:
    """`past_mean` is its mean in past cases, and `tried` has this case's results so far. Higher is better in both."""
    case_mean = sum(outcome for _, outcome in tried) / max(len(tried), 1)
    similar = [
        outcome - case_mean for other, outcome in tried for column in candidate if other[column] == candidate[column]
    ]
    return 1.0 * past_mean + 0.3 * sum(similar)


# EVOLVE-BLOCK-END


def solve(ctx: ProgramContext) -> int:
    sign = 1 if ctx.task["direction"] == "maximize" else -1
    notes = [entry for entry in ctx.history if isinstance(entry, dict) and entry.get("kind") == "notes"]
    means = {key: sign * total / count for key, (total, count) in (notes[-1]["means"] if notes else {}).items()}
    unknown = sum(means.values()) / max(len(means), 1)
    past_means = [means.get(json.dumps(candidate), unknown) for candidate in ctx.candidates]
    untried = list(range(len(ctx.candidates)))
    outcomes: dict[int, float] = {}
    while untried and ctx.remaining()["queries"]:
        tried = [(ctx.candidates[index], outcome) for index, outcome in outcomes.items()]
        chosen = max(untried, key=lambda index: promise(ctx.candidates[index], past_means[index], tried))
        untried.remove(chosen)
        outcome = ctx.query(chosen)
        if outcome is not None:
            outcomes[chosen] = sign * outcome
    return max(outcomes, key=outcomes.__getitem__, default=0)
