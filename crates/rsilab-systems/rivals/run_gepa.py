"""Runs the published GEPA through `optimize_anything`, with each file as a component and each case as an example."""

import logging
from importlib import import_module
from typing import Any

import rsilab
from rsilab import Files
from task import OUTSIDE, UNLIMITED, Document, Json, Task, Warnings, begin, has_blocks, stop


class Adapter:
    def __init__(self, task: Task, model: str, parameters: Json) -> None:
        self.task = task
        self.model = model
        self.parameters = parameters

    def reflect(self, prompt: str | list[Json]) -> str:
        try:
            return self.task.ctx.model(prompt, self.model, **self.parameters)["text"]
        except rsilab.BudgetSpent:
            stop()
        except rsilab.Refused as refusal:
            logging.getLogger("gepa").warning("%s", refusal)
            raise

    def read(self, candidate: Files) -> Files | None:
        files: Files = {}
        for path, text in self.task.files.items():
            edited = Document({path: text}).read(candidate[path])
            if edited is None:
                return None
            files |= edited
        return files

    def evaluate(self, pairs: list[tuple[Files, str | None]]) -> list[tuple[float, Json]]:
        """GEPA names no case when there is only one."""
        batches: dict[tuple[tuple[str, str], ...], list[int]] = {}
        for index, (candidate, _) in enumerate(pairs):
            batches.setdefault(tuple(candidate.items()), []).append(index)
        marks: dict[int, tuple[float, Json]] = {}
        for items, indices in batches.items():
            cases = [pairs[index][1] or self.task.ctx.cases[0] for index in indices]
            # A minibatch may be padded with a case that it already has.
            evaluation = self.task.evaluate(self.read(dict(items)), list(dict.fromkeys(cases)))
            results = {result["case"]: result for result in evaluation["results"]}
            marks |= {index: self.mark(results[case]) for index, case in zip(indices, cases, strict=True)}
        return [marks[index] for index in range(len(pairs))]

    def mark(self, result: rsilab.Result) -> tuple[float, Json]:
        outcome = self.task.outcome(result)
        # The reflection sees the score only if it is repeated here.
        said = {"error": outcome.error, "metrics": outcome.metrics, "feedback": outcome.texts}
        information = {"score": outcome.score} | {name: value for name, value in said.items() if value}
        if len(self.task.files) > 1:
            information |= {f"{path}_specific_info": {"file being edited": path} for path in self.task.files}
        return outcome.score, information

    def on_valset_evaluated(self, event: Json) -> None:
        if event["is_best_program"] and event["candidate_idx"] and (files := self.read(event["candidate"])):
            self.task.commit(files)


def background(task: Task) -> str | None:
    """GEPA knows nothing of evolve blocks, and shows one component at a time."""
    rules = [OUTSIDE] if any(map(has_blocks, task.files.values())) else []
    rules += [f"The component is one file out of {', '.join(task.program)}."] if len(task.program) > 1 else []
    return " ".join(rules) or None


def main() -> None:
    task = begin("gepa", "gepa")
    own = task.settings("gepa")
    engine, reflection = own.get("engine") or {}, own.get("reflection") or {}
    model = reflection.get("reflection_lm") or task.models[0]
    adapter = Adapter(task, model, reflection.pop("reflection_lm_kwargs", None) or {})
    limits = {"max_metric_calls": UNLIMITED, "max_candidate_proposals": None, "max_reflection_cost": None}
    sections: dict[str, Any] = {
        # Without the cache, GEPA pays again for the parent's score in every iteration.
        "engine": {"cache_evaluation": True} | engine | limits | {"seed": task.seed, "run_dir": None},
        "reflection": reflection | {"reflection_lm": adapter.reflect},
        "merge": own.get("merge"),
    }
    logging.getLogger("gepa").addHandler(Warnings())
    gepa = import_module("gepa.optimize_anything")
    has_template = "reflection_prompt_template" in reflection
    gepa.optimize_anything(
        task.files,
        batch_evaluator=adapter.evaluate,
        dataset=task.ctx.cases if len(task.ctx.cases) > 1 else None,
        objective=None if has_template else task.description,
        background=None if has_template else background(task),
        config=gepa.GEPAConfig(**sections, callbacks=[adapter]),
    )


if __name__ == "__main__":
    main()
