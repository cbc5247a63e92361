"""The starting improver for code in any language: an archive in islands, and a language model that edits its members.

An attempt makes one child. Sometimes it rewrites strategy.py instead, and compares the result with itself in a trial.
With no model it can only nudge numbers.

The history holds the archive's members and one entry of notes: "children" and "tokens" so far, "rest" (attempts to
skip, to pay for trials), "setbacks" (the latest failures, for the prompt), "means" (outcomes by pool candidate) and
the "round" of batches.
"""

import json
from collections.abc import Sequence
from typing import Any

import batches
import edits
import strategy
from rsilab import Answer, Files, ImproverContext, Result
from strategy import Member

SETTINGS = {"islands": 3, "archive_size": 24, "migration_interval": 20, "shown_programs": 2, "max_code_length": 10**5}
SELF_EDIT_CHANCE = 0.15
TRIAL_ATTEMPTS = 2
MAX_FEEDBACK_CHARS = 2000
MAX_MISSED_CASES = 24

Notes = dict[str, Any]


def improve(ctx: ImproverContext) -> Answer:
    entries = [entry for entry in ctx.history if isinstance(entry, dict)]
    archive = [entry for entry in entries if entry.get("kind") == "member"]
    notes: Notes = {"kind": "notes", "children": 0, "tokens": 0, "rest": 0.0, "setbacks": [], "means": {}}
    notes |= next((entry for entry in reversed(entries) if entry.get("kind") == "notes"), {})
    answer: Answer = {}
    has_time_for_trials = ctx.remaining()["attempts"] >= 2 * (TRIAL_ATTEMPTS + 1)
    try:
        if "history" not in ctx.editable:
            return revise_self(ctx, archive, notes)
        if notes["rest"] >= 1:
            notes["rest"] -= 1
        elif (
            "improver" in ctx.editable and notes["children"] and has_time_for_trials and ctx.random() < SELF_EDIT_CHANCE
        ):
            answer = revise_self(ctx, archive, notes)
        elif "program" in ctx.editable:
            answer = make_child(ctx, archive, notes)
        elif ctx.task["judge"] == "pool":
            evaluate_member(ctx, ctx.program, notes, seed=ctx.attempt)
    except edits.FailedEdit as failure:
        answer = {"failure": str(failure)}
        note_setback(notes, str(failure))
    if notes.get("round") and batches.is_over(ctx, notes["round"]):
        answer |= end_round(ctx, archive, notes)
    return answer | {"history": [*archive, notes]} if "history" in ctx.editable else answer


def note_setback(notes: Notes, words: str) -> None:
    notes["setbacks"] = [*notes["setbacks"], words][-3:]


def champion_of(ctx: ImproverContext, archive: list[Member], notes: Notes) -> Member:
    champion = next((member for member in archive if member["files"] == ctx.program), None)
    if champion is None:
        champion = evaluate_member(ctx, ctx.program, notes) | {"island": None}
        archive.append(champion)
    return champion


def make_child(ctx: ImproverContext, archive: list[Member], notes: Notes) -> Answer:
    settings = SETTINGS | ctx.task["settings"]
    champion_of(ctx, archive, notes)
    ranked = sorted(archive, key=lambda member: -member["score"])
    island = notes["children"] % settings["islands"]
    notes["children"] += 1
    # A member with no island belongs to all: the seed, and each migrant.
    if settings["migration_interval"] and notes["children"] % settings["migration_interval"] == 0:
        ranked[0]["island"] = None
    members = [member for member in ranked if member["island"] in [island, None]] or ranked
    # A round adds one member, which is too few to keep islands apart.
    members = ranked if batches.are_used(ctx) else members
    parent = strategy.choose_parent(ctx, members)
    others = [member for member in members if member is not parent][: settings["shown_programs"]]
    ctx.log({"island": island})

    tokens = ctx.remaining()["tokens"]
    try:
        mistakes = batches.mistakes(ctx, parent["files"], parent.get("missed", []))
        prompt = strategy.prompt(ctx, parent | {"feedback": parent["feedback"] + mistakes}, others, notes["setbacks"])
        files = propose(ctx, parent["files"], ctx.task["description"], prompt)
        if max(map(len, files.values())) > settings["max_code_length"]:
            raise edits.FailedEdit("too long: the program passes max_code_length")
        if any(member["files"] == files for member in archive):
            raise edits.FailedEdit("no change: that program has been tried")
        child = {"files": files, "island": island, "parent": parent["score"], "excused": parent.get("failed", [])}
        return (test_on_batch if batches.are_used(ctx) else test_in_full)(ctx, child, archive, notes)
    finally:
        notes["tokens"] += tokens - ctx.remaining()["tokens"]


