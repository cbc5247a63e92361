# The textbook start: plain genetic programming with one champion. It replaces a random part of the formula with a
# random tree, tests the child on every instance, and keeps it if its mean is better.
#
# These three rules say so. Where the improver may edit itself, it searches for better ones.

def variation_rule(formula, part, fresh, feature, weight, replace, either):
    return replace(fresh)

def stop_rule(lead, error, progress):
    return 0

def accept_rule(lead, error):
    return lead
