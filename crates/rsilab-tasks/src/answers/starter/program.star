# Answers one item. This only shows the interface: put your own method here, with its tunable arithmetic in functions
# whose names end in `_rule`.

def estimate_rule(first: float, last: float) -> float:
    """The answer, from the first and the last number in the question."""
    return last

def solve(ctx: struct) -> float:
    words = [word.strip("?,;:()").removesuffix(".") for word in ctx.case["features"]["question"].split()]
    numbers = [float(word) for word in words if word.removeprefix("-").replace(".", "", 1).isdigit()] or [0.0]
    return estimate_rule(numbers[0], numbers[-1])
