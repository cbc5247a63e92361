"""Saves on large sets: children are tested on a small batch, and only the best of a few runs on every case.

Each round costs about the same, whatever its children score. Otherwise an arm that finds more would also spend more,
and could not be compared with its control.
"""

import json
from collections.abc import Sequence
from typing import Any

from rsilab import Files, ImproverContext

# With no more cases than this, every child runs on all of them.
FEW_CASES = 48
CHILDREN_PER_ROUND = 4
SHOWN_MISTAKES = 3
MAX_SHOWN_CHARS = 1000

# "cases", the champion's mean on them as "bar", the number of "children", and the "best" of those that reached it.
Round = dict[str, Any]


def are_used(ctx: ImproverContext) -> bool:
    return len(ctx.cases) > FEW_CASES and ctx.task["judge"] != "pool"


def size(ctx: ImproverContext) -> int:
    return min(64, max(16, len(ctx.cases) // 16))


def runs_per_child(ctx: ImproverContext) -> float:
    return SHOWN_MISTAKES + size(ctx) + (size(ctx) + len(ctx.cases)) / CHILDREN_PER_ROUND


def sample(ctx: ImproverContext, cases: Sequence[str], count: int) -> list[str]:
    left = list(cases)
    return [left.pop(int(ctx.random() * len(left))) for _ in range(min(count, len(left)))]


def begin_round(ctx: ImproverContext) -> Round:
    cases = sample(ctx, ctx.cases, size(ctx))
    return {"cases": cases, "bar": ctx.evaluate(ctx.program, cases)["mean"], "children": 0, "best": None}


def is_over(ctx: ImproverContext, current: Round) -> bool:
    return bool(current["children"] >= CHILDREN_PER_ROUND or ctx.remaining()["attempts"] <= 1)


def mistakes(ctx: ImproverContext, files: Files, missed: list[str]) -> str:
    """A few are run again for the prompt. Kept in the history, their expected answers would reach the program."""
    shown = []
    for result in ctx.evaluate(files, sample(ctx, missed, SHOWN_MISTAKES))["results"] if missed else []:
        parts = ctx.case_info(result["case"])["features"] | (result.get("feedback") or {})
        lines = [f"{name}: {shortened(value)}" for name, value in parts.items()]
        shown += ["\n".join([f"On this question it scores {result['score']:.6g}.", *lines])]
    return "".join(f"\n\n{text}" for text in shown)


def shortened(value: Any) -> str:
    """Both ends, since an answer comes last."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    half = MAX_SHOWN_CHARS // 2
    return text if len(text) <= MAX_SHOWN_CHARS else f"{text[:half]} […] {text[-half:]}"
