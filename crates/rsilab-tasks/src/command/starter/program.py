"""Answers one case. Whatever it returns goes to the evaluator, as JSON."""

from rsilab import ProgramContext


# EVOLVE-BLOCK-START
def solve(ctx: ProgramContext) -> float:
    return 3.0 * float(ctx.case["features"]["mass"])


# EVOLVE-BLOCK-END
