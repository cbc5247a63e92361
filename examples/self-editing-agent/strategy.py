"""What the agent may rewrite of itself. The history has each child's score, and None for each turn on itself."""

from typing import Any

from rsilab import Evaluation


def request(task: dict[str, Any], best: Evaluation, history: list[Any]) -> str:
    return f"{task['description']}\nTry {len(history)}. The program scores {best['mean']:.4g}. Make it score higher."


def accepts(child: Evaluation, best: Evaluation) -> bool:
    return child["mean"] > best["mean"]


def is_time_for_self(history: list[Any]) -> bool:
    return len(history) % 4 == 3


def self_request(history: list[Any]) -> str:
    return f"This is your own strategy. Your children scored {history[-12:]}. Change its logic so that they do better."
