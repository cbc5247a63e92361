"""Answers one item by asking the study's language model."""

from rsilab import ProgramContext


# EVOLVE-BLOCK-START
def solve(ctx: ProgramContext) -> str:
    if not ctx.task["models"]:
        return ""
    return ctx.model(f"{ctx.case['features']['question']}\n\nGive only the answer.")["text"].strip()


# EVOLVE-BLOCK-END
