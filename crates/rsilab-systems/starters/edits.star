# Editing. An operator looks at one term of a syntax tree and returns the text to put in its place, in which `@` stands
# for the term itself, or None if it does not apply. Its `edit_context` has the function's name (`rule`), the names that
# the term may use (`inputs`), and terms from the same function of another program (`donors`).

ARITHMETIC = ["+", "-", "*", "/"]
MAX_TERMS = 40

def mutate(ctx: struct, files: dict[str, str], weights: list[float], donor_programs: list[dict]) -> struct:
    """The files with a few edits. If they have no `_rule` function, any number or arithmetic may be edited."""
    functions = [(path, name) for path, text in files.items() for name in ctx.syntax.functions(text)]
    functions = [place for place in functions if place[1].endswith("_rule")] or [(path, "") for path in files if path.endswith(".star")]
    files = dict(files)
    edits = []
    wanted = min(4, edit_count_rule(ctx.random()))
    for _ in range(20 if functions else 0):
        path, name = pick(ctx, functions)
        function = ctx.syntax.parse(files[path], name or None)
        terms = terms_of(function, name.endswith("_rule"))
        if not terms:
            continue
        donor = ctx.syntax.parse(pick(ctx, donor_programs).get(path, ""), name or None) if donor_programs else None
        edit_context = struct(
            rule = name,
            inputs = [node["label"] for node in (function["children"] if name.endswith("_rule") else terms) if node["kind"] in ["parameter", "name"]] or ["1"],
            donors = terms_of(donor, name.endswith("_rule")) if donor else terms,
        )
        term = terms[0] if ctx.random() < whole_rule(len(terms) / MAX_TERMS) else pick(ctx, terms)
        operator = pick_weighted(ctx, list(OPERATORS), weights)
        template = OPERATORS[operator](ctx, term, edit_context)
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
    kind = node["kind"]
    children = node["children"]
    arithmetic = kind in ["binary", "unary"] and node["label"] in ARITHMETIC
    is_term = arithmetic or kind == "number" or (numeric and kind in ["name", "call", "conditional"])
    inside = numeric or (arithmetic and node["label"] != "+")
    return ([node] if is_term else []) + [term for child in children[int(kind == "call"):] for term in terms_of(child, inside)]

def nudge(ctx: struct, term: dict, edit_context: struct) -> str | None:
    if term["kind"] != "number":
        return "%s * @" % nudged(ctx, 1.0)
    if term["text"].isdigit() and not edit_context.rule.endswith("_rule"):
        return str(max(0, int(term["text"]) + pick(ctx, [-2, -1, 1, 2])))
    return nudged(ctx, float(term["label"]))

def add_input(ctx: struct, term: dict, edit_context: struct) -> str | None:
    return "@ %s %s * %s" % (pick(ctx, ["+", "-"]), weight(ctx), pick(ctx, edit_context.inputs))

def add_product(ctx: struct, term: dict, edit_context: struct) -> str | None:
    return "@ %s %s * %s * %s" % (pick(ctx, ["+", "-"]), weight(ctx), pick(ctx, edit_context.inputs), pick(ctx, edit_context.inputs))

def modulate(ctx: struct, term: dict, edit_context: struct) -> str | None:
    return "@ * (1 %s %s * %s)" % (pick(ctx, ["+", "-"]), weight(ctx), pick(ctx, edit_context.inputs))

def bend(ctx: struct, term: dict, edit_context: struct) -> str | None:
    other = pick(ctx, edit_context.inputs)
    return pick(ctx, ["math.tanh(@)", "max(@, %s)" % other, "min(@, %s)" % other, "@ if %s < %s else %s" % (other, weight(ctx), weight(ctx))])

def swap_input(ctx: struct, term: dict, edit_context: struct) -> str | None:
    return pick(ctx, edit_context.inputs) if term["kind"] == "name" else None

def prune(ctx: struct, term: dict, edit_context: struct) -> str | None:
    return pick(ctx, term["children"])["text"] if term["kind"] == "binary" else None

def graft(ctx: struct, term: dict, edit_context: struct) -> str | None:
    """Recombination: a term from the same function of a donor program."""
    return pick(ctx, ["%s", "@ + %s"]) % ctx.syntax.print(pick(ctx, edit_context.donors)) if edit_context.donors else None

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

def nudge_template(ctx: struct, template: str) -> str:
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
    """The chance of editing a function's outermost term instead of a random one."""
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
