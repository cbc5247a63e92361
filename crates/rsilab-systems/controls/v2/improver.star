# The `fixed-search` control. Every challenger is a few random edits of the starting program, drawn the same way from
# first to last; results decide only which one is kept. It has the starting improver's operators and tests.

def improve(ctx: struct) -> dict:
    left = ctx.remaining()
    champion, papers, marks = struct(program = ctx.program, dials = None), plain_exams(ctx, list(ctx.history), ctx.attempt), {}
    for _ in range(MAX_CHALLENGERS):
        if ctx.remaining()["queries"] <= left["queries"] - left["queries"] // left["attempts"]:
            break
        files = ctx.initial
        for _ in range(pick(ctx, [1, 1, 2, 3])):
            files = mutate(ctx, files, [1] * len(OPERATORS), []).files
        challenger = struct(program = files, dials = None)
        won = race(ctx, champion, challenger, papers, marks)
        if won == None:
            break
        if won:
            champion, marks = challenger, {}
    return {"program": champion.program}

# Testing. An exam is some cases, the memory that a program may use on them, and a seed; `units` names the independent
# samples that the cases belong to.

MAX_CHALLENGERS = 500

def race(ctx: struct, champion: struct, challenger: struct, exams: list, marks: dict) -> bool | None:
    """Whether the challenger beats the champion in paired exams, stopping as soon as it looks hopeless.

    None if the budget ends first. `marks` keeps the champion's scores from race to race."""
    gains, z = {}, 0.0
    for done, exam in enumerate(shuffled(ctx, exams), 1):
        key = "%d %s" % (exam.seed, hash(str(exam.cases)))
        if ctx.remaining()["queries"] <= price(ctx, exam.cases) * (1 if key in marks else 2):
            return None
        if key not in marks:
            marks[key] = sit(ctx, champion, exam)
        for unit, theirs, ours in zip(exam.units, marks[key], sit(ctx, challenger, exam)):
            gains.setdefault(unit, []).append(ours - theirs)
        gain, error = mean_and_error([sum(values) / len(values) for values in gains.values()])
        z = gain / error
        if done < len(exams) and keep_testing_rule(z, done / len(exams)) < 0:
            return False
    return accept_rule(z, 10 / len(gains)) > 0

def sit(ctx: struct, entrant: struct, exam: struct) -> list[float]:
    history = exam.memory + ([entrant.dials] if entrant.dials else [])
    return [result["score"] for result in ctx.evaluate(entrant.program, exam.cases, exam.seed, history)["results"]]

def price(ctx: struct, cases: list[str]) -> int:
    return len(cases) * (ctx.task["limits"]["queries"] + 1)

