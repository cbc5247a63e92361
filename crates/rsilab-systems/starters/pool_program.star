# Solves one case of a pool: spends its queries on the most promising candidates and recommends the best that it saw.
# The history, when there is one, holds a prior from other cases. Without it, the first choice is a blind one.

WIDTH = 24

def promise_rule(usual: float, spread: float, rescue: float, hint: float, overlap: float, progress: float) -> float:
    """The candidate with the highest value is queried next. Outcomes are in standard deviations, higher being better.

    usual: its mean in past cases.  spread: how much that varied.  rescue: what it added to the best few others.
    hint: what this case's results say of it.  overlap: its mean likeness to those tried.  progress: from 0 to 1."""
    return usual + hint

def solve(ctx: struct) -> int:
    memory = {entry.get("kind"): entry for entry in ctx.history if type(entry) == "dict"}
    prior = memory.get("prior") or memory.get("fold") or {"scale": 1.0, "place": {}, "levels": {}}
    dials = {"trust": 0.5, "blend": 0.3} | memory.get("dials", {})
    sign = 1 if ctx.task["direction"] == "maximize" else -1
    turns = min(ctx.task["limits"]["queries"], len(ctx.candidates))

    # An option is [usual, spread, rescue, echo, overlap, place in the prior, index].
    queue = ranked(ctx, prior, dials["blend"], turns)
    options, best, best_score, surprises = [], queue[-1][-1], -math.inf, []
    for turn in range(turns):
        options += [queue.pop() for _ in range(min(WIDTH - len(options), len(queue)))]
        level, trust = sum(surprises) / max(len(surprises), 1), dials["trust"] / math.sqrt(max(len(surprises), 1))
        progress, tried = turn / turns, max(turn, 1)
        promises = [
            promise_rule(usual, spread, rescue, trust * (echo - level * overlap), overlap / tried, progress)
            for usual, spread, rescue, echo, overlap, _, _ in options
        ]
        usual, _, _, _, _, place, index = options.pop(promises.index(max(promises)))
        outcome = ctx.query(index)
        if outcome == None:
            continue
        if sign * outcome > best_score:
            best, best_score = index, sign * outcome
        surprise = sign * outcome / prior["scale"] - usual
        surprises.append(surprise)
        correlations = prior["correlation"][place] if place != None else None
        for option in options if turn + 1 < turns else []:
            like = correlations[option[5]] if correlations and option[5] != None else likeness(ctx, index, option[6])
            option[3] += like * surprise
            option[4] += like
    return best

def ranked(ctx: struct, prior: dict, blend: float, turns: int) -> list[list]:
    """The options worth a look, the best last: the prior's shortlist, and others if that is too short."""
    known = prior["place"]
    places = [known.get(str(candidate.values())) for candidate in ctx.candidates] if known else [None] * len(ctx.candidates)
    options = []
    for index, place in enumerate(places):
        if place != None:
            own, by_parts, spread, rescue = prior["facts"][place]
            options.append([own + blend * (by_parts - own), spread, rescue, 0, 0, place, index])
    if len(options) < max(2 * turns, WIDTH // 2):
        levels = prior["levels"]
        for index, candidate in enumerate(ctx.candidates):
            if places[index] == None:
                usual = sum([levels.get(str(level), 0) for level in candidate.items()]) if levels else 0
                options.append([usual, 1, 0, 0, 0, None, index])
    return sorted(options, key = lambda option: option[0] + option[2])

def likeness(ctx: struct, a: int, b: int) -> float:
    """For candidates with no common past: the share of their columns that agree."""
    first, second = ctx.candidates[a], ctx.candidates[b]
    return len([column for column in first if first[column] == second[column]]) / len(first)
