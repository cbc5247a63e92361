"""After a verdict, the actor that did the work distils it into memory, then reconciles memory as a whole."""

from typing import Any

from attempt import Task
from loop import Action, Conversation, Handlers, Refused, is_safe_path, prompt, text
from memory import Entry, Memory, MemoryCopy
from rsilab import ImproverContext

DONE = '{"action": "done"}'


class Lesson:
    def __init__(
        self, ctx: ImproverContext, memory: Memory, task: Task, summary: dict[str, Any], token_floor: int
    ) -> None:
        self.ctx = ctx
        self.memory = memory
        self.task = task
        self.summary = summary
        self.actor = Conversation(ctx, "actor", token_floor, summary["messages"])
        self.episode = f"E{len(memory.current('episode')) + 1}"

    def learn(self) -> str:
        """Returns the actor's diagnosis, in the deep stage."""
        facts = {key: self.summary[key] for key in ["verdict", "report", "reads"]}
        where = {"case": self.task.id, "family": self.task.family, "occasion": self.task.phase}
        self.memory.add({"kind": "episode", "id": self.episode} | where | facts)
        outcome = f"The verdict is {facts['verdict']}. The verifier's report:\n\n{facts['report']}"
        self.actor.work(f"{outcome}\n\n{prompt('distil')}\n\n{self.memory_copy().listing()}", self.handlers(), DONE)
        if all_texts := self.memory.all_texts():
            entries = "\n\n".join(f"{name}:\n{content}" for name, content in all_texts.items())
            self.actor.actions = 0
            self.actor.work(f"{prompt('reconcile')}\n\n{entries}", self.handlers(), DONE)
        if self.task.phase == "broad":
            return ""
        self.actor.actions = 0
        ending = '{"action": "done", "note": "..."}'
        return self.actor.work(prompt("diagnose"), {"done": lambda action: text(action, "note", 4000)}, ending) or ""

    def memory_copy(self) -> MemoryCopy:
        return MemoryCopy(self.ctx, self.memory.all_texts())

    def handlers(self) -> Handlers:
        is_free = self.memory.arm_settings["memory"] == "free-form"
        writing: Handlers = {"write": self.write} if is_free else {"rule": self.rule, "answer": self.answer}
        return writing | {
            "recall": lambda action: self.memory_copy().recall(action),
            "forget": self.forget,
            "done": bool,
        }

    def write(self, action: Action) -> str:
        if not is_safe_path(path := text(action, "path")):
            raise Refused("A path is relative, and stays inside memory.")
        return self.keep({"kind": "file", "id": path, "text": text(action, "text")})

    def answer(self, action: Action) -> str:
        name = f"A{len(self.memory.current('answer')) + 1}"
        return self.keep({"kind": "answer", "id": name, "case": self.task.id, "text": text(action, "text")})

    def rule(self, action: Action) -> str:
        rules = self.memory.current("rule")
        content = text(action, "text", 4000)
        if action.get("scope") not in ["family", "general"] or ("id" in action and text(action, "id") not in rules):
            raise Refused('"scope" must be "family" or "general", and "id", if you give one, must name a rule.')
        family = self.task.family if action["scope"] == "family" else None
        # Trying one rule again and again would promote it by luck in the end.
        if any((rule.get("text"), rule.get("family")) == (content, family) for rule in self.memory.entries):
            return "That rule has been proposed before."
        name = action.get("id", f"R{len(rules) + 1}")
        episodes = [*rules.get(name, {}).get("episodes", []), self.episode]
        rule = {"kind": "rule", "id": name, "text": content, "family": family, "episodes": episodes}
        return self.keep(rule | {"status": "hypothesis", "why": f"proposed after {self.episode}"})

    def forget(self, action: Action) -> str:
        if (name := text(action, "name")) not in self.memory.all_texts():
            raise Refused("Memory has no such entry.")
        entry = next(entry for entry in reversed(self.memory.entries) if entry.get("id") == name)
        return self.keep(entry | {"text": "", "status": "retired", "why": f"removed after {self.episode}"})

    def keep(self, entry: Entry) -> str:
        limit = self.ctx.task["settings"]["memory_bytes"]
        size = sum(
            len(content.encode()) for content in (self.memory.all_texts() | {entry["id"]: entry["text"]}).values()
        )
        if entry["text"] and size > limit:
            raise Refused(f"Memory may hold {limit} bytes. Remove something first.")
        self.memory.add({"episodes": [self.episode]} | entry)
        return f"Memory has changed: {entry['id']}."
