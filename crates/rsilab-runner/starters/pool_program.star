# Solves one case of a pool: spends its queries on the most promising candidates and recommends the best that it saw.
# The history, when there is one, holds a prior from other cases. Without it, the first choice is a blind one.

WIDTH = 32

def promise_rule(usual: float, spread: float, rescue: float, hint: float, overlap: float, progress: float) -> float:
    """The candidate with the highest value is queried next. Outcomes are in standard deviations, higher being better.

    usual: its mean in past cases.  spread: how much that varied.  rescue: what it added to the best few others.
    hint: what this case's results say of it.  overlap: its likeness to those already tried.  progress: from 0 to 1."""
    return usual + hint

def solve(ctx: struct) -> int:
    memory = {entry.get("kind"): entry for entry in ctx.history if type(entry) == "dict"}
    prior = memory.get("prior", {"scale": 1.0, "place": {}, "levels": {}})
    dials = {"trust": 0.5, "blend": 0.3} | memory.get("dials", {})
    sign = 1 if ctx.task["direction"] == "maximize" else -1
    turns = min(ctx.task["limits"]["queries"], len(ctx.candidates))

    queue = ranked(ctx, prior, dials["blend"], turns)
    options, best, best_score, surprises = [], queue[-1]["index"], -math.inf, []
    for turn in range(turns):
        options += [queue.pop() for _ in range(min(WIDTH - len(options), len(queue)))]
        level = sum(surprises) / max(len(surprises), 1)
        trust = dials["trust"] / math.sqrt(max(len(surprises), 1))
        promises = [
            promise_rule(o["usual"], o["spread"], o["rescue"], trust * (o["echo"] - level * o["overlap"]), o["overlap"], turn / turns)
            for o in options
        ]
        chosen = options.pop(promises.index(max(promises)))
        outcome = ctx.query(chosen["index"])
        if outcome == None:
            continue
        if sign * outcome > best_score:
            best, best_score = chosen["index"], sign * outcome
        surprises.append(sign * outcome / prior["scale"] - chosen["usual"])
        for option in options:
            like = likeness(ctx, prior, chosen, option)
            option["overlap"] += like
            option["echo"] += like * surprises[-1]
    return best

def ranked(ctx: struct, prior: dict, blend: float, turns: int) -> list[dict]:
    """The candidates worth a look, the best last: the prior's shortlist, and others if that is too short."""
    places = [prior["place"].get(str(candidate.values())) for candidate in ctx.candidates]
    options = []
    for index, place in enumerate(places):
        if place != None:
            own, by_parts, spread, rescue = prior["facts"][place]
            options.append(option(index, place, own + blend * (by_parts - own), spread, rescue))
    if len(options) < max(2 * turns, WIDTH // 2):
        for index, candidate in enumerate(ctx.candidates):
            if places[index] == None:
                options.append(option(index, None, sum([prior["levels"].get(str(level), 0) for level in candidate.items()]), 1, 0))
    return sorted(options, key = lambda o: o["usual"] + o["rescue"])

def option(index: int, place: int | None, usual: float, spread: float, rescue: float) -> dict:
    return {"index": index, "place": place, "usual": usual, "spread": spread, "rescue": rescue, "overlap": 0, "echo": 0}

def likeness(ctx: struct, prior: dict, a: dict, b: dict) -> float:
    """Their correlation in past cases; failing that, the share of their columns that agree."""
    if a["place"] != None and b["place"] != None:
        return prior["correlation"][a["place"]][b["place"]]
    first, second = ctx.candidates[a["index"]], ctx.candidates[b["index"]]
    return len([column for column in first if first[column] == second[column]]) / len(first)
