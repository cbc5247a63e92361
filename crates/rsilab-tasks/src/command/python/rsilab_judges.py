"""A model as judge, reached through the study's endpoint: OpenEvolve's feedback, and ShinkaEvolve's client."""

import contextlib
import json
import os
import random
import re
from collections import defaultdict
from types import SimpleNamespace
from typing import Any

Json = dict[str, Any]

# Of `combined_score`. OpenEvolve fixes it, whatever weight the task gives.
JUDGES_SHARE = 0.3
SYSTEM = "You review code, and rate it with care."
PROMPT = """Rate this code for readability, maintainability and efficiency, each from 0.0 (worst) to 1.0 (best).

```
{current_program}
```

Reply with one JSON object. Its keys are "readability", "maintainability" and "efficiency", for the three numbers, and
"reasoning", for a sentence on why."""


def ask(model: str, messages: list[Json], **parameters: Any) -> Json:
    # Few evaluators need it, and it is slow to import.
    import urllib.error
    import urllib.request

    body = json.dumps({"model": model, "messages": messages} | parameters).encode()
    address = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    request = urllib.request.Request(address, body, {"Content-Type": "application/json"})
    try:
        with urllib.request.urlopen(request) as response:
            reply: Json = json.load(response)
    except urllib.error.HTTPError as error:
        raise RuntimeError(f"the judging model {model} gave no reply: {error.read().decode()}") from None
    return reply


def text_of(reply: Json) -> str:
    return reply["choices"][0]["message"].get("content") or ""


def object_in(text: str) -> Json:
    """Empty if there is none."""
    fenced = re.search(r"```json\n(.*?)\n```", text, re.DOTALL)
    with contextlib.suppress(ValueError):
        if isinstance(found := json.loads(fenced[1] if fenced else text[text.find("{") : text.rfind("}") + 1]), dict):
            return found
    return {}


def with_feedback(judge: Json, program: str, metrics: Json) -> tuple[Json, Json]:
    """The metrics with the judges' ratings blended in, and whatever else they said."""
    prompt = (judge["prompt"] or PROMPT).format_map(defaultdict(str, current_program=program, language="python"))
    messages = [{"role": "system", "content": judge["system"] or SYSTEM}, {"role": "user", "content": prompt}]
    means: dict[str, float] = defaultdict(float)
    remarks: Json = {}
    for model, weight in judge["models"].items():
        said = object_in(text_of(ask(model, messages)))
        ratings = {name: x for name, x in said.items() if isinstance(x, int | float)}
        if not ratings:
            # OpenEvolve keeps the score unblended, which pays a candidate for confusing its judge.
            return metrics | {"error": f"the judging model {model} gave no rating"}, {}
        remarks |= {name: x for name, x in said.items() if name not in ratings}
        for name, rating in ratings.items():
            means[name] += rating * (weight / sum(judge["models"].values()))
    average = sum(means.values()) / len(means)
    blended = metrics | {f"llm_{name}": x * judge["weight"] for name, x in (means | {"average": average}).items()}
    if "combined_score" in metrics:
        blended["combined_score"] = metrics["combined_score"] * (1 - JUDGES_SHARE) + average * JUDGES_SHARE
    return blended, remarks


def one_of(choices: Any) -> Any:
    return random.choice(choices) if isinstance(choices, list | tuple) else choices


class LLMClient:
    """The part of `shinka.llm.LLMClient` that asks for text. A model's effort is the scenario's to set."""

    def __init__(
        self,
        model_names: list[str] | str = "gpt-5.1",
        temperatures: list[float] | float = 0.75,
        max_tokens: list[int] | int = 4096,
        reasoning_efforts: list[str] | str = "disabled",
        model_sample_probs: list[float] | None = None,
        output_model: Any = None,
        *_: Any,
        **__: Any,
    ) -> None:
        if output_model is not None:
            raise NotImplementedError("rsilab's shinka.llm has no `output_model`: ask for JSON as text")
        self.model_names = [model_names] if isinstance(model_names, str) else model_names
        self.temperatures = temperatures
        self.max_tokens = max_tokens
        self.model_sample_probs = model_sample_probs

    def get_kwargs(self, model_sample_probs: list[float] | None = None) -> Json:
        (name,) = random.choices(self.model_names, model_sample_probs or self.model_sample_probs)
        return {"model_name": name, "temperature": one_of(self.temperatures), "max_tokens": one_of(self.max_tokens)}

    def query(
        self, msg: str, system_msg: str, msg_history: list[Json] | None = None, llm_kwargs: Json | None = None, **_: Any
    ) -> SimpleNamespace:
        chosen = self.get_kwargs() | (llm_kwargs or {})
        name = re.sub(r"^(openrouter|local)/|@.*", "", chosen["model_name"])
        history = [*(msg_history or []), {"role": "user", "content": msg}]
        messages = [{"role": "system", "content": system_msg}, *history]
        reply = ask(name, messages, temperature=chosen["temperature"], max_tokens=chosen["max_tokens"])
        usage = reply.get("usage") or {}
        return SimpleNamespace(
            content=text_of(reply),
            new_msg_history=[*history, {"role": "assistant", "content": text_of(reply)}],
            model_name=name,
            input_tokens=usage.get("prompt_tokens", 0),
            output_tokens=usage.get("completion_tokens", 0),
            # The study counts it.
            cost=0.0,
        )


def extract_between(
    content: str, start: str = "<json>", end: str = "</json>", return_dict: bool = True, fallback: bool = False
) -> Any:
    for opening, closing in [(start, end), ("```", "```")][: 1 + fallback]:
        if found := re.search(f"{opening}(.*?){closing}", content, re.DOTALL):
            return json.loads(found[1]) if return_dict else found[1].strip()
    return "none"
