# The textbook start: plain genetic programming with one champion. It replaces a random part of the formula with a
# random tree, tests the child on every instance, and keeps it if its mean is better.
#
# These three rules say so. Where the improver may edit itself, it searches for better ones.

def variation_rule(formula: str, part: str, fresh: str, feature: str, weight: str, replace: typing.Callable, either: typing.Callable) -> str:
    return replace(fresh)

def stop_rule(lead: float, error: float, progress: float) -> float:
    return 0

def accept_rule(lead: float, error: float) -> float:
    return lead
