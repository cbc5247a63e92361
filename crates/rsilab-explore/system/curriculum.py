"""The role that sets practice. It sees the targets' text, verdicts, reports, diagnoses and a copy of memory."""

from typing import Any

from attempt import Task
from loop import Action, Conversation, Refused, is_inside, text
from memory import Memory, Shelf
from rsilab import ImproverContext

PROJECT = '{"id": "...", "family": "...", "instruction": "...", "inputs": {"path": "text", ...}}'


def decide(
    ctx: ImproverContext, memory: Memory, state: dict[str, Any], targets: list[Task], floor: int
) -> tuple[str, list[Task]]:
    """Its context lasts for a stage, in `state`. With no usable answer it has stalled."""
    is_broad, shelf = state["stage"] == "broad", Shelf(ctx, memory.whole())
    go_on, ends = ("WAVE", ["SATURATED", "STALLED"]) if is_broad else ("PROJECT", ["READY_FOR_TARGET", "STALLED"])
    width = ctx.task["settings"]["broad_projects"] if is_broad else 1

    def conclude(action: Action) -> tuple[str, list[Task]]:
        if action.get("decision") in ends:
            return action["decision"], []
        listed = action.get("projects")
        if action.get("decision") != go_on or not isinstance(listed, list) or not 1 <= len(listed) <= width:
            raise Refused(f'"decision" is one of {[go_on, *ends]}, and {go_on} needs 1 to {width} "projects".')
        projects = [project(entry, targets, state["stage"]) for entry in listed]
        names = [task.id for task in projects] + [episode["case"] for episode in memory.current("episode").values()]
        if any(names.count(task.id) > 1 for task in projects):
            raise Refused("Each project needs an id that no other has had.")
        return go_on, projects

    curriculum = Conversation(ctx, "curriculum", floor, state["context"])
    ending = f'{{"action": "done", "decision": one of {[go_on, *ends]}, "projects": [{PROJECT}, ...]}}'
    request = "\n\n".join([briefing(targets, state["news"], is_broad), shelf.listing()])
    ctx.reset({})
    decided = curriculum.work(request, curriculum.machine() | {"recall": shelf.recall, "done": conclude}, ending)
    state["context"], state["news"] = curriculum.messages, []
    return decided or ("STALLED", [])


def project(entry: Any, targets: list[Task], stage: str) -> Task:
    inputs = entry.get("inputs") if isinstance(entry, dict) else None
    if not isinstance(inputs, dict) or not inputs or not all(map(is_inside, inputs)):
        raise Refused(f"A project is {PROJECT}, with at least one input, and relative paths.")
    if any(other.startswith(f"{path}/") for path in inputs for other in inputs):
        raise Refused("A path cannot be both a file and a folder.")
    instruction, families = text(entry, "instruction"), [target.family for target in targets]
    if any(instruction.split() == target.instruction.split() for target in targets):
        raise Refused("A project is never a target itself.")
    family = entry["family"] if entry.get("family") in families else families[0]
    return Task(
        f"project {text(entry, 'id', 60)}", family, instruction, stage, {path: text(inputs, path) for path in inputs}
    )


# EVOLVE-BLOCK-START
def briefing(targets: list[Task], news: list[str], is_broad: bool) -> str:
    parts = [f"A target of the family {target.family}:\n{target.instruction}" for target in targets]
    parts += news
    if is_broad:
        return "\n\n".join([*parts, "Set a wave of projects that cover new ground, or say that there is none left."])
    return "\n\n".join([*parts, "Set one project that tests the likeliest explanation, or send the actor back."])


# EVOLVE-BLOCK-END
