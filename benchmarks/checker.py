#!/usr/bin/env python3
"""Measures how often the lenient checker agrees with the labels of other projects' published examples.

    benchmarks/checker.py --math-verify DIR --inspect DIR --gsm8k DIR [--show]

Each DIR is a checkout, which is only read. The examples go through `rsilab init`, `run` and `assess`.
"""

import argparse
import ast
import csv
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

BINARY = os.environ.get("RSILAB", Path(__file__).resolve().parents[1] / "target/release/rsilab")
PROGRAM = 'def solve(ctx):\n    return ctx.case["features"].get("context", "")\n'


class Example(NamedTuple):
    accepted: list[str]
    reply: str
    is_right: bool
    question: str = ""


def literal(node: ast.expr) -> Any:
    try:
        return ast.literal_eval(node)
    except ValueError:
        return None


def parameters(function: ast.AST) -> Iterator[dict[str, Any]]:
    """The rows of its `pytest.mark.parametrize`, by name."""
    for decorator in getattr(function, "decorator_list", []):
        if isinstance(decorator, ast.Call) and ast.unparse(decorator.func).endswith("parametrize"):
            names = literal(decorator.args[0])
            names = names.replace(" ", "").split(",") if isinstance(names, str) else names
            for row in getattr(decorator.args[1], "elts", []):
                if isinstance(values := literal(row), tuple):
                    yield dict(zip(names, values, strict=False))


def math_verify(folder: Path) -> Iterator[Example]:
    for path in sorted(folder.glob("tests/test_*.py")):
        for row in (row for node in ast.parse(path.read_text()).body for row in parameters(node)):
            if {"gold", "pred", "expected"} <= row.keys():
                yield Example([row["gold"]], row["pred"], bool(row["expected"]))


def inspect_ai(folder: Path) -> Iterator[Example]:
    for case in json.loads((folder / "tests/scorer/math_cases.json").read_text()):
        yield Example([case["target"]], case["output"], case["expected"] == "C")
    for name in ["match", "answer", "choice", "math"]:
        for function in ast.parse((folder / f"tests/scorer/test_{name}.py").read_text()).body:
            nodes = list(ast.walk(function))
            replies = [literal(it.value) for it in nodes if isinstance(it, ast.keyword) and it.arg == "model_output"]
            calls = [it for it in nodes if isinstance(it, ast.Call) and ast.unparse(it.func) == "Target"]
            targets = [literal(call.args[0]) for call in calls]
            verdicts = {it.id for it in nodes if isinstance(it, ast.Name)} & {"CORRECT", "INCORRECT", "NOANSWER"}
            if len(replies) == len(targets) == len(verdicts) == 1 and replies[0] and targets[0]:
                accepted = [targets[0]] if isinstance(targets[0], str) else targets[0]
                accepted = [", ".join(accepted)] if name == "choice" else accepted
                yield Example(accepted, replies[0], verdicts == {"CORRECT"})


def gsm8k(folder: Path) -> Iterator[Example]:
    for line in (folder / "grade_school_math/data/example_model_solutions.jsonl").read_text().splitlines():
        row = json.loads(line)
        for model in (value for value in row.values() if isinstance(value, dict)):
            answer = row["ground_truth"].rpartition("A: ")[2]
            yield Example([answer], model["solution"], model["is_correct"], row["question"])


def scores(examples: list[Example]) -> list[bool]:
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)

        def rsilab(line: str) -> None:
            environment = os.environ | {"RSILAB_HOME": str(work / "home")}
            done = subprocess.run([BINARY, *line.split()], cwd=work, env=environment, capture_output=True, text=True)
            if done.returncode:
                raise SystemExit(done.stderr)

        with (work / "examples.jsonl").open("w") as file:
            for number, (accepted, reply, _, question) in enumerate(examples):
                # Letters keep the questions apart, and add no number for the checker to pass over.
                name = str(number).translate(str.maketrans("0123456789", "klmnopqrst"))
                row = {"id": number, "question": f"{question} [{name}]", "context": reply, "family": number}
                print(json.dumps(row | {"answer": accepted if len(accepted) > 1 else accepted[0]}), file=file)
        reading = "--checker lenient --separator none --decimal point"
        rsilab(f"init scenario --answers examples.jsonl --language starlark {reading}")
        (work / "scenario/program.star").write_text(PROGRAM)
        rsilab("compare scenario start --out study --confirm")
        rsilab("export study --format csv --table scores --out scores.csv")
        by_case = {int(row["case"]): float(row["score"]) for row in csv.DictReader((work / "scores.csv").open())}
        return [by_case[number] == 1 for number in range(len(examples))]


def main() -> None:
    sources = {"math_verify": math_verify, "inspect": inspect_ai, "gsm8k": gsm8k}
    parser = argparse.ArgumentParser(description=__doc__)
    for name in sources:
        parser.add_argument(f"--{name.replace('_', '-')}", type=Path)
    parser.add_argument("--show", action="store_true", help="print each disagreement")
    arguments = parser.parse_args()
    print("| examples | number | agree | only they accept | only rsilab accepts |\n|---|---|---|---|---|")
    for name, read in sources.items():
        if folder := getattr(arguments, name):
            examples = [example for example in read(folder) if all(map(str.strip, example.accepted))]
            differing = [it for it, score in zip(examples, scores(examples), strict=True) if score != it.is_right]
            theirs = sum(example.is_right for example in differing)
            counts = [len(examples), len(examples) - len(differing), theirs, len(differing) - theirs]
            print(f"| {name} | {' | '.join(map(str, counts))} |")
            for accepted, reply, is_right, _ in differing if arguments.show else []:
                print(f"    {is_right}: {reply[-150:]!r} for {[answer[-80:] for answer in accepted]}")


if __name__ == "__main__":
    main()
