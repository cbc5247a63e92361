# The starting improver. It needs no model. In each attempt it
#   1. gathers knowledge of the problem, and keeps it in the history,
#   2. sometimes edits itself, and compares the successor with itself in a trial,
#   3. makes challengers by editing the current program (the champion), and races each against it.
# It edits any function whose name ends in `_rule`, in the program and in this file alike. A rule takes numbers of
# about size 1 and returns a number, so every edit of one is well-formed.
#
# Beside that knowledge, the history has two entries, named by their "kind":
#   "dials"  the program's numeric parameters, which are tuned without editing its code
#   "notes"  the search's state: "tries" and "wins" by operator, "lessons" (edits that won), "archive" (past champions),
#            "marks" (the champion's scores by batch) and "round" (which seeds the batches)

ARCHIVE_SIZE = 6

def improve(ctx: struct) -> dict:
    left = ctx.remaining()
    attempt_queries = left["queries"] // left["attempts"]
    knowledge = gather_knowledge(ctx, [entry for entry in ctx.history if kind_of(entry) not in ["dials", "notes"]], attempt_queries)
    notes = load_entry(ctx, "notes", {"tries": {}, "wins": {}, "lessons": [], "archive": [], "marks": {}, "round": 0})
    champion = struct(program = ctx.program, parameters = load_entry(ctx, "dials", PARAMETERS), edits = [])
    answer = {}
    waiting = []  # Programs that the trials found. They race before any new challenger.

    only_self = "program" not in ctx.editable
    if "improver" in ctx.editable and (only_self or ctx.random() < self_edit_rule(1 / left["attempts"], len(notes["lessons"]))):
        successor, programs = try_successor(ctx, knowledge, champion, notes, attempt_queries)
        waiting = [struct(program = program, parameters = champion.parameters, edits = []) for program in programs]
        if successor:
            answer = {"improver": successor.files, "hypothesis": "improver: " + describe(successor.edits)}
            notes["lessons"] = [lesson for lesson in notes["lessons"] if lesson not in successor.edits]
    if "history" not in ctx.editable:
        return answer

    for _ in range(MAX_CHALLENGERS):
        if ctx.remaining()["queries"] <= left["queries"] - attempt_queries:
            break
        challenger = waiting.pop() if waiting else make_challenger(ctx, champion, notes)
        won = race(ctx, champion, challenger, make_batches(ctx, knowledge, notes["round"]), notes["marks"])
        if won == None:
            break
        for edit in challenger.edits:
            notes["tries"][edit["operator"]] = notes["tries"].get(edit["operator"], 0) + 1
            notes["wins"][edit["operator"]] = notes["wins"].get(edit["operator"], 0) + int(won)
        if won:
            notes["lessons"] = (notes["lessons"] + [edit for edit in challenger.edits if "@" in edit["template"]])[-ARCHIVE_SIZE:]
            if champion.program not in notes["archive"]:
                notes["archive"] = (notes["archive"] + [champion.program])[-ARCHIVE_SIZE:]

            # Score the winner on fresh seeds, to avoid the winner's curse.
            notes["marks"] = {}
            notes["round"] = int(ctx.random() * 1e6)
            champion = challenger
            answer["hypothesis"] = (answer.get("hypothesis", "") + " program: " + (describe(challenger.edits) or "from a trial")).strip()
    return answer | {"program": champion.program, "history": knowledge + [champion.parameters, notes]}

def kind_of(entry: typing.Any) -> str | None:
    return entry.get("kind") if type(entry) == "dict" else None

def load_entry(ctx: struct, kind: str, default: dict) -> dict:
    """A copy, free to change, of the history's entry of that kind."""
    found = [entry for entry in ctx.history if kind_of(entry) == kind]
    return json.decode(json.encode(default | {"kind": kind} | (found[-1] if found else {})))

