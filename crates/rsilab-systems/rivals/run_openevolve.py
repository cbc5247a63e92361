"""Runs the published OpenEvolve. This file is also the evaluator that OpenEvolve loads in each of its workers."""

import asyncio
import functools
import logging
import os
from importlib import import_module
from pathlib import Path
from typing import Any

from task import UNLIMITED, Document, Json, Task, Warnings, begin

# The runner times calls and evaluations. A client that gave up sooner would pay for one reply twice.
PATIENCE_SECONDS = 86_400
USUAL_CODE_LENGTH = 10_000

# A forked worker has inherited the handler, and a spawned one has not.
if not logging.getLogger("openevolve").handlers:
    logging.getLogger("openevolve").addHandler(Warnings())
connected = functools.cache(Task)


def evaluate(program_path: str) -> Any:
    task = connected()
    outcome = task.score(Document(task.files).read(Path(program_path).read_bytes().decode()))
    metrics = outcome.metrics | {"combined_score": outcome.score}
    artifacts = outcome.texts | ({"stderr": outcome.error} if outcome.error and "error" not in metrics else {})
    return import_module("openevolve.evaluation_result").EvaluationResult(metrics, artifacts)


def models(task: Task, llm: Json) -> Json:
    """The task's ensemble, as far as the study has it."""
    own = list(llm.get("models") or [])
    for rank, usual in [("primary", 1.0), ("secondary", 0.2)]:
        name, weight = llm.pop(f"{rank}_model", None), llm.pop(f"{rank}_model_weight", None)
        own += [{"name": name, "weight": usual if weight is None else weight}] if name else []
    access: Json = {"api_base": os.environ["OPENAI_BASE_URL"], "provider": None, "manual_mode": False}
    access |= {"timeout": PATIENCE_SECONDS}

    def listed(entries: list[Json]) -> list[Json]:
        return [entry | access for entry in entries if entry.get("name") in task.models and entry.get("weight") != 0]

    ensemble = listed(own) or listed([{"name": name} for name in task.models])
    judges = listed(llm.get("evaluator_models") or [])
    return llm | access | {"api_key": os.environ["OPENAI_API_KEY"], "models": ensemble, "evaluator_models": judges}


def write_templates(templates: Json) -> str:
    folder = Path("templates").absolute()
    folder.mkdir()
    for name, text in templates.items():
        (folder / name).write_text(text)
    return str(folder)


def configuration(task: Task, text: str) -> Json:
    own = task.settings("openevolve")
    llm, prompt, database, evaluator = (own.get(name) or {} for name in ["llm", "prompt", "database", "evaluator"])
    had_templates, templates = prompt.pop("template_dir", None), task.settings("openevolve_templates")
    if templates:
        prompt["template_dir"] = write_templates(templates)
    if ((had_templates and not templates) or "system_message" not in prompt) and task.description:
        prompt["system_message"] = task.description
    database |= {"db_path": None, "artifacts_base_path": None, "island_initial_programs": [], "log_prompts": False}
    if database.get("embedding_model"):
        database |= {"embedding_model": task.embedding_model, "embedding_api_base": os.environ["OPENAI_BASE_URL"]}
    # The runner applies the task's own cascade and arguments.
    evaluator |= {"cascade_evaluation": False, "evaluator_args": None, "timeout": PATIENCE_SECONDS}
    return (
        {"max_code_length": max(USUAL_CODE_LENGTH, 2 * len(text))}
        | own
        | {"llm": models(task, llm), "prompt": prompt, "database": database, "evaluator": evaluator}
        | {"random_seed": task.seed, "max_iterations": UNLIMITED, "early_stopping_patience": None}
        # This undoes an edit of fixed text, where the whole child would otherwise be lost.
        | {"enforce_evolve_blocks": True}
        # Nothing written here outlives the run, and the space is small.
        | {"checkpoint_interval": UNLIMITED, "checkpoint_on_improvement": False, "evolution_trace": {}}
        | {"log_level": "WARNING", "log_dir": None}
    )


def main() -> None:
    task = begin("openevolve", "openevolve")
    text = Document(task.files).text()
    start = Path(f"initial_program{task.suffix}")
    start.write_text(text)
    config = import_module("openevolve.config").Config.from_dict(configuration(task, text))
    search = import_module("openevolve").OpenEvolve(str(start), __file__, config, "output")
    # Google refuses a seed. OpenEvolve knows that server by its address, which it cannot see from here.
    for model in config.llm.models + config.llm.evaluator_models:
        if model.name.startswith("gemini"):
            model.random_seed = None
    asyncio.run(search.run())


if __name__ == "__main__":
    main()
