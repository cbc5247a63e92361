# What the rules are given, and what they decide:
#
#   variation_rule  makes a child, out of the champion's `formula`, a random `part` of it, a `fresh` random tree, a
#                   random `feature` and a random `weight`. `replace(x)` is the formula with x in place of the part,
#                   and `either` picks one of its operands at random.
#   stop_rule       gives up a test above 0. `lead` is the child's mean lead so far, `error` its standard error, and
#                   `progress` the share of the instances that it has run.
#   accept_rule     makes the child the champion above 0, after a complete test.
#
# A rule may be any code that ends by returning an expression. Only that expression is ever rewritten.
# The history holds the champion's scores, and the gains in some complete tests.

FIRST_BATCH = 4
MAX_FORMULA_CHARS = 400
MAX_CHILDREN = 2000

def improve(ctx: struct) -> dict:
    if "program" not in ctx.editable and "improver" not in ctx.editable:
        return {}
    left = ctx.remaining()
    reserve = left["queries"] - left["queries"] // left["attempts"]
    champion = as_champion(ctx, ctx.program, known_scores(ctx))
    tests = [entry for entry in ctx.history if kind_of(entry) == "test"]
    answer, new_rules = {}, {}

    # A revision pays only while most of the search is still to come.
    revises = "improver" in ctx.editable and (left["attempts"] > ctx.attempt or "program" not in ctx.editable)

    # The rules for testing are fitted again each time that the improver's experience has doubled.
    refits = revises and (ctx.attempt & (ctx.attempt - 1) == 0 or "program" not in ctx.editable)
    if revises:
        new_rules |= better_variation(ctx, champion, int(TRIAL_SHARE * (left["queries"] - reserve)))
    if "program" in ctx.editable:
        champion, new_tests = search(ctx, champion, reserve, SAMPLED_TESTS if refits else 0)
        tests = worth_keeping(tests + new_tests)
        answer["program"] = champion.program
        answer["history"] = tests + [record_of(champion)]
    if refits:
        new_rules |= better_testing(ctx, tests)
    if new_rules:
        answer |= {"improver": with_rules(ctx, new_rules), "hypothesis": "a better " + " and ".join(new_rules)}
    return answer

def kind_of(entry: typing.Any) -> str | None:
    return entry.get("kind") if type(entry) == "dict" else None

def known_scores(ctx: struct) -> dict[str, float]:
    """Of the installed program, by instance."""
    formula = read_rule(ctx, ctx.program, "priority_rule").text
    for entry in ctx.history:
        if kind_of(entry) == "champion" and entry["formula"] == formula and sorted(entry["scores"]) == sorted(ctx.cases):
            return entry["scores"]
    return {result["case"]: result["score"] for result in ctx.evaluate(ctx.program)["results"]}

def as_champion(ctx: struct, program: dict[str, str], scores: dict[str, float]) -> struct:
    order = sorted(ctx.cases, key = lambda _: ctx.random())
    return struct(program = program, formula = read_rule(ctx, program, "priority_rule"), scores = scores, order = order + order)

def random_slices(ctx: struct, champion: struct) -> typing.Callable:
    """Slices of the instances in a random order. Shuffling them for each child would take longer than most tests."""
    start = int(ctx.random() * len(ctx.cases))
    return lambda first, end: champion.order[start + first:start + min(end, len(ctx.cases))]

def record_of(champion: struct) -> dict:
    return {"kind": "champion", "formula": champion.formula.text, "scores": champion.scores}

def search(ctx: struct, champion: struct, reserve: int, sampled_tests: int) -> tuple:
    """Tests children until only `reserve` queries are left. Returns the last champion, and the complete tests.

    The first `sampled_tests` are never stopped."""
    tests, tried, has_stopped = [], set(), False
    for _ in range(MAX_CHILDREN):
        if ctx.remaining()["queries"] < max(reserve + 1, len(ctx.cases)):
            break
        formula = variation_rule(**variation_inputs(ctx, champion.formula))
        if formula in tried or not is_worth_testing(formula, champion):
            continue
        tried.add(formula)
        child = with_rule(champion.program, champion.formula, formula)
        scores = test(ctx, child, champion, may_stop = len(tests) >= sampled_tests)
        if len(scores) < len(ctx.cases):
            has_stopped = has_stopped or len(scores) > 0
            continue
        gains = gains_over(champion, scores)
        tests.append({"kind": "test", "gains": [math.round(gain, 2) for gain in gains], "is_typical": not has_stopped})
        if float(accept_rule(*lead_and_error(gains))) > 0:
            champion = as_champion(ctx, child, scores)
    return champion, tests

def variation_inputs(ctx: struct, formula: struct) -> dict:
    part = pick(ctx, formula.parts)
    return {
        "formula": formula.text,
        "part": part["text"],
        "fresh": random_tree(ctx, FORMULA_FUNCTIONS, formula.inputs + [None, None], 2),
        "feature": pick(ctx, formula.inputs),
        "weight": random_weight(ctx),
        "replace": lambda term: ctx.syntax.edit(formula.text, part, term) or formula.text,
        "either": lambda *choices: pick(ctx, choices),
    }

def is_worth_testing(formula: str, champion: struct) -> bool:
    return formula != champion.formula.text and len(formula) <= max(MAX_FORMULA_CHARS, len(champion.formula.text))

def test(ctx: struct, child: dict[str, str], champion: struct, may_stop: bool) -> dict[str, float]:
    """The child's scores on the instances, in a random order, until it is stopped. One that fails has none."""
    cases_between = random_slices(ctx, champion)
    scores = {}
    for end in batch_ends(len(ctx.cases)):
        if scores and may_stop:
            lead, error = lead_and_error(gains_over(champion, scores))
            if float(stop_rule(lead, error, len(scores) / len(ctx.cases))) > 0:
                break
        for result in ctx.evaluate(child, cases_between(len(scores), end))["results"]:
            if result["error"]:
                return {}
            scores[result["case"]] = result["score"]
    return scores

def gains_over(champion: struct, scores: dict[str, float]) -> list[float]:
    return [score - champion.scores[case] for case, score in scores.items()]

def batch_ends(count: int) -> list[int]:
    """How many instances have run each time that a test is looked at."""
    return [FIRST_BATCH << power for power in range(12) if FIRST_BATCH << power < count] + [count]

def lead_and_error(gains: list[float]) -> tuple:
    lead = sum(gains) / len(gains)
    variance = sum([(gain - lead) * (gain - lead) for gain in gains]) / max(1, len(gains) - 1)
    return lead, math.sqrt(variance / len(gains))
