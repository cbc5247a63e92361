"""What the improver may rewrite of itself: its prompt, its choice of parent, and its selection.

A member of the archive is a dict with `files`, `score` (higher is better), `feedback` and `island`.
"""

from typing import Any

from rsilab import Files, ImproverContext

Member = dict[str, Any]

DIFFS = """Reply with one or more blocks of this form, in which the SEARCH lines are copied exactly:

<<<<<<< SEARCH
the lines as they are
=======
the lines as they should be
>>>>>>> REPLACE"""
REWRITE = "Reply with the whole new file in one fenced block."


def listing(files: Files) -> str:
    return "\n".join(f"{path}:\n```\n{text}\n```" for path, text in files.items())


# EVOLVE-BLOCK-START
def choose_parent(ctx: ImproverContext, island: list[Member]) -> Member:
    """`island` is sorted, best first."""
    if ctx.random() < ctx.task["settings"].get("exploration", 0.2):
        return island[int(ctx.random() * len(island))]
    return island[int(ctx.random() ** 3.0 * min(len(island), 4))]


def prompt(ctx: ImproverContext, parent: Member, others: list[Member], setbacks: list[str]) -> str:
    """The parent comes last, so that it is plain which code is to be edited."""
    parts = [f"Another program, with score {other['score']:.6g}:\n{listing(other['files'])}" for other in others]
    parts += ["Recent attempts that did not help:\n" + "\n".join(setbacks)] if setbacks else []
    parts += [f"Improve this program, whose score is {parent['score']:.6g}. Higher is better. {parent['feedback']}"]
    parts += ["Edit only between the EVOLVE-BLOCK markers, if it has them."]
    parts += [REWRITE if ctx.random() < ctx.task["settings"].get("rewrite_chance", 0.0) else DIFFS]
    return "\n\n".join([*parts, listing(parent["files"])])


def selects(child: Member, champion: Member) -> bool:
    return bool(child["score"] > champion["score"])


# EVOLVE-BLOCK-END
