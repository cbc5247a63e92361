from rsilab import ProgramContext

# EVOLVE-BLOCK-START
X = 6.0
# EVOLVE-BLOCK-END


def solve(ctx: ProgramContext) -> float:
    return X * float(ctx.case["features"]["mass"])
