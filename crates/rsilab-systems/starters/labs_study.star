# LABS. Part of each attempt goes to looking for good sequences, and the history keeps the best at each length.

DIALS = {"borrow": 0.5}

def study(ctx: struct, knowledge: list, share: int) -> list:
    if "history" not in ctx.editable or price(ctx, ctx.cases) > share * min(0.5, hunt_rule(1 / ctx.attempt)):
        return knowledge
    best = dict(([entry["best"] for entry in knowledge if kind_of(entry) == "records"] or [{}])[-1])
    for result in ctx.evaluate(ctx.program, seed = -ctx.attempt, trace = True)["results"]:
        if result["error"] == None and result["score"] > best.get(result["case"], {"score": 0})["score"]:
            best[result["case"]] = {"score": result["score"], "sequence": result["recommendation"]["sequence"]}
    return [entry for entry in knowledge if kind_of(entry) != "records"] + [{"kind": "records", "best": best}]

def exams(ctx: struct, knowledge: list, round: int) -> list[struct]:
    return plain_exams(ctx, knowledge, round)

def hunt_rule(youth: float) -> float:
    """The largest part of an attempt's queries that may go to looking for records. `youth` falls from 1 to 0."""
    return youth
