# The starting improver. It needs no model. In each attempt it
#   1. studies the problem and keeps what it learns in the history,
#   2. now and then edits itself, and tries the successor against itself,
#   3. breeds challengers to the program and races each against it.
# It edits any function whose name ends in `_rule`, in the program and in this file alike. A rule takes numbers of
# about size 1 and returns a number, so every edit of one is well-formed.

ARCHIVE_SIZE = 6

def improve(ctx: struct) -> dict:
    left = ctx.remaining()
    share = left["queries"] // left["attempts"]
    knowledge = study(ctx, [entry for entry in ctx.history if kind_of(entry) not in ["dials", "notes"]], share)
    notes = recall(ctx, "notes", {"tries": {}, "wins": {}, "lessons": [], "archive": [], "marks": {}, "round": 0})
    champion = struct(program = ctx.program, dials = recall(ctx, "dials", DIALS), edits = [])
    answer, waiting = {}, []

    only_self = "program" not in ctx.editable
    if "improver" in ctx.editable and (only_self or ctx.random() < self_edit_rule(1 / left["attempts"], len(notes["lessons"]))):
        successor, programs = try_successor(ctx, knowledge, champion, notes, share)
        waiting = [struct(program = program, dials = champion.dials, edits = []) for program in programs]
        if successor:
            answer = {"improver": successor.files, "hypothesis": "improver: " + describe(successor.edits)}
            notes["lessons"] = [lesson for lesson in notes["lessons"] if lesson not in successor.edits]
    if "history" not in ctx.editable:
        return answer

    for _ in range(MAX_CHALLENGERS):
        if ctx.remaining()["queries"] <= left["queries"] - share:
            break
        challenger = waiting.pop() if waiting else breed(ctx, champion, notes)
        won = race(ctx, champion, challenger, exams(ctx, knowledge, notes["round"]), notes["marks"])
        if won == None:
            break
        for edit in challenger.edits:
            notes["tries"][edit["operator"]] = notes["tries"].get(edit["operator"], 0) + 1
            notes["wins"][edit["operator"]] = notes["wins"].get(edit["operator"], 0) + int(won)
        if won:
            notes["lessons"] = (notes["lessons"] + [edit for edit in challenger.edits if "@" in edit["template"]])[-ARCHIVE_SIZE:]
            if champion.program not in notes["archive"]:
                notes["archive"] = (notes["archive"] + [champion.program])[-ARCHIVE_SIZE:]

            # The winner's marks include its luck, so it sits new exams.
            notes["marks"], notes["round"] = {}, int(ctx.random() * 1e6)
            champion = challenger
            answer["hypothesis"] = (answer.get("hypothesis", "") + " program: " + (describe(challenger.edits) or "from a trial")).strip()
    return answer | {"program": champion.program, "history": knowledge + [champion.dials, notes]}

def kind_of(entry: typing.Any) -> str | None:
    return entry.get("kind") if type(entry) == "dict" else None

def recall(ctx: struct, kind: str, default: dict) -> dict:
    """A copy, free to change, of the history's entry of that kind."""
    found = [entry for entry in ctx.history if kind_of(entry) == kind]
    return json.decode(json.encode(default | {"kind": kind} | (found[-1] if found else {})))

def breed(ctx: struct, champion: struct, notes: dict) -> struct:
    """A challenger: the program with a few edits, or the same program with one dial of its memory turned."""
    if "program" in ctx.editable and (not DIALS or ctx.random() > dial_rule(len(notes["archive"]) / ARCHIVE_SIZE)):
        weights = [operator_rule(notes["wins"].get(name, 0), notes["tries"].get(name, 0)) for name in OPERATORS]
        child = mutate(ctx, champion.program, weights, notes["archive"])
        return struct(program = child.files, dials = champion.dials, edits = child.edits)
    turned = {name: min(1.0, max(0.0, champion.dials[name] + 0.3 * gauss(ctx))) for name in shuffled(ctx, list(DIALS))[:1]}
    edits = [{"operator": "dial", "rule": name, "template": str(math.round(value, 2))} for name, value in turned.items()]
    return struct(program = champion.program, dials = champion.dials | turned, edits = edits)

