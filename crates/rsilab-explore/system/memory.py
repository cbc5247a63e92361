"""Memory, as a view of the history. Entries are only ever added, and the last with an id is the current one.

kind     what it is                                        who can recall it
file     free-form text, in the arm of that name           every actor
rule     a claim with a scope, a status and its episodes   actors in its scope, while it is promoted
answer   something true of one task                        the actor on that task
episode  one attempt, with its verdict and what it read    no actor
"""

from typing import Any

from loop import Action, Refused, text
from rsilab import Context

Entry = dict[str, Any]

DEFAULT_ARM_SETTINGS = {"stages": ["broad", "deep"], "memory": "checked"}


class Memory:
    def __init__(self, history: list[Any]) -> None:
        self.entries: list[Entry] = [entry for entry in history if isinstance(entry, dict)]
        self.arm_settings: Entry = self.last("regimen") or DEFAULT_ARM_SETTINGS

    def last(self, kind: str) -> Entry | None:
        return next((entry for entry in reversed(self.entries) if entry.get("kind") == kind), None)

    def current(self, kind: str) -> dict[str, Entry]:
        return {entry["id"]: entry for entry in self.entries if entry.get("kind") == kind}

    def add(self, entry: Entry) -> None:
        self.entries.append(entry)

    def usable(self, family: str, case: str) -> dict[str, str]:
        """What an actor can recall on one task."""
        rules = [rule for rule in self.current("rule").values() if rule["status"] == "promoted"]
        rules = [rule for rule in rules if rule["family"] in [None, family]]
        answers = [answer for answer in self.current("answer").values() if answer["case"] == case]
        return {
            entry["id"]: entry["text"] for entry in [*self.current("file").values(), *rules, *answers] if entry["text"]
        }

    def all_texts(self) -> dict[str, str]:
        """What is read while learning, and by the curriculum."""
        texts = {name: entry["text"] for kind in ["file", "answer"] for name, entry in self.current(kind).items()}
        for name, rule in self.current("rule").items():
            texts[name] = rule["text"] and f"({rule['status']}, for {rule['family'] or 'all tasks'}) {rule['text']}"
        return {name: content for name, content in texts.items() if content}


class MemoryCopy:
    """A role's own copy of some of memory. Nothing that it does to the copy is written back."""

    def __init__(self, ctx: Context, texts: dict[str, str]) -> None:
        self.ctx = ctx
        self.texts = texts
        self.reads: list[str] = []

    def listing(self) -> str:
        lines = [f"- {name} ({len(content)} characters)" for name, content in self.texts.items()]
        return "\n".join(["Memory holds:", *lines]) if lines else "Memory is empty."

    def recall(self, action: Action) -> str:
        name = text(action, "name")
        if name not in self.texts:
            raise Refused(f"Memory has no such entry. {self.listing()}")
        if name not in self.reads:
            self.reads.append(name)
        copy = 'mkdir -p "$(dirname "$0")" && cat >"$0"'
        self.ctx.run(["sh", "-c", copy, f"/tmp/actor/memory/{name}"], input=self.texts[name])
        return self.texts[name]
