# Testing. A batch is some cases, the history that a program may use on them, and a seed. Its `units` name the
# independent sample that each case belongs to.

MAX_CHALLENGERS = 500
MAX_BATCH_CASES = 12

def race(ctx: struct, champion: struct, challenger: struct, batches: list, champion_scores: dict) -> bool | None:
    """Whether the challenger beats the champion on the same batches. It stops early if the challenger falls behind.

    None if the budget ends first. `champion_scores` caches the champion's scores by batch, from race to race."""
    gains = {}
    z = 0.0
    for done, batch in enumerate(shuffled(ctx, batches), 1):
        key = "%d %s" % (batch.seed, hash(str(batch.cases)))
        if ctx.remaining()["queries"] <= max_queries(ctx, batch.cases) * (1 if key in champion_scores else 2):
            return None
        if key not in champion_scores:
            champion_scores[key] = score_batch(ctx, champion, batch)
        for unit, champion_score, challenger_score in zip(batch.units, champion_scores[key], score_batch(ctx, challenger, batch)):
            gains.setdefault(unit, []).append(challenger_score - champion_score)
        gain, error = mean_and_error([sum(values) / len(values) for values in gains.values()])
        z = gain / error
        if done < len(batches) and keep_testing_rule(z, done / len(batches)) < 0:
            return False
    return accept_rule(z, 10 / len(gains)) > 0

def score_batch(ctx: struct, system: struct, batch: struct) -> list[float]:
    history = batch.history + ([system.parameters] if system.parameters else [])
    return [result["score"] for result in ctx.evaluate(system.program, batch.cases, batch.seed, history)["results"]]

def max_queries(ctx: struct, cases: list[str]) -> int:
    """The most that one run on these cases can cost: its queries, and one more for each case's score."""
    return len(cases) * (ctx.task["limits"]["queries"] + 1)

def seeded_batches(ctx: struct, history: list, round: int) -> list[struct]:
    """For a history that reveals no case's answer: each run of a case with a new seed is then an independent sample."""
    count = max(6, min(len(ctx.cases) // 8, 24))
    batches = []
    for index in range(count):
        stride = math.ceil(len(ctx.cases) / MAX_BATCH_CASES)
        cases = ctx.cases[index % stride::stride]
        seed = round * count + index
        batches.append(struct(cases = cases, history = history, seed = seed, units = [(case, seed) for case in cases]))
    return batches

def mean_and_error(values: list[float]) -> tuple:
    mean = sum(values) / len(values)
    variance = sum([(value - mean) * (value - mean) for value in values]) / max(len(values) - 1, 1)
    return mean, max(math.sqrt(variance / len(values)), 1e-12)

def keep_testing_rule(z: float, progress: float) -> float:
    """A race goes on at 0 or more. `z` is the challenger's lead in standard errors."""
    return z - 1.5 * progress + 0.2

def accept_rule(z: float, scarcity: float) -> float:
    """After the last batch, a challenger wins above 0. `scarcity` is 10 / samples: fewer samples need a larger lead."""
    return z - 1.2 - 2.0 * scarcity
