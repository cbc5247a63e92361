"""After a verdict, the actor that did the work distils it into memory, then reconciles memory as a whole."""

from typing import Any

from attempt import Task
from loop import Action, Conversation, Handlers, Refused, is_inside, prompt, text
from memory import Entry, Memory, Shelf
from rsilab import ImproverContext

DONE = '{"action": "done"}'


class Lesson:
    def __init__(self, ctx: ImproverContext, memory: Memory, task: Task, account: dict[str, Any], floor: int) -> None:
        self.ctx, self.memory, self.task, self.account = ctx, memory, task, account
        self.actor = Conversation(ctx, "actor", floor, account["messages"])
        self.episode = f"E{len(memory.current('episode')) + 1}"

    def learn(self) -> str:
        """Returns the actor's diagnosis, in the deep stage."""
        facts = {key: self.account[key] for key in ["verdict", "report", "reads"]}
        where = {"case": self.task.id, "family": self.task.family, "occasion": self.task.occasion}
        self.memory.add({"kind": "episode", "id": self.episode} | where | facts)
        outcome = f"The verdict is {facts['verdict']}. The verifier's report:\n\n{facts['report']}"
        self.actor.work(f"{outcome}\n\n{prompt('distil')}\n\n{self.shelf().listing()}", self.handlers(), DONE)
        if whole := self.memory.whole():
            entries = "\n\n".join(f"{name}:\n{words}" for name, words in whole.items())
            self.actor.actions = 0
            self.actor.work(f"{prompt('reconcile')}\n\n{entries}", self.handlers(), DONE)
        if self.task.occasion == "broad":
            return ""
        self.actor.actions, ending = 0, '{"action": "done", "note": "..."}'
        return self.actor.work(prompt("diagnose"), {"done": lambda action: text(action, "note", 4000)}, ending) or ""

    def shelf(self) -> Shelf:
        return Shelf(self.ctx, self.memory.whole())

    def handlers(self) -> Handlers:
        is_free = self.memory.regimen["memory"] == "free-form"
        writing: Handlers = {"write": self.write} if is_free else {"rule": self.rule, "answer": self.answer}
        return writing | {"recall": lambda action: self.shelf().recall(action), "forget": self.forget, "done": bool}

    def write(self, action: Action) -> str:
        if not is_inside(path := text(action, "path")):
            raise Refused("A path is relative, and stays inside memory.")
        return self.keep({"kind": "file", "id": path, "text": text(action, "text")})

    def answer(self, action: Action) -> str:
        name = f"A{len(self.memory.current('answer')) + 1}"
        return self.keep({"kind": "answer", "id": name, "case": self.task.id, "text": text(action, "text")})

    def rule(self, action: Action) -> str:
        rules, words = self.memory.current("rule"), text(action, "text", 4000)
        if action.get("scope") not in ["family", "general"] or ("id" in action and text(action, "id") not in rules):
            raise Refused('"scope" must be "family" or "general", and "id", if you give one, must name a rule.')
        family = self.task.family if action["scope"] == "family" else None
        # Trying one rule again and again would promote it by luck in the end.
        if any((rule.get("text"), rule.get("family")) == (words, family) for rule in self.memory.entries):
            return "That rule has been proposed before."
        name = action.get("id", f"R{len(rules) + 1}")
        episodes = [*rules.get(name, {}).get("episodes", []), self.episode]
        rule = {"kind": "rule", "id": name, "text": words, "family": family, "episodes": episodes}
        return self.keep(rule | {"status": "hypothesis", "why": f"proposed after {self.episode}"})

    def forget(self, action: Action) -> str:
        if (name := text(action, "name")) not in self.memory.whole():
            raise Refused("Memory has no such entry.")
        entry = next(entry for entry in reversed(self.memory.entries) if entry.get("id") == name)
        return self.keep(entry | {"text": "", "status": "retired", "why": f"removed after {self.episode}"})

    def keep(self, entry: Entry) -> str:
        most = self.ctx.task["settings"]["memory_bytes"]
        size = sum(len(words.encode()) for words in (self.memory.whole() | {entry["id"]: entry["text"]}).values())
        if entry["text"] and size > most:
            raise Refused(f"Memory may hold {most} bytes. Remove something first.")
        self.memory.add({"episodes": [self.episode]} | entry)
        return f"Memory has changed: {entry['id']}."
