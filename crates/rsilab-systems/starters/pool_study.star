# Pools. The first attempt surveys the development cases and distils a prior. Programs are then examined on each case
# with a prior that has never seen that case's family, because in-sample the worse of two rules often wins.

DIALS = {"trust": 0.5, "blend": 0.3}
SHORTLIST = 24
FOLDS = 8
# With fewer families than this, they are dealt into folds twice over.
PLENTY = 48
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
    record = standardised(table, parts)
    families, folds = list({name: None for name in family.values()}), []
    for _ in range(0 if len(families) < 2 else 2 if len(families) < PLENTY else 1):
        order = shuffled(ctx, families)
        for fold in range(min(FOLDS, len(families))):
            held_out = {case: name for case, name in family.items() if name in order[fold::FOLDS]}
            prior = distil(record, [index for index, case in enumerate(table) if case not in held_out])
            folds.append(prior | {"kind": "fold", "held_out": held_out})
    return knowledge + [distil(record, range(len(table)))] + folds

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

def standardised(table: dict, parts: dict) -> struct:
    """By candidate and row: the outcome less its row's mean, in hundredths of a deviation, since whole numbers cost no memory."""
    rows = table.values()
    centres = [sum(row.values()) / len(row) for row in rows]
    scale = math.sqrt(sum([(x - centre) * (x - centre) for row, centre in zip(rows, centres) for x in row.values()]) / sum([len(row) for row in rows])) or 1.0
    cells = {key: {} for key in parts}
    for index, row in enumerate(rows):
        for key in row:
            cells[key][index] = int(100 * (row[key] - centres[index]) / scale)
    return struct(cells = cells, scale = scale, parts = parts)

def distil(record: struct, rows: list[int]) -> dict:
    """A prior from some rows: the candidates that do well or make up for others' failures, their record and correlations."""
    usual, levels, included, span = {}, {}, set(rows), range(len(rows))
    for key, cells in record.cells.items():
        known = [cells[row] for row in cells if row in included]
        if known:
            usual[key] = sum(known) // len(known)
            for level in record.parts[key]:
                levels.setdefault(level, []).append(usual[key])
    levels = {level: math.round(sum(means) / len(means) / 100, 3) for level, means in levels.items()}
    columns = {key: column_of(record.cells[key], rows, usual[key]) for key in sorted(usual, key = lambda key: -usual[key])[:10 * SHORTLIST]}

    # Greedily, what adds most to the best so far. A gain can only fall, so an old one that is too low needs no update.
    rescue, best, gains = {}, [0] * len(rows), {key: math.inf for key in columns}
    for _ in range(min(SHORTLIST // 2, len(columns))):
        top, choice = -1, None
        for key in sorted(gains, key = gains.get, reverse = True):
            if gains[key] <= top:
                break
            column = columns[key]
            gains[key] = sum([column[i] - best[i] for i in span if column[i] > best[i]])
            top, choice = (gains[key], key) if gains[key] > top else (top, choice)
        rescue[choice] = math.sqrt(gains.pop(choice) / len(rows) / 100)
        best = [max(columns[choice][i], best[i]) for i in span]

    shortlist = (list(rescue) + [key for key in columns if key not in rescue])[:SHORTLIST]
    offsets = [[x - usual[key] for x in columns[key]] for key in shortlist]
    sizes = [math.sqrt(dot(column, column)) or 1.0 for column in offsets]
    return {
        "kind": "prior",
        "scale": record.scale,
        "levels": levels,
        "place": {key: place for place, key in enumerate(shortlist)},
        "facts": [
            [usual[key] / 100, sum([levels[level] for level in record.parts[key]]), size / math.sqrt(len(rows)) / 100, rescue.get(key, 0)]
            for key, size in zip(shortlist, sizes)
        ],
        "correlation": [[math.round(dot(a, b) / (size_a * size_b), 2) for b, size_b in zip(offsets, sizes)] for a, size_a in zip(offsets, sizes)],
    }

def column_of(cells: dict, rows: list[int], missing: int) -> list[int]:
    return [cells[row] if row in cells else missing for row in rows]

def dot(a: list[int], b: list[int]) -> int:
    total = 0
    for index in range(len(a)):
        total += a[index] * b[index]
    return total
