# How the improver rewrites its own rules. It mutates them much as the textbook mutates a formula, and keeps what
# proves better. The queries and steps for that come out of the same budget as the search.
#
# The variation rule is a choice among operators. A mutant of one joins them if its children often beat the champion on
# an instance or two. Those children are only measured, so no mutant makes a program before it is installed.

TRIAL_SHARE = 0.4
TRIAL_CASES = 2
MAX_TRIAL_CHILDREN = 16
PASSING_CREDIT = 8
MAX_LATER_OPERATORS = 6
MAX_OPERATOR_CHARS = 80

def better_variation(ctx: struct, champion: struct, queries: int) -> dict[str, str]:
    """The variation rule with the mutants that pass a trial, if any does. It keeps its first operator, and the latest."""
    rule = read_rule(ctx, ctx.improver, "variation_rule")
    operators = alternatives(rule.parts[0])
    reserve = max(ctx.remaining()["queries"] - queries, TRIAL_CASES * MAX_TRIAL_CHILDREN)
    joined = []
    for _ in range(MAX_CHILDREN):
        if ctx.remaining()["queries"] <= reserve:
            break
        parent = runnable(ctx, pick(ctx, operators + joined), VARIATION_LEAVES, VARIATION_BUILDERS | {"replace": None, "either": None}, "replace(fresh)")
        mutant = mutated(ctx, parent, VARIATION_FUNCTIONS, VARIATION_LEAVES, 1)
        if mutant not in operators + joined and len(mutant) <= MAX_OPERATOR_CHARS and passes_trial(ctx, mutant, champion):
            joined.append(mutant)
    kept = operators[:1] + (operators[1:] + joined)[-MAX_LATER_OPERATORS:]
    return {"variation_rule": "either(%s)" % ", ".join(kept)} if joined else {}

def passes_trial(ctx: struct, operator: str, champion: struct) -> bool:
    """A sequential test of whether more than a third of its children beat the champion on some of a few instances."""
    credit = 0
    for _ in range(MAX_TRIAL_CHILDREN):
        formula = run_variation(ctx, operator, variation_inputs(ctx, champion.formula))
        child = with_rule(champion.program, champion.formula, formula)
        cases = random_slices(ctx, champion)(0, TRIAL_CASES)
        results = ctx.evaluate(child, cases)["results"] if is_worth_testing(formula, champion) else []
        credit += 2 if any([result["score"] > champion.scores[result["case"]] for result in results]) else -1
        if credit < 0 or credit >= PASSING_CREDIT:
            break
    return credit >= PASSING_CREDIT

def alternatives(node: dict) -> list[str]:
    if node["kind"] == "call" and node["children"][0]["text"] == "either":
        return [text for operand in operands_of(node) for text in alternatives(operand)]
    return [node["text"]]

def run_variation(ctx: struct, text: str, inputs: dict) -> str:
    functions = VARIATION_BUILDERS | {"replace": inputs["replace"], "either": inputs["either"]}
    return values_of(parsed(ctx, text), {name: [value] for name, value in inputs.items()}, functions, 1)[0]

# Mutants of the other two rules are scored on tests that are already paid for, by replaying them from the history. Wins
# are rare, so each of the closest tests is replayed as a narrow win and as a narrow loss.

SAMPLED_TESTS = 1
TYPICAL_TESTS = 12
CLOSE_TESTS = 4
NARROW_WIN = 1.5  # In standard errors of a complete test.
REPLAYS = 48
STOP_MUTANTS = 100
ACCEPT_MUTANTS = 20
MAX_RULE_PARTS = 15
REQUIRED_ADVANTAGE = 1.1

def worth_keeping(tests: list[dict]) -> list[dict]:
    typical, close = typical_tests(tests), close_tests(tests)
    return [test for test in tests if test in typical or test in close]

def typical_tests(tests: list[dict]) -> list[dict]:
    """The latest of those that no stop rule has selected. They show what a test costs."""
    return [test for test in tests if test["is_typical"]][-TYPICAL_TESTS:]

def close_tests(tests: list[dict]) -> list[dict]:
    """Those in which the two sides differed, and by least."""
    differing = [test for test in tests if sum(test["gains"]) != 0]
    return sorted(differing, key = lambda test: abs(sum(test["gains"])))[:CLOSE_TESTS]

