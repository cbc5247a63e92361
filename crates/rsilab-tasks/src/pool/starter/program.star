# Solves one case of a pool: spends its queries on the most promising candidates and recommends the best that it saw.
# The history, when there is one, holds a prior from other cases. Without it, the first choice is arbitrary.

MAX_OPTIONS = 24

def promise_rule(past_mean: float, past_spread: float, rescue: float, update: float, overlap: float, progress: float) -> float:
    """The candidate with the highest value is queried next. Outcomes are in standard deviations, higher being better.

    past_mean, past_spread: the mean and the standard deviation of its outcomes in past cases
    rescue:   what it added, in past cases, to the best few other candidates
    update:   how this case's results so far shift its expected outcome
    overlap:  its mean similarity to the candidates that have been queried
    progress: the share of this case's queries that is spent, from 0 to 1"""
    return past_mean + update

def solve(ctx: struct) -> int:
    entries = {entry.get("kind"): entry for entry in ctx.history if type(entry) == "dict"}
    prior = entries.get("prior") or entries.get("fold") or {"scale": 1.0, "place": {}, "levels": {}}
    parameters = {"trust": 0.5, "blend": 0.3} | entries.get("dials", {})
    sign = 1 if ctx.task["direction"] == "maximize" else -1
    query_count = min(ctx.task["limits"]["queries"], len(ctx.candidates))

    # An option is [past_mean, past_spread, rescue, evidence, overlap, place in the prior, index].
    # A surprise is an outcome minus its past mean, and `evidence` sums the surprises, weighted by similarity.
    queue = initial_options(ctx, prior, parameters["blend"], query_count)
    options = []
    best = queue[-1][-1]
    best_score = -math.inf
    surprises = []
    for step in range(query_count):
        options += [queue.pop() for _ in range(min(MAX_OPTIONS - len(options), len(queue)))]
        mean_surprise = sum(surprises) / max(len(surprises), 1)
        trust = parameters["trust"] / math.sqrt(max(len(surprises), 1))
        progress = step / query_count
        tried = max(step, 1)
        promises = [
            promise_rule(past_mean, past_spread, rescue, trust * (evidence - mean_surprise * overlap), overlap / tried, progress)
            for past_mean, past_spread, rescue, evidence, overlap, _, _ in options
        ]
        past_mean, _, _, _, _, place, index = options.pop(promises.index(max(promises)))
        outcome = ctx.query(index)
        if outcome == None:
            continue
        if sign * outcome > best_score:
            best = index
            best_score = sign * outcome
        surprise = sign * outcome / prior["scale"] - past_mean
        surprises.append(surprise)
        if step + 1 < query_count:
            correlations = prior["correlation"][place] if place != None else None
            for option in options:
                similarity = correlations[option[5]] if correlations and option[5] != None else shared_columns(ctx, index, option[6])
                option[3] += similarity * surprise
                option[4] += similarity
    return best

def initial_options(ctx: struct, prior: dict, blend: float, query_count: int) -> list[list]:
    """The options worth a look, the best last: the prior's shortlist, and others if that is too short."""
    known = prior["place"]
    places = [known.get(str(candidate.values())) for candidate in ctx.candidates] if known else [None] * len(ctx.candidates)
    options = []
    for index, place in enumerate(places):
        if place != None:
            own_mean, mean_by_levels, past_spread, rescue = prior["facts"][place]
            options.append([own_mean + blend * (mean_by_levels - own_mean), past_spread, rescue, 0, 0, place, index])
    if len(options) < max(2 * query_count, MAX_OPTIONS // 2):
        levels = prior["levels"]
        for index, candidate in enumerate(ctx.candidates):
            if places[index] == None:
                past_mean = sum([levels.get(str(level), 0) for level in candidate.items()]) if levels else 0
                options.append([past_mean, 1, 0, 0, 0, None, index])
    return sorted(options, key = lambda option: option[0] + option[2])

def shared_columns(ctx: struct, a: int, b: int) -> float:
    """The similarity of candidates that the prior does not cover: the share of their columns that agree."""
    first = ctx.candidates[a]
    second = ctx.candidates[b]
    return len([column for column in first if first[column] == second[column]]) / len(first)
