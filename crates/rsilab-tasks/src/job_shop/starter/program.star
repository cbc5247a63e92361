# Answers with a priority formula. The judge builds the schedule: of the operations that compete for a machine, the one
# with the highest priority starts first. Times are in units of the instance's mean time for an operation.
#
#   time             this operation's time
#   work_left        the time that its job still needs, with this operation
#   operations_left  how many operations that is
#   idle             how long the machine would stand idle, waiting for it
#   wait             how long it has waited for the machine
#   machine_load     the work left for this machine
#   next_time        the time of the job's next operation, or 0
#   next_load        the work left for that operation's machine
#   next_wait        how long the job would wait there, going by what is scheduled

def priority_rule(time, work_left, operations_left, idle, wait, machine_load, next_time, next_load, next_wait):
    return work_left - idle

def solve(ctx: struct) -> str:
    return ctx.formula(priority_rule)
