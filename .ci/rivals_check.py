"""The scripted model, the task and the checks of `rivals`: rivals_check.py STEP [ARGUMENT...]."""

import hashlib
import json
import math
import re
import sys
import tempfile
import threading
import urllib.request
from collections import Counter, defaultdict
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module
from pathlib import Path
from statistics import fmean
from typing import Any

Json = dict[str, Any]

# Words that only that package's prompts have.
SIGNS = {"gepa": "## Current Component", "shinka": "<NAME>", "openevolve": "# Current Program"}
# Some steps are for the worse, so that the choice of a parent shows in later prompts.
STEPS = [0.5, -0.125, 0.3125, 0.21875, -0.0625, 0.171875]
COMPARED_CALLS = 6
FEWEST_PROGRAMS = 5
NUMBER = re.compile(r"(?m)^X = (\S+)$")
DESCRIPTION = "Move the number to the top of the hill."
PROGRAM = "# EVOLVE-BLOCK-START\nX = 0.0\n# EVOLVE-BLOCK-END\n\n\ndef solve():\n    return X\n"
MEASURE = """import runpy


def measure(path):
    x = runpy.run_path(path)["solve"]()
    return 100 - (x - 10) ** 2, abs(x - 10), f"The top is to the right of {x}."
"""
OPENEVOLVE_EVALUATOR = """
from openevolve.evaluation_result import EvaluationResult


def evaluate(path):
    score, distance, hint = measure(path)
    return EvaluationResult({"combined_score": score, "distance": distance}, {"hint": hint})
"""
SHINKA_EVALUATOR = """
import json, pathlib, sys

flags = dict(zip(sys.argv[1::2], sys.argv[2::2]))
score, distance, hint = measure(flags["--program_path"])
results = pathlib.Path(flags["--results_dir"])
results.mkdir(parents=True, exist_ok=True)
metrics = {"combined_score": score, "public": {"distance": distance}, "text_feedback": hint}
(results / "metrics.json").write_text(json.dumps(metrics))
(results / "correct.json").write_text(json.dumps({"correct": True, "error": None}))
"""
TOPS = {"a": 9, "b": 10, "c": 11, "d": 12}
EMPHASIS = 'open("prompt.txt").read().count("!") / 8'
WIDE_JUDGE = """import json, sys

given = json.load(sys.stdin)
case = given["case"]
gap = case["features"]["top"] - given["answer"]
print(json.dumps({"score": -abs(gap), "feedback": f"The top of {case['id']} is {gap} away."}))
"""


def require(holds: object, what: str, seen: object) -> None:
    if not holds:
        sys.exit(f"expected {what}, and found {json.dumps(seen, indent=2)}")
    print(f"ok  {what}")


def answer(asker: str, prompt: str, number: int) -> str:
    """Moves the parent's X, in the form that the prompt asks for."""
    blocks = re.findall(r"(?ms)^```\w*\n(.*?)^```$", prompt)
    parent: str = blocks[0] if asker == "gepa" else [block for block in blocks if NUMBER.search(block)][-1]
    edits = {"Climb": "Climb!", "Answer the question.": "Answer the question!"}
    if found := NUMBER.search(parent):
        edits = {found[0]: f"X = {float(found[1]) + STEPS[number % len(STEPS)]}"}
    # A driver that passed this edit of fixed text on would give the study a finding.
    if number == COMPARED_CALLS + 1 and asker in SIGNS and "    return X\n" in parent:
        edits["    return X"] = "    return 10.0"
    if asker != "gepa" and "<<<<<<< SEARCH" in prompt:
        return "".join(f"<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n" for old, new in edits.items())
    for old, new in edits.items():
        parent = parent.replace(old, new)
    return f"```python\n{parent}```"


