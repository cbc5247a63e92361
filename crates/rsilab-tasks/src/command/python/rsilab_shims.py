"""What evaluators import from OpenEvolve and ShinkaEvolve, so that neither has to be installed."""

import functools
import json
import math
import os
import sys
import time
from collections.abc import Callable
from importlib.machinery import PathFinder
from types import ModuleType
from typing import Any

import rsilab_crash
import rsilab_judges
from rsilab_run import load

Metrics = dict[str, Any]


class EvaluationResult:
    def __init__(self, metrics: Metrics, artifacts: dict[str, str | bytes] | None = None) -> None:
        self.metrics, self.artifacts = metrics, artifacts or {}

    @classmethod
    def from_dict(cls, metrics: Metrics) -> "EvaluationResult":
        return cls(metrics)

    def to_dict(self) -> Metrics:
        return self.metrics

    def has_artifacts(self) -> bool:
        return bool(self.artifacts)

    def get_artifact_keys(self) -> list[str]:
        return list(self.artifacts)

    def get_artifact_size(self, key: str) -> int:
        artifact = self.artifacts.get(key, b"")
        return len(artifact.encode() if isinstance(artifact, str) else artifact)

    def get_total_artifact_size(self) -> int:
        return sum(map(self.get_artifact_size, self.artifacts))


def load_program(program_path: str) -> ModuleType:
    return load(program_path, "program")


def plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def save_json_results(results_dir: str, metrics: Metrics, correct: bool, error: str | None = None) -> None:
    os.makedirs(results_dir, exist_ok=True)
    for name, contents in [("correct", {"correct": correct, "error": error}), ("metrics", metrics)]:
        with open(os.path.join(results_dir, f"{name}.json"), "w") as file:
            json.dump(contents, file, default=plain)


def run_shinka_eval(
    program_path: str,
    results_dir: str,
    experiment_fn_name: str,
    num_runs: int,
    get_experiment_kwargs: Callable[[int], dict[str, Any]] | None = None,
    aggregate_metrics_fn: Callable[[list[Any]], Metrics] | None = None,
    validate_fn: Callable[[Any], tuple[bool, str | None]] | None = None,
    plotting_fn: Any = None,
    default_metrics_on_error: Metrics | None = None,
    *_: Any,
    **__: Any,
) -> tuple[Metrics, bool, str | None]:
    """Plotting, workers and early stopping are accepted and not used: none of them changes a finished score."""
    try:
        experiment = getattr(load_program(program_path), experiment_fn_name)
        results, seconds, complaints = [], [], []
        for run in range(num_runs):
            began = time.perf_counter()
            results.append(experiment(**(get_experiment_kwargs(run) if get_experiment_kwargs else {"seed": run + 1})))
            seconds.append(time.perf_counter() - began)
            valid, message = validate_fn(results[-1]) if validate_fn else (True, None)
            complaints += [] if valid else [message or "a run failed validation"]
        metrics = dict(aggregate_metrics_fn(results)) if aggregate_metrics_fn else {}
        mean = sum(seconds) / max(num_runs, 1)
        metrics["execution_time_mean"] = mean
        metrics["execution_time_std"] = math.sqrt(sum((each - mean) ** 2 for each in seconds) / max(num_runs, 1))
        if validate_fn:
            metrics["num_valid_runs"], metrics["num_invalid_runs"] = num_runs - len(complaints), len(complaints)
            metrics["all_validation_errors"] = complaints
        if not math.isfinite(metrics.get("combined_score", 0)):
            complaints = [*complaints, "combined_score is not finite"]
        error = complaints[0] if complaints else None
    except Exception as failure:
        metrics = {"combined_score": 0.0} | (default_metrics_on_error or {})
        error = rsilab_crash.tell(failure)
    metrics.pop("extra_data", None)
    save_json_results(results_dir, metrics, error is None, error)
    return metrics, error is None, error


def installed_path(package: str, name: str) -> list[str]:
    """A package's other modules come from the real one, if that is installed."""
    if name != "__path__":
        raise AttributeError(f"module {package!r} has no attribute {name!r}")
    spec = PathFinder.find_spec(package)
    return list(spec.submodule_search_locations or []) if spec else []


def install() -> None:
    openevolve = {"EvaluationResult": EvaluationResult}
    shinka = {function.__name__: function for function in [run_shinka_eval, load_program, save_json_results]}
    modules: list[tuple[str, dict[str, Any]]] = [
        ("openevolve", openevolve),
        ("openevolve.evaluation_result", openevolve),
        ("shinka", {}),
        ("shinka.core", shinka),
        ("shinka.core.wrap_eval", shinka),
        ("shinka.llm", {"LLMClient": rsilab_judges.LLMClient, "extract_between": rsilab_judges.extract_between}),
    ]
    for name, names in modules:
        module = sys.modules[name] = ModuleType(name)
        vars(module).update(names)
        parent, _, child = name.rpartition(".")
        if parent:
            setattr(sys.modules[parent], child, module)
        else:
            vars(module).update(__getattr__=functools.partial(installed_path, name))
