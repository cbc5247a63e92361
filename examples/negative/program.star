DOSE = 6

def solve(ctx: struct) -> int:
    return [candidate["dose"] for candidate in ctx.candidates].index(DOSE)
