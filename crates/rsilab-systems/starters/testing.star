# Testing. An exam is some cases, the memory that a program may use on them, and a seed; `units` names the independent
# samples that the cases belong to.

MAX_CHALLENGERS = 500

def race(ctx: struct, champion: struct, challenger: struct, exams: list, marks: dict) -> bool | None:
    """Whether the challenger beats the champion in paired exams, stopping as soon as it looks hopeless.

    None if the budget ends first. `marks` keeps the champion's scores from race to race."""
    gains, z = {}, 0.0
    for done, exam in enumerate(shuffled(ctx, exams), 1):
        key = "%d %s" % (exam.seed, hash(str(exam.cases)))
        if ctx.remaining()["queries"] <= price(ctx, exam.cases) * (1 if key in marks else 2):
            return None
        if key not in marks:
            marks[key] = sit(ctx, champion, exam)
        for unit, theirs, ours in zip(exam.units, marks[key], sit(ctx, challenger, exam)):
            gains.setdefault(unit, []).append(ours - theirs)
        gain, error = mean_and_error([sum(values) / len(values) for values in gains.values()])
        z = gain / error
        if done < len(exams) and keep_testing_rule(z, done / len(exams)) < 0:
            return False
    return accept_rule(z, 10 / len(gains)) > 0

def sit(ctx: struct, entrant: struct, exam: struct) -> list[float]:
    history = exam.memory + ([entrant.dials] if entrant.dials else [])
    return [result["score"] for result in ctx.evaluate(entrant.program, exam.cases, exam.seed, history)["results"]]

def price(ctx: struct, cases: list[str]) -> int:
    return len(cases) * (ctx.task["limits"]["queries"] + 1)

def plain_exams(ctx: struct, memory: list, round: int) -> list[struct]:
    """Exams for a memory that gives no case away, so that every run with a new seed is a new sample."""
    count = max(6, min(len(ctx.cases) // 8, 24))
    papers = []
    for index in range(count):
        cases, seed = ctx.cases[index % math.ceil(len(ctx.cases) / 12)::math.ceil(len(ctx.cases) / 12)], round * count + index
        papers.append(struct(cases = cases, memory = memory, seed = seed, units = [(case, seed) for case in cases]))
    return papers

def mean_and_error(values: list[float]) -> tuple:
    mean = sum(values) / len(values)
    variance = sum([(value - mean) * (value - mean) for value in values]) / max(len(values) - 1, 1)
    return mean, max(math.sqrt(variance / len(values)), 1e-12)

def keep_testing_rule(z: float, progress: float) -> float:
    """A race goes on at 0 or more. `z` is the challenger's lead in standard errors."""
    return z - 1.5 * progress + 0.2

def accept_rule(z: float, scarcity: float) -> float:
    """A challenger that has sat every exam wins above 0. `scarcity` is 1 with ten samples, when luck is easily had."""
    return z - 1.2 - 2.0 * scarcity
