# The tuned start. Besides replacing a random part of the formula, it scales a part, or adds a small term to the whole.
# It gives up a test once the child is behind by more than it is likely to make up.
#
# These three rules say so. Where the improver may edit itself, it searches for better ones.

def variation_rule(formula: str, part: str, fresh: str, feature: str, weight: str, replace: typing.Callable, either: typing.Callable) -> str:
    return either(replace(fresh), replace(times(weight, part)), plus(formula, times(weight, feature)), minus(formula, times(weight, feature)))

def stop_rule(lead: float, error: float, progress: float) -> float:
    return -lead - error * (1 - progress)

def accept_rule(lead: float, error: float) -> float:
    return lead
