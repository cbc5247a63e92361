"""The `fixed-search` control outside Starlark: every child is one edit of the starting program; the best is kept."""

import edits
import strategy
from rsilab import Answer, ImproverContext


def improve(ctx: ImproverContext) -> Answer:
    try:
        if ctx.task["models"]:
            # The number only keeps a server that caches from giving the same reply each time.
            request = f"Variation {int(1e9 * ctx.random())}. Improve this program.\n\n{strategy.DIFFS}"
            prompt = f"{request}\n\n{strategy.listing(ctx.initial)}"
            reply = ctx.model(
                [{"role": "system", "content": ctx.task["description"]}, {"role": "user", "content": prompt}]
            )
            child = edits.apply(ctx.initial, reply["text"])
        else:
            child = edits.nudge(ctx.initial, ctx.random)
    except edits.FailedEdit as failure:
        return {"failure": str(failure)}
    return {"program": max([ctx.program, child], key=lambda files: ctx.evaluate(files)["mean"])}
