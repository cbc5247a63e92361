"""Shaped like the Darwin Gödel Machine: one agent is both program and improver, and parents come from an archive.

The archive holds whole agents. The installed one writes the next child, so the chosen parent is installed first and
then edits itself: rsilab sees which agent really acted.
"""

import edits
from rsilab import Answer, ImproverContext, ProgramContext

# EVOLVE-BLOCK-START
X = 6.0
# EVOLVE-BLOCK-END


def solve(ctx: ProgramContext) -> int:
    return min(range(len(ctx.candidates)), key=lambda index: abs(ctx.candidates[index]["dose"] - X))


def improve(ctx: ImproverContext) -> Answer:
    if "program" not in ctx.editable:
        return {}
    archive = list(ctx.history) or [{"agent": ctx.program, "score": ctx.evaluate(ctx.program)["mean"], "children": 0}]
    for member in archive:
        if member["agent"] == ctx.program:
            member["children"] += 1
    prompt = f"Variation {ctx.random():.6f}. Improve this agent, in SEARCH/REPLACE blocks.\n\n{ctx.program['agent.py']}"
    try:
        child = ctx.program | edits.apply({"agent.py": ctx.program["agent.py"]}, ctx.model(prompt)["text"])
        archive.append({"agent": child, "score": ctx.evaluate(child)["mean"], "children": 0})
    except edits.FailedEdit as failure:
        ctx.log(str(failure))

    # Good agents with few children are favoured; the last attempt installs the best.
    ranked = sorted(archive, key=lambda member: -member["score"])
    draws = [ctx.random() ** ((1 + rank) * (1 + member["children"])) for rank, member in enumerate(ranked)]
    parent = ranked[0 if ctx.remaining()["attempts"] == 1 else draws.index(max(draws))]
    return {"program": parent["agent"], "history": archive, "parent": f"member {archive.index(parent)}"}