def try_successor(ctx: struct, knowledge: list, champion: struct, notes: dict, share: int) -> tuple:
    """Gives a successor and this improver the same start, budget and luck, and scores both on an exam that neither has sat.

    Returns the successor, if it is to be adopted, and any new programs that the two trials found."""
    if notes["lessons"] and ctx.random() < lesson_rule(len(notes["lessons"])):
        successor = learn_operator(ctx, pick(ctx, notes["lessons"]))
    else:
        successor = mutate(ctx, ctx.improver, [1] * len(OPERATORS), [ctx.improver])
    exam = pick(ctx, exams(ctx, knowledge, int(ctx.random() * 1e6)))
    budget = int(share * min(2, max(0.1, trial_size_rule(len(successor.edits)))))
    if successor.files == ctx.improver or ctx.remaining()["queries"] <= 2 * (budget + price(ctx, exam.cases)):
        return None, []
    start = [entry | {"kind": "prior"} if kind_of(entry) == "fold" else entry for entry in exam.memory]
    start += [entry for entry in knowledge if kind_of(entry) == "fold"]
    old, new = [
        ctx.trial(
            improver,
            {"queries": budget, "attempts": 1},
            history = start + [champion.dials, notes],
            cases = [case for case in ctx.cases if case not in exam.cases] or None,
            score_cases = exam.cases,
            seed = exam.seed,
        )
        for improver in [ctx.improver, successor.files]
    ]
    gain, error = mean_and_error([b["score"] - a["score"] for a, b in zip(old["results"], new["results"])])
    adopted = new["error"] == None and adopt_rule(gain / error) >= 0
    return successor if adopted else None, [trial["program"] for trial in [old, new] if trial["program"] != ctx.program]

def learn_operator(ctx: struct, lesson: dict) -> struct:
    """This improver with one more operator, which makes edits like one that has worked."""
    files = dict(ctx.improver)
    for path, text in ctx.improver.items():
        name = "learned_%d" % len([f for f in ctx.syntax.functions(text) if f.startswith("learned_")])
        for node in ctx.syntax.parse(text)["children"]:
            if node["kind"] == "assign" and node["children"][0]["label"] == "OPERATORS":
                files[path] = ctx.syntax.edit(text, node, "\n".join([
                    "def %s(ctx: struct, term: dict, kit: struct) -> str | None:" % name,
                    "    return renumbered(ctx, %r) if kit.rule == %r else None" % (lesson["template"], lesson["rule"]),
                    "",
                    node["text"].removesuffix("}") + "    %r: %s,\n}" % (name, name),
                ])) or text
    return struct(files = files, edits = [lesson])

def describe(edits: list) -> str:
    return ", ".join(["%s -> %s" % (edit["rule"], edit["template"]) for edit in edits])

def self_edit_rule(urgency: float, lessons: int) -> float:
    """The chance of trying a successor. `urgency` rises to 1 at the last attempt, when one could do little good."""
    return 0.25 * (1 - urgency)

def lesson_rule(lessons: int) -> float:
    """The chance that a successor gains an operator, and not an edit to its rules."""
    return 0.3 + 0.05 * lessons

def trial_size_rule(edits: int) -> float:
    """A trial's budget, in attempts' worth of queries."""
    return 0.5

def adopt_rule(z: float) -> float:
    """A successor is adopted at 0 or more. `z` is its gain in standard errors, so a tie goes to the newcomer."""
    return z

def dial_rule(maturity: float) -> float:
    """The chance of turning a dial in the history, and not editing the program."""
    return 0.15

def operator_rule(wins: int, tries: int) -> float:
    """How often to use an operator, given its record."""
    return (wins + 1) / (tries + 8)
