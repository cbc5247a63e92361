"""Shaped like STOP: one seed procedure improves any code, and an improver is scored by how well it improves programs.

Its utility for a program is ctx.evaluate. Its utility for an improver is ctx.trial, which runs that improver on the
starting program. Turned on its own source with the second utility, the procedure improves itself.
"""

from collections.abc import Callable

import edits
from rsilab import Answer, Files, ImproverContext


def sample_count(ctx: ImproverContext) -> int:
    # EVOLVE-BLOCK-START
    X = 1.5
    # EVOLVE-BLOCK-END
    return max(1, min(4, round(X)))


def best_revision(ctx: ImproverContext, files: Files, path: str, utility: Callable[[Files], float]) -> Files:
    candidates = []
    for _ in range(sample_count(ctx)):
        prompt = f"Variation {ctx.random():.6f}. Improve this code, in SEARCH/REPLACE blocks.\n\n{files[path]}"
        try:
            candidates.append(files | edits.apply({path: files[path]}, ctx.model(prompt)["text"]))
        except edits.FailedEdit as failure:
            ctx.log(str(failure))
    return max([*candidates, files], key=utility)


def improve(ctx: ImproverContext) -> Answer:
    def improver_utility(improver: Files) -> float:
        return ctx.trial(improver, {"attempts": 1}, program=ctx.initial, seed=ctx.attempt)["mean"]

    if "improver" in ctx.editable and ctx.attempt % 3 == 1:
        return {"improver": best_revision(ctx, ctx.improver, "improver.py", improver_utility)}
    if "program" in ctx.editable:
        return {"program": best_revision(ctx, ctx.program, "program.py", lambda files: ctx.evaluate(files)["mean"])}
    return {}
