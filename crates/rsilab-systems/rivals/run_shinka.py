"""Runs the published ShinkaEvolve. With arguments, this file is the evaluator that ShinkaEvolve starts for a child."""

import argparse
import inspect
import json
import logging
import os
import random
import sys
from importlib import import_module
from pathlib import Path

from task import UNLIMITED, Document, Json, Task, Warnings, begin

# ShinkaEvolve knows few languages. It calls any other code Python, and the name only labels the text in its prompts.
LANGUAGES = {
    "cpp": (".c .cc .cpp .cxx .h .hpp", "// {}"),
    "cuda": (".cu", "// {}"),
    "fortran": (".f90 .f95 .f03 .f08", "! {}"),
    "go": (".go", "// {}"),
    "json": (".json", "// {}"),
    "julia": (".jl", "# {}"),
    "markdown": (".md .txt", "<!-- {} -->"),
    "rust": (".rs", "// {}"),
    "swift": (".swift", "// {}"),
    "wolfram": (".wl .wls", "(* {} *)"),
}
HELPERS = ["meta_llm_models", "novelty_llm_models", "prompt_llm_models"]
CONCURRENCY = ["max_evaluation_jobs", "max_proposal_jobs", "max_db_workers"]


def language(task: Task) -> tuple[str, Document]:
    known = ((name, comment) for name, (suffixes, comment) in LANGUAGES.items() if task.suffix in suffixes.split())
    name, comment = next(known, ("python", "# {}"))
    return name, Document(task.files, comment, needs_blocks=True)


def evaluate() -> None:
    parser = argparse.ArgumentParser()
    for flag in ["--program_path", "--results_dir"]:
        parser.add_argument(flag, type=Path, required=True)
    arguments = parser.parse_args()
    task = Task()
    outcome = task.score(language(task)[1].read(arguments.program_path.read_bytes().decode()))
    # An incorrect program is never ranked, and the failure score would wreck the scale of the bandit's rewards.
    metrics = {"combined_score": 0.0 if outcome.error else outcome.score, "text_feedback": outcome.words()}
    public = {name: value for name, value in outcome.metrics.items() if name != "combined_score"}
    reports = {
        "metrics": metrics | {"public": public},
        "correct": {"correct": not outcome.error, "error": outcome.error},
    }
    arguments.results_dir.mkdir(parents=True, exist_ok=True)
    for name, report in reports.items():
        (arguments.results_dir / f"{name}.json").write_text(json.dumps(report))
    # This is what ShinkaEvolve shows when it asks for a fix.
    print(outcome.error or "", end="", file=sys.stderr)


def local(name: str) -> str:
    return f"local/{name}@{os.environ['OPENAI_BASE_URL']}"


def models(task: Task, own: list[str]) -> list[str]:
    """Those of the task's models that the study has, or else all of the study's."""
    provider = import_module("shinka.llm.providers.pricing").get_provider
    named = [name.removeprefix("openrouter/") for name in own]
    names = [name for name in named if name in task.models] or task.models
    # These two clients take their address from the environment, and keep the package's settings for reasoning.
    direct = ["openai"]
    # ShinkaEvolve always sends a temperature, which Anthropic's later clients do not take.
    if "temperature" in inspect.signature(import_module("anthropic.resources").Messages.create).parameters:
        direct.append("anthropic")
    return [name if provider(name) in direct else local(name) for name in names]


def evolution(task: Task, own: Json) -> Json:
    config: Json = {"use_text_feedback": not own} | own
    if task.description and not own.get("task_sys_msg"):
        config["task_sys_msg"] = task.description
    config["llm_models"] = models(task, own.get("llm_models") or [])
    # The import leaves a list empty when its names held addresses.
    config |= {role: models(task, own[role]) for role in HELPERS if own.get(role) is not None}
    wants_embeddings = own.get("embedding_model", True)
    config["embedding_model"] = local(task.embedding_model) if wants_embeddings and task.embedding_model else None
    usual = import_module("shinka.defaults").default_llm_dynamic_selection_kwargs()
    bandit = own.get("llm_dynamic_selection_kwargs", usual) | {"seed": task.seed}
    if len(bandit.get("prior_probs") or []) != len(config["llm_models"]):
        bandit.pop("prior_probs", None)
    limits = {"num_generations": UNLIMITED, "max_api_costs": None}
    return config | limits | {"llm_dynamic_selection_kwargs": bandit, "job_type": "local", "results_dir": "results"}


def main() -> None:
    task = begin("shinka", "shinka-evolve")
    own = task.settings("shinka")
    evo, database = (own.get(f"{name}_config") or own.get(name) or {} for name in ["evo", "db"])
    name, document = language(task)
    core = import_module("shinka.core")
    random.seed(task.seed)
    import_module("numpy.random").seed(task.seed)
    logging.getLogger("shinka").addHandler(Warnings())
    core.ShinkaEvolveRunner(
        evo_config=core.EvolutionConfig(**evolution(task, evo) | {"language": name}),
        job_config=import_module("shinka.launch").LocalJobConfig(eval_program_path=__file__),
        db_config=import_module("shinka.database").DatabaseConfig(**database),
        banner_style="minimal",
        verbose=False,
        init_program_str=document.text(),
        **{key: own[key] for key in CONCURRENCY if own.get(key)},
    ).run()


if __name__ == "__main__":
    if sys.argv[1:]:
        evaluate()
    else:
        main()