def test_on_batch(ctx: ImproverContext, child: Member, _: list[Member], notes: Notes) -> Answer:
    current = notes["round"] = notes.get("round") or batches.begin_round(ctx)
    current["children"] += 1
    evaluation = ctx.evaluate(child["files"], current["cases"])
    mean, errors = evaluation["mean"], [result["error"] for result in evaluation["results"]]
    if all(errors):
        raise edits.FailedEdit(f"the program failed: {errors[0]}")
    if mean < current["bar"]:
        note_setback(notes, f"on a batch, an edit took {current['bar']:.6g} to {mean:.6g}")
    elif not current["best"] or mean > current["best"]["mean"]:
        current["best"] = child | {"mean": mean}
    return {"hypothesis": f"on a batch, a child scored {mean:.6g} and the program {current['bar']:.6g}"}


def end_round(ctx: ImproverContext, archive: list[Member], notes: Notes) -> Answer:
    best = notes.pop("round")["best"]
    try:
        return test_in_full(ctx, best, archive, notes) if best else {}
    except edits.FailedEdit as failure:
        note_setback(notes, str(failure))
        return {"failure": str(failure)}


def test_in_full(ctx: ImproverContext, child: Member, archive: list[Member], notes: Notes) -> Answer:
    settings = SETTINGS | ctx.task["settings"]
    champion = champion_of(ctx, archive, notes)
    member = evaluate_member(ctx, child["files"], notes, parent_failures=child["excused"]) | {"island": child["island"]}
    if member["error"]:
        raise edits.FailedEdit(f"the program failed: {member['error']}")
    if member["score"] <= child["parent"]:
        note_setback(notes, f"an edit took {child['parent']:.6g} to {member['score']:.6g}")

    archive.append(member)
    chosen = member if strategy.selects(member, champion) else champion
    # Prune rarely: while entries are only appended, the history's stored changes stay small.
    if len(archive) > 2 * settings["archive_size"]:
        prune(archive, chosen, settings)
    hypothesis = f"a child on island {member['island']} scored {member['score']:.6g}"
    return {"program": chosen["files"], "hypothesis": hypothesis}


