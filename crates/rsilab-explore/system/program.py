"""The actor as a program: one target, with memory frozen. The judge grades the machine once every role has stopped."""

from typing import Any

from attempt import Attempt, Task
from memory import Memory
from rsilab import ProgramContext

MAX_TRIES = 100


def solve(ctx: ProgramContext) -> dict[str, Any]:
    memory = Memory(ctx.history)
    features = ctx.case["features"]
    phase = "rehearsal" if memory.last("rehearsal") else "final"
    task = Task(ctx.case["id"], features["family"], features["instruction"], phase)
    tokens_per_try = ctx.task["settings"].get("tokens_per_try", 0)
    # With no memory, the budget that others spend on practice goes on fresh tries.
    max_tries = MAX_TRIES if memory.arm_settings["memory"] == "none" else 1
    for tries in range(1, max_tries + 1):
        token_floor = max(0, ctx.remaining()["tokens"] - tokens_per_try)
        attempt = Attempt(ctx, task, memory.usable(task.family, task.id), token_floor)
        summary = attempt.run() | {"tries": tries}
        # A try without enough tokens to finish would only reset the work of the one before it.
        if attempt.verdict == "PASS" or ctx.remaining()["tokens"] < tokens_per_try:
            break
    return summary | ({"messages": attempt.actor.messages} if phase == "rehearsal" else {})
