"""The actor as a program: one target, with memory frozen. The judge grades the machine once every role has stopped."""

from typing import Any

from attempt import Attempt, Task
from memory import Memory
from rsilab import ProgramContext

MOST_TRIES = 100


def solve(ctx: ProgramContext) -> dict[str, Any]:
    memory, features = Memory(ctx.history), ctx.case["features"]
    occasion = "rehearsal" if memory.last("rehearsal") else "final"
    task = Task(ctx.case["id"], features["family"], features["instruction"], occasion)
    each = ctx.task["settings"].get("tokens_per_try", 0)
    # With no memory, the budget that others spend on practice goes on fresh tries.
    for tries in range(1, 1 + (MOST_TRIES if memory.regimen["memory"] == "none" else 1)):
        attempt = Attempt(ctx, task, memory.usable(task.family, task.id), max(0, ctx.remaining()["tokens"] - each))
        account = attempt.run() | {"tries": tries}
        # A try with too little to finish on would only wipe out the one before it.
        if attempt.verdict == "PASS" or ctx.remaining()["tokens"] < each:
            break
    return account | ({"messages": attempt.actor.messages} if occasion == "rehearsal" else {})