def prune(archive: list[Member], chosen: Member, settings: dict[str, Any]) -> None:
    """Keeps the chosen member, and the best few of each island."""
    ranked = sorted(archive, key=lambda member: -member["score"])
    per_island = max(1, settings["archive_size"] // settings["islands"])
    kept: list[Member] = []
    for island in [None, *range(settings["islands"])]:
        kept += [member for member in ranked if member["island"] == island][:per_island]
    archive[:] = [member for member in archive if member is chosen or member in kept]


def propose(ctx: ImproverContext, files: Files, task: str, prompt: str) -> Files:
    if not ctx.task["models"]:
        return edits.nudge(files, ctx.random)
    reply = ctx.model([{"role": "system", "content": task}, {"role": "user", "content": prompt}])
    if reply["truncated"]:
        raise edits.FailedEdit("cut off: the reply hit its limit")
    if not reply["text"].strip():
        raise edits.FailedEdit(f"empty reply: {reply.get('refusal', 'it has no text')}")
    return edits.apply(files, reply["text"])


def evaluate_member(
    ctx: ImproverContext, files: Files, notes: Notes, seed: int = 0, parent_failures: Sequence[str] = ()
) -> Member:
    """Scores a program, and adds its queries to the notes. On a pool it gets no history, which holds these outcomes.

    Cases on which its parent failed are not held against it: a model's server may refuse one to every program."""
    is_pool = ctx.task["judge"] == "pool"
    evaluation = ctx.evaluate(files, seed=seed, history=[] if is_pool else None, trace=is_pool)
    results: list[Result] = evaluation["results"]
    for result in results:
        for query in result.get("queries", []):
            if query["outcome"] is not None:
                key = json.dumps(query["candidate"])
                total, count = notes["means"].get(key, (0, 0))
                notes["means"][key] = (total + query["outcome"], count + 1)
    errors = {result["case"]: result["error"] for result in results if result["error"]}
    ignored = set(parent_failures) if len(errors) < len(results) else set()
    feedback = [json.dumps(result["feedback"]) for result in results if result.get("feedback") and not result["error"]]
    missed = []
    if ctx.task["judge"] == "answers":
        # A scorer's scale is not known, so a miss is anything below the best score, or below 1.
        full_marks = max(1, *(result["score"] for result in results))
        feedback, missed = [], [result["case"] for result in results if result["score"] < full_marks]
    return {
        "kind": "member",
        "files": files,
        "score": evaluation["mean"],
        "failed": list(errors),
        "missed": batches.sample(ctx, missed, MAX_MISSED_CASES),
        "error": next((error for case, error in errors.items() if case not in ignored), None),
        "feedback": " ".join([*list(errors.values())[:1], *feedback])[:MAX_FEEDBACK_CHARS],
    }


def revise_self(ctx: ImproverContext, archive: list[Member], notes: Notes) -> Answer:
    """Later attempts are skipped to pay for this one, so an arm that revises itself spends no more than the others."""
    own = {"strategy.py": ctx.improver["strategy.py"]}
    before = ctx.remaining()
    tokens_per_child = max(1, notes["tokens"] / max(1, notes["children"]))
    prompt = f"Its recent setbacks: {notes['setbacks']}\n\n{strategy.DIFF_INSTRUCTIONS}\n\n{strategy.format_files(own)}"
    affordable = (
        "history" not in ctx.editable or len(prompt) / 3 / tokens_per_child + 2 * TRIAL_ATTEMPTS < before["attempts"]
    )
    try:
        task = "This code steers a search for better programs. Edit it, between the markers, so that it finds more."
        successor = ctx.improver | (propose(ctx, own, task, prompt) if affordable else edits.nudge(own, ctx.random))
        start, cases = [*archive, notes | {"rest": 0}], None
        if batches.are_used(ctx):
            start, cases = [], batches.sample(ctx, ctx.cases, batches.FEW_CASES // 2)
        else:
            notes["rest"] += 2 * (TRIAL_ATTEMPTS + 1) - 1
        old, new = [
            ctx.trial(improver, {"attempts": TRIAL_ATTEMPTS}, history=start, cases=cases, seed=ctx.attempt)
            for improver in [ctx.improver, successor]
        ]
    finally:
        left = ctx.remaining()
        if batches.are_used(ctx):
            children = (before["queries"] - left["queries"]) / batches.runs_per_child(ctx)
        else:
            children = (before["tokens"] - left["tokens"]) / tokens_per_child
        notes["rest"] = max(notes["rest"], children - 1)
    if new["error"]:
        raise edits.FailedEdit(f"the successor failed: {new['error']}")
    # The successor wins a tie. Otherwise a search that has stalled could never change.
    hypothesis = f"in trials, the successor reached {new['mean']:.6g} and this improver {old['mean']:.6g}"
    return {"improver": successor if new["mean"] >= old["mean"] else ctx.improver, "hypothesis": hypothesis}
