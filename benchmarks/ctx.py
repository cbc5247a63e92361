"""The CPU time of each call of `ctx`, and of an attempt, through each interface. Starlark's is the baseline.

Each figure is the difference between a study that makes many such calls and one that makes none.
"""

import json
from dataclasses import dataclass

from product import Lab, mock_model, scratch

CALLS = {
    "case_info": "ctx.case_info(ctx.cases[0])",
    "evaluate": "ctx.evaluate(ctx.program, ctx.cases[:1], seed = number)",
    "model": "ctx.model('X = %d.0' % number)",
}
FUNCTION = (
    "def improve(ctx):\n    for number in range({count}):\n        {call}\n    return {{'remember': [ctx.attempt]}}\n"
)
OWN_LOOP = f"import rsilab\n\n{FUNCTION}\nctx = rsilab.connect()\nwhile True:\n    ctx.commit(improve(ctx))\n"
QUERIES = "def solve(ctx):\n    for _ in range({count}):\n        ctx.query(3)\n    return 0\n"
QUERIES_IN_C = """#include <stdio.h>
int main(void) {{
    char *line = NULL;
    size_t size = 0;
    for (int left = {count}; getline(&line, &size, stdin) > 0 && left > 0; left--) {{
        puts("{{\\"query\\": 3}}");
        fflush(stdout);
    }}
    puts("{{\\"answer\\": 0}}");
}}
"""
EVALUATOR = (
    "def improve(ctx):\n    for seed in range({count}):\n        ctx.evaluate(ctx.program, ctx.cases[:1], seed)\n"
)
LARGE_HISTORY = [{"note": f"{number:x>980}", "score": number / 7} for number in range(1000)]


@dataclass
class Interface:
    name: str
    file: str
    text: str


IMPROVERS = [
    Interface("Starlark", "improver.star", FUNCTION),
    Interface("Python", "improver.py", FUNCTION),
    Interface("HTTP", "loop.py", OWN_LOOP),
]
PROGRAMS = [
    Interface("Starlark", "program.star", QUERIES),
    Interface("Python", "program.py", QUERIES),
    Interface("C", "program.c", QUERIES_IN_C),
]


def cpu_seconds(lab: Lab, attempts: int, has_large_history: bool, flags: str) -> float:
    if has_large_history:
        lab.write("scenario/history.json", json.dumps(LARGE_HISTORY))
        lab.set("history", "history.json")
    run = lab.measure(f"run scenario --out study --lineages 1 --attempts {attempts} --queries 1000000000 {flags}")
    [arm] = run.result["arms"].values()
    if arm["failed_attempts"] or arm["attempts"] != attempts:
        raise RuntimeError(f"not every attempt was made: {arm}")
    return run.cpu_seconds


def improver(interface: Interface, call: str, count: int, attempts: int, url: str, is_large: bool = False) -> float:
    with scratch() as lab:
        lab.scripted("")
        text = interface.text.format(count=count, call=call)
        arm = "frozen"
        if interface.text == OWN_LOOP:
            (lab.folder / "mine").mkdir()
            lab.write("mine/system.yaml", f"run: python {interface.file}")
            lab.write(f"mine/{interface.file}", text)
            lab.write("scenario/improver.star", EVALUATOR.format(count=0))
            arm = "./mine"
        else:
            lab.write(f"scenario/{interface.file}", text)
            lab.set("improver_artifact_ref", f"[{interface.file}]")
        return cpu_seconds(lab, attempts, is_large, f"--arms {arm} --model mock --model-url {url}/v1 --tokens 99000000")


def program(interface: Interface, queries: int, runs: int, is_large: bool = False) -> float:
    with scratch() as lab:
        lab.scripted(EVALUATOR.format(count=runs))
        lab.write(f"scenario/{interface.file}", interface.text.format(count=queries))
        commands = "\n  runtime: {program: {build: cc -O1 -o program program.c, run: ./program}}"
        lab.set("scientific_program_ref", f"[{interface.file}]{commands if interface.name == 'C' else ''}")
        lab.set("queries_per_case", max(queries, 1))
        return cpu_seconds(lab, 1, is_large, "--arms frozen")


def row(name: str, interfaces: list[Interface], seconds: list[float]) -> None:
    cells = (f"{interface.name} {1000 * each:.3g} ms" for interface, each in zip(interfaces, seconds, strict=True))
    print(f"{name}: {', '.join(cells)}", flush=True)


def main(count: int = 400) -> None:
    with mock_model() as url:
        for name, call in CALLS.items():
            each = [
                (improver(it, call, count, 2, url) - improver(it, call, 0, 2, url)) / (2 * count) for it in IMPROVERS
            ]
            row(name, IMPROVERS, each)
        for name, is_large in [("an attempt", False), ("an attempt, with a history of 1 MB", True)]:
            many, one = ([improver(it, "pass", 0, n, url, is_large) for it in IMPROVERS] for n in [count + 1, 1])
            row(name, IMPROVERS, [(more - fewer) / count for more, fewer in zip(many, one, strict=True)])
    for name, is_large in [("a case", False), ("a case, with a history of 1 MB", True)]:
        row(
            name, PROGRAMS, [(program(it, 0, count, is_large) - program(it, 0, 0, is_large)) / count for it in PROGRAMS]
        )
    queries = [100_000 if it.name == "Starlark" else 100 for it in PROGRAMS]
    extra = [(program(it, n, count) - program(it, 0, count)) / n for it, n in zip(PROGRAMS, queries, strict=True)]
    row("query", PROGRAMS, [seconds / count for seconds in extra])


if __name__ == "__main__":
    main()
