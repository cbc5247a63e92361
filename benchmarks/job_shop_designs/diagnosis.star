# The improver diagnoses its own failures, at no cost in queries. It notes how each operator's children ended. It
# shortens the steps of one whose children mostly lose at once, lengthens those of one whose children mostly change
# nothing, and turns a term that won into an operator of its own.

ENOUGH_CHILDREN = 20
MAX_OPERATORS = 10

def improve(ctx: struct) -> dict:
    if "program" not in ctx.editable:
        return {}
    left = ctx.remaining()
    reserve = left["queries"] - left["queries"] // left["attempts"]
    champion = as_champion(ctx, ctx.program, known_scores(ctx))
    operators = alternatives(read_rule(ctx, ctx.improver, "variation_rule").parts[0])
    notes = [entry["endings"] for entry in ctx.history if kind_of(entry) == "endings"]
    endings = {operator: list(notes[0].get(operator, []) if notes else [])[-2 * ENOUGH_CHILDREN:] for operator in operators}
    winners = []
    for _ in range(MAX_CHILDREN):
        if ctx.remaining()["queries"] < max(reserve + 1, len(ctx.cases)):
            break
        number = int(ctx.random() * len(operators))
        inputs = variation_inputs(ctx, champion.formula) | {"either": partial(choice_at, number)}
        formula = variation_rule(**inputs)
        if not is_worth_testing(formula, champion):
            continue
        child = with_rule(champion.program, champion.formula, formula)
        scores = test(ctx, child, champion, True)
        lead, error = lead_and_error(gains_over(champion, scores) or [-1])
        endings[operators[number]].append("same" if not lead and not error else "wild" if len(scores) <= FIRST_BATCH else "close")
        if len(scores) == len(ctx.cases) and accept_rule(lead, error) > 0:
            champion = as_champion(ctx, child, scores)
            winners.append(operators[number].replace("feature", repr(inputs["feature"])))

    answer = {"program": champion.program, "history": [record_of(champion), {"kind": "endings", "endings": endings}]}
    treated = [with_steps_for(operator, endings[operator]) for operator in operators]
    treated = (treated + [winner for winner in winners if winner not in operators + treated])[:MAX_OPERATORS]
    if "improver" in ctx.editable and treated != operators:
        answer["improver"] = with_rules(ctx, {"variation_rule": "either(%s)" % ", ".join(treated)})
    return answer

def choice_at(number: int, *choices: str) -> str:
    return choices[number % len(choices)]

def with_steps_for(operator: str, endings: list[str]) -> str:
    if len(endings) < ENOUGH_CHILDREN or not operator.startswith(("plus", "minus")):
        return operator
    share = lambda ending: len([found for found in endings if found == ending]) / len(endings)
    factor = "0.5" if share("wild") > 0.5 else "2" if share("same") > 0.3 else None
    return operator.replace("weight", "times(%r, weight)" % factor) if factor else operator
