"""Answers with a priority formula. Of the operations that compete for a machine, the highest starts first.

A formula is one expression, with numbers, + - * / **, comparisons, `a if condition else b`, min, max, abs, sqrt, exp,
log, tanh and the features below. It must never give NaN, as 0 / 0 does. Times are in units of the instance's mean time
for an operation.

    time             this operation's time
    work_left        the time that its job still needs, with this operation
    operations_left  how many operations that is
    idle             how long the machine would stand idle, waiting for it
    wait             how long it has waited for the machine
    machine_load     the work left for this machine
    next_time        the time of the job's next operation, or 0
    next_load        the work left for that operation's machine
    next_wait        how long the job would wait there, going by what is scheduled
    next_queue       the work that already waits there
    load_ahead       the most work left for any machine that the job has yet to visit
    peak_load        the most work left for any machine
    progress         the share of all operations that are scheduled
    jobs, machines   the instance's size
"""

from rsilab import ProgramContext


# EVOLVE-BLOCK-START
def solve(ctx: ProgramContext) -> str:
    idle_weight = 1.0
    return f"work_left - {idle_weight} * idle"


# EVOLVE-BLOCK-END
