# Answers one case. Whatever it returns goes to the evaluator, as JSON. Keep its tunable arithmetic in functions whose
# names end in `_rule`.

def dose_rule(mass: float) -> float:
    return 3.0 * mass

def solve(ctx: struct) -> float:
    return dose_rule(float(ctx.case["features"]["mass"]))
