# Reading and building expressions. A rule is a function that only returns one.

def read_rule(ctx: struct, files: dict[str, str], name: str) -> struct:
    for path, text in files.items():
        function = ctx.syntax.parse(text, name) if "def " + name in text else None
        statement = function["children"][-1]["children"][-1] if function else None
        if statement and statement["kind"] == "return":
            returned = statement["children"][0]
            inputs = [parameter["label"] for parameter in function["children"][:-1]]
            end = statement["start"] + len(statement["text"])
            return as_rule(ctx, returned["text"], inputs, (path, text[:statement["start"]], text[end:]))
    fail("this improver edits a function called %s, which must end by returning an expression" % name)

def as_rule(ctx: struct, text: str, inputs: list[str], place: tuple | None = None) -> struct:
    """`place` is its file, with the text before and after its return statement."""
    text = " ".join([word for line in text.splitlines() for word in line.partition("#")[0].split()])
    return struct(text = text, inputs = inputs, parts = parts_of(parsed(ctx, text)), place = place)

def with_rule(files: dict[str, str], rule: struct, text: str) -> dict[str, str]:
    path, before, after = rule.place
    return files | {path: before + "return " + text + after}

def parsed(ctx: struct, text: str) -> dict:
    return ctx.syntax.parse(text)["children"][0]["children"][0]

def operands_of(node: dict) -> list[dict]:
    return node["children"][1:] if node["kind"] == "call" else node["children"]

def parts_of(node: dict) -> list[dict]:
    return [node] + [part for operand in operands_of(node) for part in parts_of(operand)]

def mutated(ctx: struct, rule: struct, functions: list[tuple], leaves: list, depth: int) -> str:
    """The rule with a random tree in place of a random part, which may be one of that tree's leaves."""
    part = pick(ctx, rule.parts)
    return ctx.syntax.edit(rule.text, part, random_tree(ctx, functions, leaves + [ctx.syntax.print(part)], depth)) or rule.text

def random_tree(ctx: struct, functions: list[tuple], leaves: list, depth: int) -> str:
    """Each function comes with its number of operands. A leaf of None is a random weight."""
    if depth == 0 or ctx.random() < 0.3:
        return pick(ctx, leaves) or random_weight(ctx)
    function, count = pick(ctx, functions)
    return function(*[random_tree(ctx, functions, leaves, depth - 1) for _ in range(count)])

def random_weight(ctx: struct) -> str:
    return str(math.round(math.exp(4 * ctx.random() - 2), 2))

def pick(ctx: struct, items: list) -> typing.Any:
    return items[int(ctx.random() * len(items))]

def plus(a: str, b: str) -> str:
    return "%s + %s" % (a, b)

def minus(a: str, b: str) -> str:
    return "%s - %s" % (a, grouped(b))

def times(a: str, b: str) -> str:
    return "%s * %s" % (grouped(a), grouped(b))

def over(a: str, b: str) -> str:
    """Division that never meets 0."""
    return "%s / (1 + abs(%s))" % (grouped(a), b)

def grouped(term: str) -> str:
    return "(%s)" % term if " + " in term or " - " in term or " if " in term else term

def call_of(name: str, count: int) -> tuple:
    return lambda *operands: "%s(%s)" % (name, ", ".join(operands)), count

RULE_FUNCTIONS = [(plus, 2), (minus, 2), (times, 2), call_of("min", 2), call_of("max", 2)]
FORMULA_FUNCTIONS = RULE_FUNCTIONS + [(over, 2)]
VARIATION_BUILDERS = {"plus": plus, "minus": minus, "times": times, "over": over}
VARIATION_FUNCTIONS = [call_of(name, 2) for name in VARIATION_BUILDERS] + [call_of("replace", 1)]
VARIATION_LEAVES = ["formula", "part", "fresh", "feature", "weight"]