def plain_exams(ctx: struct, memory: list, round: int) -> list[struct]:
    """Exams for a memory that gives no case away, so that every run with a new seed is a new sample."""
    count = max(6, min(len(ctx.cases) // 8, 24))
    papers = []
    for index in range(count):
        cases, seed = ctx.cases[index % math.ceil(len(ctx.cases) / 12)::math.ceil(len(ctx.cases) / 12)], round * count + index
        papers.append(struct(cases = cases, memory = memory, seed = seed, units = [(case, seed) for case in cases]))
    return papers

def mean_and_error(values: list[float]) -> tuple:
    mean = sum(values) / len(values)
    variance = sum([(value - mean) * (value - mean) for value in values]) / max(len(values) - 1, 1)
    return mean, max(math.sqrt(variance / len(values)), 1e-12)

def keep_testing_rule(z: float, progress: float) -> float:
    """A race goes on at 0 or more. `z` is the challenger's lead in standard errors."""
    return z - 1.5 * progress + 0.2

def accept_rule(z: float, scarcity: float) -> float:
    """A challenger that has sat every exam wins above 0. `scarcity` is 1 with ten samples, when luck is easily had."""
    return z - 1.2 - 2.0 * scarcity

# Editing. An operator looks at one term of a syntax tree and returns the text to put in its place, in which `@` stands
# for the term itself, or None if it has nothing to offer.

ARITHMETIC = ["+", "-", "*", "/"]
MAX_TERMS = 40

def mutate(ctx: struct, files: dict[str, str], weights: list[float], relatives: list[dict]) -> struct:
    """The files with a few edits. Code that has no rules has any of its numbers and arithmetic edited."""
    functions = [(path, name) for path, text in files.items() for name in ctx.syntax.functions(text)]
    functions = [place for place in functions if place[1].endswith("_rule")] or [(path, "") for path in files if path.endswith(".star")]
    files, edits, wanted = dict(files), [], min(4, edit_count_rule(ctx.random()))
    for _ in range(20 if functions else 0):
        path, name = pick(ctx, functions)
        function = ctx.syntax.parse(files[path], name or None)
        terms = terms_of(function, name.endswith("_rule"))
        if not terms:
            continue
        cousin = ctx.syntax.parse(pick(ctx, relatives).get(path, ""), name or None) if relatives else None
        kit = struct(
            rule = name,
            inputs = [node["label"] for node in (function["children"] if name.endswith("_rule") else terms) if node["kind"] in ["parameter", "name"]] or ["1"],
            donors = terms_of(cousin, name.endswith("_rule")) if cousin else terms,
        )
        term = terms[0] if ctx.random() < whole_rule(len(terms) / MAX_TERMS) else pick(ctx, terms)
        operator = pick_weighted(ctx, list(OPERATORS), weights)
        template = OPERATORS[operator](ctx, term, kit)
        if not template or (len(terms) > MAX_TERMS and "@" in template):
            continue
        text = ctx.syntax.edit(files[path], term, template.replace("@", ctx.syntax.print(term)))
        if text and text != files[path]:
            files[path] = text
            edits.append({"operator": operator, "rule": name, "template": template})
            if len(edits) >= wanted:
                break
    return struct(files = files, edits = edits)

def terms_of(node: dict, numeric: bool) -> list[dict]:
    """The expressions under a node that are sure to be numbers, outermost first."""
    kind, children = node["kind"], node["children"]
    arithmetic = kind in ["binary", "unary"] and node["label"] in ARITHMETIC
    is_term = arithmetic or kind == "number" or (numeric and kind in ["name", "call", "conditional"])
    inside = numeric or (arithmetic and node["label"] != "+")
    return ([node] if is_term else []) + [term for child in children[int(kind == "call"):] for term in terms_of(child, inside)]

def nudge(ctx: struct, term: dict, kit: struct) -> str | None:
    if term["kind"] != "number":
        return "%s * @" % nudged(ctx, 1.0)
    if term["text"].isdigit() and not kit.rule.endswith("_rule"):
        return str(max(0, int(term["text"]) + pick(ctx, [-2, -1, 1, 2])))
    return nudged(ctx, float(term["label"]))

def add_input(ctx: struct, term: dict, kit: struct) -> str | None:
    return "@ %s %s * %s" % (pick(ctx, ["+", "-"]), weight(ctx), pick(ctx, kit.inputs))

def add_product(ctx: struct, term: dict, kit: struct) -> str | None:
    return "@ %s %s * %s * %s" % (pick(ctx, ["+", "-"]), weight(ctx), pick(ctx, kit.inputs), pick(ctx, kit.inputs))

def modulate(ctx: struct, term: dict, kit: struct) -> str | None:
    return "@ * (1 %s %s * %s)" % (pick(ctx, ["+", "-"]), weight(ctx), pick(ctx, kit.inputs))

def bend(ctx: struct, term: dict, kit: struct) -> str | None:
    other = pick(ctx, kit.inputs)
    return pick(ctx, ["math.tanh(@)", "max(@, %s)" % other, "min(@, %s)" % other, "@ if %s < %s else %s" % (other, weight(ctx), weight(ctx))])

def swap_input(ctx: struct, term: dict, kit: struct) -> str | None:
    return pick(ctx, kit.inputs) if term["kind"] == "name" else None

def prune(ctx: struct, term: dict, kit: struct) -> str | None:
    return pick(ctx, term["children"])["text"] if term["kind"] == "binary" else None

def graft(ctx: struct, term: dict, kit: struct) -> str | None:
    """Recombination: a term from the same function of a relative."""
    return pick(ctx, ["%s", "@ + %s"]) % ctx.syntax.print(pick(ctx, kit.donors)) if kit.donors else None

OPERATORS = {
    "nudge": nudge,
    "add_input": add_input,
    "add_product": add_product,
    "modulate": modulate,
    "bend": bend,
    "swap_input": swap_input,
    "prune": prune,
    "graft": graft,
}

def renumbered(ctx: struct, template: str) -> str:
    """The template with its decimal numbers nudged."""
    return " ".join([nudged(ctx, float(word)) if "." in word and word.replace(".", "", 1).isdigit() else word for word in template.split(" ")])

def nudged(ctx: struct, value: float) -> str:
    return decimal((value or 0.1) * math.exp(min(3, step_rule(gauss(ctx)))))

def weight(ctx: struct) -> str:
    return decimal(math.exp(min(3, weight_rule(gauss(ctx)))))

def decimal(value: float) -> str:
    return str(math.round(value, 3))

def edit_count_rule(draw: float) -> float:
    """How many edits to make at once. `draw` is uniform between 0 and 1."""
    return 1.2 * draw

def whole_rule(size: float) -> float:
    """The chance of editing a function's outermost term, and not just any."""
    return 0.7

def step_rule(draw: float) -> float:
    """The logarithm of the factor that nudges a number. `draw` is normal."""
    return 0.7 * draw

def weight_rule(draw: float) -> float:
    """The logarithm of a new term's weight."""
    return 0.9 * draw - 0.5

def gauss(ctx: struct) -> float:
    return math.sqrt(-2 * math.log(1 - ctx.random())) * math.cos(2 * math.pi * ctx.random())

def pick(ctx: struct, items: list) -> typing.Any:
    return items[int(ctx.random() * len(items))]

def pick_weighted(ctx: struct, items: list, weights: list[float]) -> typing.Any:
    keys = [math.log(1 - ctx.random()) / max(weight, 1e-6) for weight in weights]
    return items[keys.index(max(keys))]

def shuffled(ctx: struct, items: list) -> list:
    return sorted(items, key = lambda _: ctx.random())
