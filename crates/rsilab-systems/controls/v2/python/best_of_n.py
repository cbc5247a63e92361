"""`best-of-n`: every child is one edit of the starting program, and the best so far is kept."""

import edits
import strategy
from rsilab import Answer, Files, ImproverContext


def sample(ctx: ImproverContext) -> Files:
    if not ctx.task["models"]:
        return edits.nudge(ctx.initial, ctx.random)
    # The number only keeps a server that caches from giving the same reply each time.
    request = f"Variation {int(1e9 * ctx.random())}. Improve this program.\n\n{strategy.DIFFS}"
    prompt = f"{request}\n\n{strategy.listing(ctx.initial)}"
    reply = ctx.model([{"role": "system", "content": ctx.task["description"]}, {"role": "user", "content": prompt}])
    return edits.apply(ctx.initial, reply["text"])


def improve(ctx: ImproverContext) -> Answer:
    """The best score so far ends the history, so that a sample costs one evaluation."""
    last = ctx.history[-1] if ctx.history else None
    is_known = isinstance(last, dict) and "best_of_n" in last
    best = ctx.history[-1]["best_of_n"] if is_known else ctx.evaluate(ctx.program)["mean"]
    answer: Answer = {} if is_known else {"remember": [{"best_of_n": best}]}
    try:
        child = sample(ctx)
    except edits.FailedEdit as failure:
        return answer | {"failure": str(failure)}
    score = ctx.evaluate(child)["mean"]
    return {"program": child, "remember": [{"best_of_n": score}]} if score > best else answer
