# Answers with a priority formula. The judge builds the schedule: of the operations that compete for a machine, the one
# with the highest priority starts first. Times are in units of the instance's mean time for an operation.

def priority_rule(
    time: float,            # this operation's time
    work_left: float,       # the time that its job still needs, with this operation
    operations_left: float, # how many operations that is
    idle: float,            # how long the machine would stand idle, waiting for it
    wait: float,            # how long it has waited for the machine
    machine_load: float,    # the work left for this machine
    next_time: float,       # the time of the job's next operation, or 0
    next_load: float,       # the work left for that operation's machine
    next_wait: float,       # how long the job would wait there, going by what is scheduled
) -> float:
    return work_left - idle

def solve(ctx: struct) -> str:
    return ctx.formula(priority_rule)
