# A successor is judged by its descendants. It and its parent each search on from the champion with the same queries and
# seed, and the one that ends with the better program takes over. That program is kept, so little is wasted.

def improve(ctx: struct) -> dict:
    left = ctx.remaining()
    queries = left["queries"] // left["attempts"]
    if "improver" not in ctx.editable or left["attempts"] < 4 or ctx.attempt % 2:
        return search_only(ctx, left["queries"] - queries)
    name = pick(ctx, ["variation_rule", "variation_rule", "stop_rule"])
    rule = read_rule(ctx, ctx.improver, name)
    if name == "stop_rule":
        text = mutated(ctx, rule, RULE_FUNCTIONS, rule.inputs + [None], 1)
    else:
        text = mutated(ctx, as_rule(ctx, pick(ctx, alternatives(rule.parts[0])), []), VARIATION_FUNCTIONS, VARIATION_LEAVES, 1)
        text = "either(%s)" % ", ".join(alternatives(rule.parts[0]) + [text])
    successor = with_rule(ctx.improver, rule, text)
    old, new = [ctx.trial(improver, {"queries": queries, "attempts": 1}, seed = ctx.attempt) for improver in [ctx.improver, successor]]
    is_better = new["mean"] > old["mean"]
    best = new if is_better else old
    scores = {result["case"]: result["score"] for result in best["results"]}
    answer = kept(as_champion(ctx, best["program"], scores))
    return answer | {"improver": successor} if is_better else answer

def search_only(ctx: struct, reserve: int) -> dict:
    if "program" not in ctx.editable:
        return {}
    return kept(search(ctx, as_champion(ctx, ctx.program, known_scores(ctx)), reserve, 0)[0])

def kept(champion: struct) -> dict:
    return {"program": champion.program, "history": [record_of(champion)]}
