"""The explorer as an improver. It changes memory and, where it may, how it sets and keeps lessons."""

import edits
from rsilab import Amounts, Answer, ImproverContext
from stages import Explorer

SELF_EDIT_CHANCE = 0.25
REVISABLE = ["curriculum.py", "consolidation.py"]
# What one step of exploration is allowed in a trial, in tries at a task.
TRIAL_TRIES = 10


def improve(ctx: ImproverContext) -> Answer:
    explorer = Explorer(ctx)
    is_due = "history" not in ctx.editable or (ctx.attempt > 1 and ctx.random() < SELF_EDIT_CHANCE)
    tries = 2 * (TRIAL_TRIES + len(explorer.targets)) + 2
    can_try = explorer.state["stage"] != "finished" and explorer.can_afford(tries)
    if "improver" in ctx.editable and is_due and can_try:
        return revise_self(ctx, explorer)
    if "history" not in ctx.editable:
        return {}
    known = len(explorer.memory.entries)
    outcome = explorer.step()
    return {"remember": explorer.memory.entries[known:], "hypothesis": outcome} if outcome else {}


def revise_self(ctx: ImproverContext, explorer: Explorer) -> Answer:
    path = REVISABLE[int(ctx.random() * len(REVISABLE))]
    request = (
        "This code steers an agent's practice and memory. Edit it, between the EVOLVE-BLOCK markers, so that the agent "
        "learns more from its practice. Reply with the whole new file in one fenced block.\n\n"
        f"The latest practice: {explorer.state['news']}\n\n```python\n{ctx.improver[path]}```"
    )
    try:
        reply = ctx.model(request, explorer.settings["curriculum_model"])["text"]
        successor = ctx.improver | edits.apply({path: ctx.improver[path]}, reply)
    except edits.FailedEdit as failure:
        return {"failure": str(failure)}
    budget: Amounts = {"attempts": 1, "tokens": TRIAL_TRIES * explorer.tokens_per_try}
    targets = [target.id for target in explorer.targets]
    old, new = (ctx.trial(code, budget, score_cases=targets, seed=ctx.attempt) for code in [ctx.improver, successor])
    if new["error"]:
        return {"failure": f"the successor failed: {new['error']}"}
    hypothesis = f"in trials, the successor reached {new['mean']:.3g} and this improver {old['mean']:.3g}"
    return {"improver": successor if new["mean"] >= old["mean"] else ctx.improver, "hypothesis": hypothesis}