def make_challenger(ctx: struct, champion: struct, notes: dict) -> struct:
    """The champion with a few edits to its program, or with one parameter changed."""
    if "program" in ctx.editable and (not PARAMETERS or ctx.random() > parameter_rule(len(notes["archive"]) / ARCHIVE_SIZE)):
        weights = [operator_rule(notes["wins"].get(name, 0), notes["tries"].get(name, 0)) for name in OPERATORS]
        child = mutate(ctx, champion.program, weights, notes["archive"])
        return struct(program = child.files, parameters = champion.parameters, edits = child.edits)
    changed = {name: min(1.0, max(0.0, champion.parameters[name] + 0.3 * gauss(ctx))) for name in shuffled(ctx, list(PARAMETERS))[:1]}
    edits = [{"operator": "dial", "rule": name, "template": str(math.round(value, 2))} for name, value in changed.items()]
    return struct(program = champion.program, parameters = champion.parameters | changed, edits = edits)

def try_successor(ctx: struct, knowledge: list, champion: struct, notes: dict, attempt_queries: int) -> tuple:
    """Runs a successor and this improver from the same start, budget and seed, and scores both on cases that neither used.

    Returns the successor, if it is to be adopted, and any new programs that the two trials found."""
    if notes["lessons"] and ctx.random() < lesson_rule(len(notes["lessons"])):
        successor = add_operator(ctx, pick(ctx, notes["lessons"]))
    else:
        successor = mutate(ctx, ctx.improver, [1] * len(OPERATORS), [ctx.improver])
    batch = pick(ctx, make_batches(ctx, knowledge, int(ctx.random() * 1e6)))
    budget = int(attempt_queries * min(2, max(0.1, trial_size_rule(len(successor.edits)))))
    if successor.files == ctx.improver or ctx.remaining()["queries"] <= 2 * (budget + max_queries(ctx, batch.cases)):
        return None, []
    start = [entry | {"kind": "prior"} if kind_of(entry) == "fold" else entry for entry in batch.history]
    start += [entry for entry in knowledge if kind_of(entry) == "fold"]
    old, new = [
        ctx.trial(
            improver,
            {"queries": budget, "attempts": 1},
            history = start + [champion.parameters, notes],
            cases = [case for case in ctx.cases if case not in batch.cases] or None,
            score_cases = batch.cases,
            seed = batch.seed,
        )
        for improver in [ctx.improver, successor.files]
    ]
    gain, error = mean_and_error([b["score"] - a["score"] for a, b in zip(old["results"], new["results"])])
    adopted = new["error"] == None and adopt_rule(gain / error) >= 0
    return successor if adopted else None, [trial["program"] for trial in [old, new] if trial["program"] != ctx.program]

def add_operator(ctx: struct, lesson: dict) -> struct:
    """This improver with one more operator, which makes edits like one that has worked."""
    files = dict(ctx.improver)
    for path, text in ctx.improver.items():
        name = "learned_%d" % len([f for f in ctx.syntax.functions(text) if f.startswith("learned_")])
        for node in ctx.syntax.parse(text)["children"]:
            if node["kind"] == "assign" and node["children"][0]["label"] == "OPERATORS":
                files[path] = ctx.syntax.edit(text, node, "\n".join([
                    "def %s(ctx: struct, term: dict, edit_context: struct) -> str | None:" % name,
                    "    return nudge_template(ctx, %r) if edit_context.rule == %r else None" % (lesson["template"], lesson["rule"]),
                    "",
                    node["text"].removesuffix("}") + "    %r: %s,\n}" % (name, name),
                ])) or text
    return struct(files = files, edits = [lesson])

def describe(edits: list) -> str:
    return ", ".join(["%s -> %s" % (edit["rule"], edit["template"]) for edit in edits])

def self_edit_rule(lateness: float, lessons: int) -> float:
    """The chance of trying a successor. `lateness` rises to 1 at the last attempt, when a successor has no time to help."""
    return 0.25 * (1 - lateness)

def lesson_rule(lessons: int) -> float:
    """The chance that a successor gains an operator instead of an edit to its rules."""
    return 0.3 + 0.05 * lessons

def trial_size_rule(edits: int) -> float:
    """A trial's budget, as a multiple of one attempt's queries."""
    return 0.5

def adopt_rule(z: float) -> float:
    """A successor is adopted at 0 or more. `z` is its gain in standard errors, so it wins a tie."""
    return z

def parameter_rule(archive_fill: float) -> float:
    """The chance of changing a parameter instead of editing the program."""
    return 0.15

def operator_rule(wins: int, tries: int) -> float:
    """How often to use an operator, given its record."""
    return (wins + 1) / (tries + 8)