def better_testing(ctx: struct, tests: list[dict]) -> dict[str, str]:
    """The rules that hill climbing ends with, where they are also better on replays that it did not use."""
    if not typical_tests(tests) or not close_tests(tests):
        return {}
    replays, fresh = draw_replays(ctx, tests), draw_replays(ctx, tests)
    better = {}
    for name, installed, merit, mutants, plain in [
        ("stop_rule", stop_rule, stop_merit, STOP_MUTANTS, "0"),
        ("accept_rule", accept_rule, accept_merit, ACCEPT_MUTANTS, "lead"),
    ]:
        own = read_rule(ctx, ctx.improver, name)
        best = runnable(ctx, own.text, own.inputs, ARITHMETIC, plain)
        best_merit = merit(partial(rule_values, best), replays)
        for _ in range(mutants):
            mutant = as_rule(ctx, mutated(ctx, best, RULE_FUNCTIONS, own.inputs + [None], 2), own.inputs)
            found = merit(partial(rule_values, mutant), replays) if len(mutant.parts) <= MAX_RULE_PARTS else -math.inf
            if (found, -len(mutant.parts)) > (best_merit, -len(best.parts)):
                best, best_merit = mutant, found
        to_beat = merit(partial(installed_values, installed, own.inputs), fresh)
        if merit(partial(rule_values, best), fresh) > REQUIRED_ADVANTAGE * max(0, to_beat):
            better[name] = best.text
    return better

def draw_replays(ctx: struct, tests: list[dict]) -> struct:
    """Tests as they might have gone on other instances, by the bootstrap: first the typical ones, then the close ones.

    Each look has a column for each input of the rules, with a row for each replay."""
    typical, close = typical_tests(tests), close_tests(tests)
    ends = batch_ends(len(ctx.cases))
    samples = [typical[number % len(typical)]["gains"] for number in range(REPLAYS)]
    for number in range(2 * REPLAYS):
        gains = close[number // 2 % len(close)]["gains"]
        lead, error = lead_and_error(gains)
        samples.append([gain - lead + (NARROW_WIN if number % 2 else -NARROW_WIN) * error for gain in gains])
    drawn = [[gains[int(ctx.random() * len(gains))] for _ in ctx.cases] for gains in samples]
    looks = []
    for end in ends:
        leads, errors = zip(*[lead_and_error(gains[:end]) for gains in drawn])
        looks.append({"lead": leads, "error": errors, "progress": [end / ends[-1]] * len(drawn)})
    return struct(ends = ends, looks = looks, true_gains = [sum(gains) / len(gains) for gains in samples])

def stop_merit(values: typing.Callable, replays: struct) -> float:
    """The gain of the winners that it lets through, over the queries that it spends on typical tests."""
    running = [row for row, gain in enumerate(replays.true_gains) if row < REPLAYS or gain > 0]
    queries = REPLAYS * replays.ends[0]
    for look, inputs in enumerate(replays.looks[:-1]):
        running = [row for row, value in zip(running, values(inputs, running)) if not value > 0]
        queries += len([row for row in running if row < REPLAYS]) * (replays.ends[look + 1] - replays.ends[look])
    return sum([replays.true_gains[row] for row in running if row >= REPLAYS]) / queries

def accept_merit(values: typing.Callable, replays: struct) -> float:
    rows = list(range(len(replays.true_gains)))
    return sum([gain for gain, value in zip(replays.true_gains, values(replays.looks[-1], rows)) if value > 0])

def installed_values(rule: typing.Callable, inputs: list[str], look: dict[str, list], rows: list[int]) -> list[float]:
    return [float(rule(*[look[name][row] for name in inputs])) for row in rows]

def rule_values(rule: struct, look: dict[str, list], rows: list[int]) -> list[float]:
    return values_of(rule.parts[0], {name: [look[name][row] for row in rows] for name in rule.inputs}, ARITHMETIC, len(rows))

def values_of(node: dict, inputs: dict[str, list], functions: dict, count: int) -> list:
    """What an expression gives for each of `count` rows of inputs. This is how a mutant runs before it is installed."""
    if node["kind"] == "name":
        return inputs[node["label"]]
    if node["kind"] == "number":
        return [float(node["label"])] * count
    operands = [values_of(operand, inputs, functions, count) for operand in operands_of(node)]
    function = functions[function_name(node)]
    return [function(*row) for row in zip(*operands)]

def function_name(node: dict) -> str:
    return node["children"][0]["text"] if node["kind"] == "call" else {"unary": "unary "}.get(node["kind"], "") + node["label"]

def runnable(ctx: struct, text: str, inputs: list[str], functions: dict, otherwise: str) -> struct:
    """The rule to start mutating from: this one if `values_of` can run it, and else a plain one."""
    rule = as_rule(ctx, text, inputs)
    for part in rule.parts:
        is_known = part["label"] in inputs if part["kind"] == "name" else part["kind"] != "string" and function_name(part) in functions
        if not is_known and not (part["kind"] == "number" and "+" in functions):
            return as_rule(ctx, otherwise, inputs)
    return rule

ARITHMETIC = {"+": lambda a, b: a + b, "-": lambda a, b: a - b, "*": lambda a, b: a * b, "unary -": lambda a: -a, "min": min, "max": max, "abs": abs}

def with_rules(ctx: struct, new_rules: dict[str, str]) -> dict[str, str]:
    files = ctx.improver
    for name, text in new_rules.items():
        files = with_rule(files, read_rule(ctx, files, name), text)
    return files
