# Pools. The first attempt queries the development cases and fits a prior. Programs are then tested by cross-validation:
# each case gets a prior fitted without its family, because in-sample the worse of two rules often wins.

PARAMETERS = {"trust": 0.5, "blend": 0.3}
SHORTLIST = 24
FOLDS = 8
# With fewer families, they are split into folds twice, in different orders.
MIN_FAMILIES_FOR_ONE_SPLIT = 48
MAX_CELLS = 60000

# The same seed gives the same shuffle, so successive slices of it cover the table.
SURVEY_PROGRAM = {"program.star": """
def solve(ctx):
    indices = range(len(ctx.candidates))[ctx.history[0]:][:ctx.task["limits"]["queries"]]
    return ([index for index in indices if ctx.query(index) != None] + [0])[0]
"""}

def gather_knowledge(ctx: struct, knowledge: list, attempt_queries: int) -> list:
    if "history" not in ctx.editable or "prior" in [kind_of(entry) for entry in knowledge]:
        return knowledge
    table, levels_of = survey(ctx, min(MAX_CELLS, ctx.remaining()["queries"] // 2))
    if not table:
        return knowledge
    family = {case: ctx.case_info(case)["family"] for case in table}
    data = standardised(table, levels_of)
    families = list({name: None for name in family.values()})
    splits = 0 if len(families) < 2 else 2 if len(families) < MIN_FAMILIES_FOR_ONE_SPLIT else 1
    folds = []
    for _ in range(splits):
        order = shuffled(ctx, families)
        for fold in range(min(FOLDS, len(families))):
            held_out = {case: name for case, name in family.items() if name in order[fold::FOLDS]}
            prior = fit_prior(data, [index for index, case in enumerate(table) if case not in held_out])
            folds.append(prior | {"kind": "fold", "held_out": held_out})
    return knowledge + [fit_prior(data, range(len(table)))] + folds

def make_batches(ctx: struct, knowledge: list, round: int) -> list[struct]:
    batches = []
    for fold in [entry for entry in knowledge if kind_of(entry) == "fold"]:
        cases = [case for case in ctx.cases if case in fold["held_out"]]
        if cases:
            units = [fold["held_out"][case] for case in cases]
            batches.append(struct(cases = cases, history = [fold], seed = round + len(batches), units = units))
    return batches or seeded_batches(ctx, knowledge, round)

def survey(ctx: struct, queries: int) -> tuple:
    """Each case's outcomes by candidate, higher being better, and each candidate's column values."""
    sign = 1 if ctx.task["direction"] == "maximize" else -1
    step = max(ctx.task["limits"]["queries"], 1)
    table = {}
    levels_of = {}
    cases = shuffled(ctx, ctx.cases)[:max(1, queries // (8 * step))]
    for start in range(0, queries, step):
        if not cases or max_queries(ctx, cases) > queries:
            break
        results = ctx.evaluate(SURVEY_PROGRAM, cases, history = [start], trace = True)["results"]
        for result in results:
            queries -= len(result["queries"])
            for query in [query for query in result["queries"] if query["outcome"] != None]:
                key = str(query["candidate"].values())
                table.setdefault(result["case"], {})[key] = sign * query["outcome"]
                if key not in levels_of:
                    levels_of[key] = [str(level) for level in query["candidate"].items()]
        cases = [result["case"] for result in results if len(result["queries"]) == step]
    return table, levels_of

def standardised(table: dict, levels_of: dict) -> struct:
    """Each outcome minus its row's mean, by candidate and row. In hundredths of a standard deviation: integers need no allocation."""
    rows = table.values()
    row_means = [sum(row.values()) / len(row) for row in rows]
    scale = math.sqrt(sum([(x - row_mean) * (x - row_mean) for row, row_mean in zip(rows, row_means) for x in row.values()]) / sum([len(row) for row in rows])) or 1.0
    cells = {key: {} for key in levels_of}
    for index, row in enumerate(rows):
        for key in row:
            cells[key][index] = int(100 * (row[key] - row_means[index]) / scale)
    return struct(cells = cells, scale = scale, levels_of = levels_of)

def fit_prior(data: struct, rows: list[int]) -> dict:
    """A prior from some rows: a shortlist of candidates that do well, or do well where others fail, with their statistics."""
    means = {}
    levels = {}
    included = set(rows)
    positions = range(len(rows))
    for key, cells in data.cells.items():
        known = [cells[row] for row in cells if row in included]
        if known:
            means[key] = sum(known) // len(known)
            for level in data.levels_of[key]:
                levels.setdefault(level, []).append(means[key])
    levels = {level: math.round(sum(level_means) / len(level_means) / 100, 3) for level, level_means in levels.items()}
    columns = {key: column_of(data.cells[key], rows, means[key]) for key in sorted(means, key = lambda key: -means[key])[:10 * SHORTLIST]}

    # Lazy greedy selection of the candidate that adds most to the best outcome so far in each row. A gain can only
    # fall, so a stale gain that is already too low need not be recomputed.
    rescue = {}
    best = [0] * len(rows)
    gains = {key: math.inf for key in columns}
    for _ in range(min(SHORTLIST // 2, len(columns))):
        best_gain = -1
        choice = None
        for key in sorted(gains, key = gains.get, reverse = True):
            if gains[key] <= best_gain:
                break
            column = columns[key]
            gains[key] = sum([column[i] - best[i] for i in positions if column[i] > best[i]])
            if gains[key] > best_gain:
                best_gain = gains[key]
                choice = key
        rescue[choice] = math.sqrt(gains.pop(choice) / len(rows) / 100)
        best = [max(columns[choice][i], best[i]) for i in positions]

    shortlist = (list(rescue) + [key for key in columns if key not in rescue])[:SHORTLIST]
    offsets = [[x - means[key] for x in columns[key]] for key in shortlist]
    norms = [math.sqrt(dot(column, column)) or 1.0 for column in offsets]
    return {
        "kind": "prior",
        "scale": data.scale,
        "levels": levels,
        "place": {key: place for place, key in enumerate(shortlist)},
        "facts": [
            [means[key] / 100, sum([levels[level] for level in data.levels_of[key]]), norm / math.sqrt(len(rows)) / 100, rescue.get(key, 0)]
            for key, norm in zip(shortlist, norms)
        ],
        "correlation": [[math.round(dot(a, b) / (norm_a * norm_b), 2) for b, norm_b in zip(offsets, norms)] for a, norm_a in zip(offsets, norms)],
    }

def column_of(cells: dict, rows: list[int], missing: int) -> list[int]:
    return [cells[row] if row in cells else missing for row in rows]

def dot(a: list[int], b: list[int]) -> int:
    total = 0
    for index in range(len(a)):
        total += a[index] * b[index]
    return total
