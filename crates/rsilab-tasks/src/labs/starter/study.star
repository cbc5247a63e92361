# LABS. Part of each attempt goes to looking for good sequences, and the history keeps the best at each length.

PARAMETERS = {"borrow": 0.5}

def gather_knowledge(ctx: struct, knowledge: list, attempt_queries: int) -> list:
    if "history" not in ctx.editable or max_queries(ctx, ctx.cases) > attempt_queries * min(0.5, record_search_rule(1 / ctx.attempt)):
        return knowledge
    earlier = [entry["best"] for entry in knowledge if kind_of(entry) == "records"]
    best = dict(earlier[-1]) if earlier else {}
    for result in ctx.evaluate(ctx.program, seed = -ctx.attempt, trace = True)["results"]:
        if result["error"] == None and result["score"] > best.get(result["case"], {"score": 0})["score"]:
            best[result["case"]] = {"score": result["score"], "sequence": result["recommendation"]["sequence"]}
    return [entry for entry in knowledge if kind_of(entry) != "records"] + [{"kind": "records", "best": best}]

def make_batches(ctx: struct, knowledge: list, round: int) -> list[struct]:
    return seeded_batches(ctx, knowledge, round)

def record_search_rule(earliness: float) -> float:
    """The largest part of an attempt's queries that may go to looking for records. `earliness` falls from 1 to 0."""
    return earliness
