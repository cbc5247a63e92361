from rsilab import ProgramContext

# EVOLVE-BLOCK-START
X = 6.0
# EVOLVE-BLOCK-END


def solve(ctx: ProgramContext) -> int:
    return min(range(len(ctx.candidates)), key=lambda index: abs(ctx.candidates[index]["dose"] - X))
