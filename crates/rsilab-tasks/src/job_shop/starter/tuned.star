def variation_rule(formula, part, fresh, feature, weight, replace, either):
    return either(either(replace(fresh), replace(times(weight, part))), either(either(plus(formula, times(weight, feature)), minus(formula, times(weight, feature))), replace(either(plus(part, times(weight, feature)), minus(part, times(weight, feature))))))

def stop_rule(lead, error, progress):
    return -lead - error * (1 - progress)

def accept_rule(lead, error):
    return lead
