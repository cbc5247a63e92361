# Pools. The first attempt surveys the development cases and distils a prior. Programs are then examined on each case
# with a prior that has never seen that case's family, because in-sample the worse of two rules often wins.

DIALS = {"trust": 0.5, "blend": 0.3}
SHORTLIST = 24
FOLDS = 4
DEALS = 2
MAX_CELLS = 60000

# The same seed gives the same shuffle, so successive slices of it cover the table.
SURVEYOR = {"program.star": """
def solve(ctx):
    indices = range(len(ctx.candidates))[ctx.history[0]:][:ctx.task["limits"]["queries"]]
    return ([index for index in indices if ctx.query(index) != None] + [0])[0]
"""}

def study(ctx: struct, knowledge: list, share: int) -> list:
    if "history" not in ctx.editable or "prior" in [kind_of(entry) for entry in knowledge]:
        return knowledge
    table, parts = survey(ctx, min(MAX_CELLS, ctx.remaining()["queries"] // 2))
    if not table:
        return knowledge
    family = {case: ctx.case_info(case)["family"] for case in table}
    families, folds = list({name: None for name in family.values()}), []
    for _ in range(DEALS if len(families) > 1 else 0):
        order = shuffled(ctx, families)
        for fold in range(min(FOLDS, len(families))):
            held_out = {case: name for case, name in family.items() if name in order[fold::FOLDS]}
            prior = distil(ctx, [row for case, row in table.items() if case not in held_out], parts)
            folds.append(prior | {"kind": "fold", "held_out": held_out})
    return knowledge + [distil(ctx, table.values(), parts)] + folds

def exams(ctx: struct, knowledge: list, round: int) -> list[struct]:
    papers = []
    for fold in [entry for entry in knowledge if kind_of(entry) == "fold"]:
        cases = [case for case in ctx.cases if case in fold["held_out"]]
        if cases:
            units = [fold["held_out"][case] for case in cases]
            papers.append(struct(cases = cases, memory = [fold], seed = round + len(papers), units = units))
    return papers or plain_exams(ctx, knowledge, round)

def survey(ctx: struct, queries: int) -> tuple:
    """Each case's outcomes by candidate, higher being better, and each candidate's column values."""
    sign = 1 if ctx.task["direction"] == "maximize" else -1
    step, table, parts = max(ctx.task["limits"]["queries"], 1), {}, {}
    cases = shuffled(ctx, ctx.cases)[:max(1, queries // (8 * step))]
    for start in range(0, queries, step):
        if not cases or price(ctx, cases) > queries:
            break
        results = ctx.evaluate(SURVEYOR, cases, history = [start], trace = True)["results"]
        for result in results:
            queries -= len(result["queries"])
            for query in [query for query in result["queries"] if query["outcome"] != None]:
                key = str(query["candidate"].values())
                table.setdefault(result["case"], {})[key] = sign * query["outcome"]
                if key not in parts:
                    parts[key] = [str(level) for level in query["candidate"].items()]
        cases = [result["case"] for result in results if len(result["queries"]) == step]
    return table, parts

def distil(ctx: struct, rows: list[dict], parts: dict) -> dict:
    """A prior: the candidates that do well or make up for others' failures, with their record and their correlations."""
    centres = [sum(row.values()) / len(row) for row in rows]
    scale = math.sqrt(sum([(x - centre) * (x - centre) for row, centre in zip(rows, centres) for x in row.values()]) / sum([len(row) for row in rows])) or 1.0

    # In hundredths of a standard deviation, since whole numbers cost no memory.
    seen = {}
    for index, (row, centre) in enumerate(zip(rows, centres)):
        for key, outcome in row.items():
            seen.setdefault(key, {})[index] = int(100 * (outcome - centre) / scale)
    usual = {key: sum(cells.values()) // len(cells) for key, cells in seen.items()}
    columns = {key: [seen[key].get(index, usual[key]) for index in range(len(rows))] for key in sorted(seen, key = lambda key: -usual[key])[:10 * SHORTLIST]}

    levels = {}
    for key, mean in usual.items():
        for level in parts[key]:
            levels.setdefault(level, []).append(mean)
    levels = {level: math.round(sum(means) / len(means) / 100, 3) for level, means in levels.items()}

    rescue, best = {}, [0] * len(rows)
    for _ in range(min(SHORTLIST // 2, len(columns))):
        gain, key = max([(sum([x - top for x, top in zip(column, best) if x > top]), key) for key, column in columns.items()])
        rescue.setdefault(key, math.sqrt(gain / len(rows) / 100))
        best = [max(x, top) for x, top in zip(columns[key], best)]

    shortlist = (list(rescue) + [key for key in columns if key not in rescue])[:SHORTLIST]
    offsets = [[x - usual[key] for x in columns[key]] for key in shortlist]
    sizes = [math.sqrt(sum([x * x for x in column])) or 1.0 for column in offsets]
    return {
        "kind": "prior",
        "scale": scale,
        "levels": levels,
        "place": {key: place for place, key in enumerate(shortlist)},
        "facts": [
            [usual[key] / 100, sum([levels[level] for level in parts[key]]), size / math.sqrt(len(rows)) / 100, rescue.get(key, 0)]
            for key, size in zip(shortlist, sizes)
        ],
        "correlation": [
            [math.round(sum([x * y for x, y in zip(a, b)]) / (size_a * size_b), 2) for b, size_b in zip(offsets, sizes)]
            for a, size_a in zip(offsets, sizes)
        ],
    }