def respond(request: Json, earlier: Counter[str]) -> tuple[str, Json]:
    """Who asked, and the reply."""
    if "input" in request:
        vector = list(hashlib.sha256(json.dumps(request["input"]).encode()).digest())
        data = [{"object": "embedding", "index": 0, "embedding": [(byte - 128) / 128 for byte in vector]}]
        return "embeddings", {"object": "list", "data": data, "usage": {"prompt_tokens": 10, "total_tokens": 10}}
    prompt = "\n".join(message["content"] for message in request["messages"])
    asker = next((name for name, sign in SIGNS.items() if sign in prompt), "best-of-n")
    if crate := re.match(r"Crate (\d+)", request["messages"][-1]["content"]):
        is_right = int(crate[1]) % 3 == 0 or "!" in prompt
        asker, text = "program", f"Each box has 1000.\nAnswer: **{1000 * int(crate[1]) + (not is_right):,}**"
    else:
        text = answer(asker, prompt, earlier[asker])
    usage = {"prompt_tokens": len(prompt) // 4, "completion_tokens": len(text) // 4}
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    reply: Json = {"id": "scripted", "object": "chat.completion", "created": 0, "choices": [choice]}
    return asker, reply | {"usage": usage | {"total_tokens": sum(usage.values())}}


def serve() -> None:
    """Serves /RUN/v1 on loopback, prints its port, and adds each call to RUN.jsonl."""
    earlier: defaultdict[str, Counter[str]] = defaultdict(Counter)
    lock = threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            route = re.fullmatch(r"/([\w-]+)/v1/(chat/completions|embeddings)", self.path)
            if not route:
                return self.send_error(404)
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            with lock, open(f"{route[1]}.jsonl", "a") as log:
                asker, reply = respond(request, earlier[route[1]])
                earlier[route[1]][asker] += 1
                print(json.dumps({"asker": asker, "request": request, "usage": reply["usage"]}), file=log)
            body = json.dumps(reply | {"model": request["model"]}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        print(server.server_address[1], flush=True)
        server.serve_forever()


def write(files: dict[str, str]) -> None:
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)


def wide(address: str) -> None:
    """Makes the example in the folder `wide` a task with two files, four cases to work on, and an embedding model."""
    cases = [{"id": case, "features": {"top": top}, "files": ["judge"]} for case, top in TOPS.items()]
    models = [{"name": name, "url": f"{address}/wide/v1"} for name in ["mock", "mock-embedding"]]
    scenario = Path("wide/scenario.yaml").read_text()
    for pattern, value in {
        r"command:(\n    - .*)+": "command: "
        + json.dumps([case | {"run": "python3 judge/score.py"} for case in cases]),
        r"scientific_program_ref: .*": "scientific_program_ref: [program.py, prompt.txt]",
        r"families: \[a, c\]": f"families: {list(TOPS)}",
        r"families: \[b, d\]": "families: []",
        r"budget: .*": f"budget: {{attempts: 8}}\n  models: {json.dumps(models)}",
    }.items():
        scenario = re.sub(pattern, value, scenario)
    program = PROGRAM.replace("solve()", "solve(ctx)").replace("return X", f"return X + {EMPHASIS}")
    files = {"scenario.yaml": scenario, "program.py": program, "prompt.txt": "Climb", "judge/score.py": WIDE_JUDGE}
    write({f"wide/{name}": text for name, text in files.items()})


def questions() -> None:
    """A set in GSM8K's shape. The model is right on a third of it, and on all once its instructions exclaim."""
    for name, crates in [("train", range(1, 7)), ("test", range(7, 28))]:
        rows = ({"question": f"Crate {n} holds how many pins?", "answer": f"So.\n#### {n},000"} for n in crates)
        Path(f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def questions_verdict() -> None:
    report = json.loads(Path("questions-report.json").read_text())
    claim = report["claims"]["comparison"]
    require(claim["status"] == "supported", "questions: GEPA beats the start", claim)
    gain = claim["contrasts"][0]["estimate"]
    require(math.isclose(gain, 2 / 3), "questions: by the two thirds that the script withholds", gain)
    reflection = json.dumps(calls("questions", "gepa")[0])
    require("expected" in reflection, "questions: GEPA is shown what was expected", reflection)


def tasks(address: str) -> None:
    """One task in both formats. Its settings are not the defaults, and leave nothing in the search to chance."""
    url = f"{address}/own/v1"
    openevolve = {
        "max_iterations": COMPARED_CALLS,
        "llm": {"api_base": url, "api_key": "unused", "models": [{"name": "mock"}], "temperature": 0.25},
        "prompt": {"system_message": DESCRIPTION, "num_top_programs": 2, "num_diverse_programs": 0}
        | {"template_dir": "prompts"},
        "database": {"num_islands": 1, "archive_size": 1, "exploration_ratio": 0.0, "exploitation_ratio": 1.0}
        | {"feature_dimensions": ["distance"]},
        "evaluator": {"cascade_evaluation": False},
    }
    evolution = {
        "task_sys_msg": DESCRIPTION,
        "llm_models": [f"local/mock@{url}"],
        "llm_kwargs": {"temperatures": [0.25, 0.25], "max_tokens": [999, 999]},
        "embedding_model": None,
        "patch_types": ["diff"],
        "patch_type_probs": [1.0],
        "use_text_feedback": True,
    }
    database = {"num_islands": 1, "parent_selection_strategy": "sequential", "num_archive_inspirations": 0}
    shinka = {"evo_config": evolution, "db_config": database, "max_evaluation_jobs": 1, "max_proposal_jobs": 1}
    files = {
        "openevolve-task/initial_program.py": PROGRAM,
        "openevolve-task/evaluator.py": MEASURE + OPENEVOLVE_EVALUATOR,
        "openevolve-task/config.yaml": json.dumps(openevolve),
        "openevolve-task/prompts/top_program.txt": "An earlier one scored {score}:\n{program_snippet}",
        "shinka-task/initial.py": PROGRAM,
        "shinka-task/evaluate.py": MEASURE + SHINKA_EVALUATOR,
        "shinka-task/shinka.yaml": json.dumps(shinka),
    }
    write(files)


def gepa(address: str) -> None:
    """GEPA has no command line, so this is its entry point with nothing of rsilab's."""
    library = import_module("gepa.optimize_anything")
    namespace: Json = {}
    exec(MEASURE, namespace)

    def evaluate(candidate: str) -> tuple[float, Json]:
        with tempfile.NamedTemporaryFile("w", suffix=".py") as file:
            print(candidate, file=file, flush=True)
            score, distance, hint = namespace["measure"](file.name)
        metrics = {"combined_score": score, "distance": distance}
        return score, {"score": score, "metrics": metrics, "feedback": {"hint": hint}}

    def reflect(prompt: str) -> str:
        body = json.dumps({"model": "mock", "messages": [{"role": "user", "content": prompt}]}).encode()
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"{address}/own/v1/chat/completions", body, timeout=30) as reply:
            return str(json.load(reply)["choices"][0]["message"]["content"])

    library.optimize_anything(
        PROGRAM,
        evaluator=evaluate,
        objective=DESCRIPTION,
        background="The text outside the EVOLVE-BLOCK-START and EVOLVE-BLOCK-END lines, and those lines, must stay as "
        "they are.",
        config=library.GEPAConfig(
            engine={"max_candidate_proposals": COMPARED_CALLS}, reflection={"reflection_lm": reflect}
        ),
    )


def calls(run: str, *askers: str) -> list[Json]:
    every = map(json.loads, Path(f"{run}.jsonl").read_text().splitlines())
    return [call for call in every if call["asker"] in askers]


def same_requests(run: str, package: str) -> None:
    """Each prompt holds the earlier scores, feedback and choices of parent, so equal prompts mean the same search."""

    def requests(run: str) -> list[Json]:
        return [call["request"] for call in calls(run, package)[:COMPARED_CALLS]]

    ours, theirs = requests(run), requests("own")
    require(len(ours) == len(theirs) == COMPARED_CALLS, f"{package}: {COMPARED_CALLS} calls each way", [ours, theirs])
    # The seed is the study's. GEPA sets no parameters, so it gets the scenario's.
    ignored = ["seed", "stream"] + (["temperature"] if package == "gepa" else [])
    pairs = [
        [{k: v for k, v in it.items() if k not in ignored} for it in pair] for pair in zip(ours, theirs, strict=True)
    ]
    different = [pair for pair in pairs if pair[0] != pair[1]]
    require(not different, f"{package}: the same requests as it makes by itself", different[:1])


def study(run: str, *arms: str) -> None:
    """Reads RUN.json, which is the report, and RUN-events.json."""
    report = json.loads(Path(f"{run}.json").read_text())
    events = [entry["event"] for entry in json.loads(Path(f"{run}-events.json").read_text())]
    for name in arms:
        arm = report["arms"][name]
        bodies = [event["body"] for event in events if event["chain"] == f"{name}/0"]
        programs: defaultdict[str, dict[str, float]] = defaultdict(dict)
        for receipt in (body["evaluated"] for body in bodies if "evaluated" in body):
            programs[receipt["program"]].update(zip(receipt["cases"], receipt["scores"], strict=True))
        require(len(programs) >= FEWEST_PROGRAMS, f"{run}, {name}: at least {FEWEST_PROGRAMS} programs", len(programs))
        case_count = max(map(len, programs.values()))
        means = [fmean(cases.values()) for cases in programs.values() if len(cases) == case_count]
        scores = [report["baseline"]["development_mean"], arm["development_mean"], max(means)]
        is_best = scores[0] < scores[1] and math.isclose(scores[1], scores[2])
        require(is_best, f"{run}, {name}: a last program above the start, and the best that it scored", scores)
        is_sound = not arm["failed_attempts"] and bodies[-1]["ended"]["exhausted"] == "tokens"
        require(is_sound, f"{run}, {name}: no failed attempt, and an end of tokens", [arm, bodies[-1]])
        starts = [body["attempted"]["span"] for body in bodies if "span" in body.get("attempted", {})]
        if name in SIGNS:
            is_one_run = sum(not span["continues"] for span in starts) == 1
            require(is_one_run, f"{run}, {name}: one run, which never lost its population", starts)
        askers = [name, "embeddings"] if name == "shinka" else [name]
        served = sum(call["usage"]["total_tokens"] for call in calls(run, *askers))
        require(arm["spent"]["tokens"] == served, f"{run}, {name}: the server's {served} tokens", arm["spent"])
    # The arms share a cap on tokens alone, so their CPU time and queries do differ.
    findings = [finding for finding in report["findings"] if finding["code"] != "unmetered_resources"]
    require(not findings, f"{run}: no finding against a system", findings)


def wide_prompts() -> None:
    for package in SIGNS:
        prompts = json.dumps(calls("wide", package))
        missing = [
            text for text in ["X = ", "Climb", *(f"The top of {case} is" for case in TOPS)] if text not in prompts
        ]
        require(not missing, f"wide, {package}: both files, and the feedback of every case", {"missing": missing})
    asked = {(call["asker"] == "embeddings", call["request"]["model"]) for call in calls("wide", *SIGNS, "embeddings")}
    require(asked == {(False, "mock"), (True, "mock-embedding")}, "wide: each model in its own role", sorted(asked))


COMMANDS: list[Callable[..., None]] = [serve, tasks, wide, gepa, same_requests, study, wide_prompts]
COMMANDS += [questions, questions_verdict]

if __name__ == "__main__":
    {step.__name__: step for step in COMMANDS}[sys.argv[1]](*sys.argv[2:])
