"""One-call questions beside Inspect, in wall and CPU time, and what the endpoint adds to a call beside LiteLLM.

It takes the path of a virtual environment that has inspect-ai, litellm[proxy] and openai.
"""

import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from product import SHARED, Lab, Measured, scratch

QUESTIONS = 1000
AT_ONCE = 100
PROGRAMS = {
    "ctx.model": "def solve(ctx):\n    return ctx.model(ctx.case['features']['question'])['text']\n",
    "the openai client": (
        "import openai\n\ndef solve(ctx):\n"
        "    messages = [{'role': 'user', 'content': ctx.case['features']['question']}]\n"
        "    return openai.OpenAI().chat.completions.create(model='m', messages=messages).choices[0].message.content\n"
    ),
}
INSPECT = f"""
import sys, inspect_ai, inspect_ai.dataset, inspect_ai.scorer
samples = [inspect_ai.dataset.Sample(f"Question {{n}}", target="1") for n in range(int(sys.argv[1]))]
task = inspect_ai.Task(samples, scorer=inspect_ai.scorer.match())
[log] = inspect_ai.eval(task, model="openai-api/local/mock", max_connections={AT_ONCE}, display="none")
assert log.results.scores[0].metrics["accuracy"].value == 1
"""
TIMER = """
import http.client, json, os, statistics, time, urllib.parse

def median_call(url, key):
    headers = {"content-type": "application/json", "authorization": f"Bearer {key}"}
    connection, seconds = http.client.HTTPConnection(urllib.parse.urlsplit(url).netloc), []
    for n in range(350):
        body = json.dumps({"model": "mock", "messages": [{"role": "user", "content": f"{n:x>2000}"}]}).encode()
        began = time.perf_counter()
        connection.request("POST", "/v1/chat/completions", body, headers)
        assert "choices" in json.load(connection.getresponse())
        seconds.append(time.perf_counter() - began)
    return 1000 * statistics.median(seconds)

def improve(ctx):
    ctx.log(median_call(os.environ["OPENAI_BASE_URL"], os.environ["OPENAI_API_KEY"]))
"""


@contextmanager
def slow_model(seconds: float) -> Iterator[str]:
    with subprocess.Popen(
        [sys.executable, SHARED / "peers/slow_llm.py", str(seconds)], stdout=subprocess.PIPE
    ) as server:
        try:
            yield f"http://127.0.0.1:{int(next(iter(server.stdout or [])))}/v1"
        finally:
            server.terminate()


def question_set(lab: Lab, count: int) -> None:
    """All in one family, so that all are developed on."""
    rows = [f"q{n},Question {os.urandom(12).hex()},1,all\n" for n in range(count)]
    lab.write("items.csv", "id,question,answer,family\n" + "".join(rows))
    lab.run("init scenario --answers items.csv --language python")
    lab.write("scenario/program.py", "def solve(ctx):\n    return '0'\n")


def ours(program: str, url: str, python: Path, count: int, at_once: int) -> Measured:
    """One evaluation, from a start that asks no model and so has started no worker for that. It logs its seconds."""
    with scratch() as lab:
        question_set(lab, QUESTIONS)
        improver = (
            "import time\n\ndef improve(ctx):\n    began = time.monotonic()\n"
            f"    assert ctx.evaluate({{'program.py': {program!r}}}, ctx.cases[:{count}])['mean'] == 1\n"
            "    ctx.log(time.monotonic() - began)\n"
        )
        lab.write("scenario/improver.py", improver)
        return logged(lab, f"--model-url {url} --python {python} --concurrency {at_once}")


def logged(lab: Lab, flags: str) -> Measured:
    """Its result is the number that the improver logged."""
    size = "--arms frozen --lineages 1 --attempts 1 --tokens 99000000"
    run = lab.measure(f"run scenario --out study {size} --model mock {flags}")
    events = [line["event"]["body"] for line in lab.run("log study frozen/0 --all")]
    return replace(run, result=float(next(event["attempted"]["log"][0] for event in events if "attempted" in event)))


def inspect(url: str, python: Path, count: int) -> Measured:
    with scratch() as lab:
        variables = [f"LOCAL_BASE_URL={url}", "LOCAL_API_KEY=unused", f"HOME={lab.folder}"]
        return lab.measure_program(["env", *variables, python / "bin/python", "-c", INSPECT, str(count)])


def questions(python: Path) -> None:
    with slow_model(1) as url:
        theirs = inspect(url, python, QUESTIONS).seconds
        print(f"{QUESTIONS} questions at 1 s a call and {AT_ONCE} at once: Inspect {theirs:.1f} s")
        for name, program in PROGRAMS.items():
            print(f"  rsilab through {name}: {ours(program, url, python, QUESTIONS, AT_ONCE).result:.1f} s")


def cpu_for_each(python: Path) -> None:
    """The difference between many questions and few, so that starting up cancels."""

    def milliseconds(run: Callable[[int], Measured]) -> str:
        return f"{1000 * (run(QUESTIONS).cpu_seconds - run(AT_ONCE).cpu_seconds) / (QUESTIONS - AT_ONCE):.1f} ms"

    with slow_model(0) as url:
        print(f"CPU time for each question: Inspect {milliseconds(partial(inspect, url, python))}")
        for name, program in PROGRAMS.items():
            print(f"  rsilab through {name}: {milliseconds(partial(ours, program, url, python, at_once=AT_ONCE))}")


@contextmanager
def litellm_proxy(python: Path, url: str, key: str, lab: Lab) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    model = {"model_name": "mock", "litellm_params": {"model": "openai/mock", "api_base": url, "api_key": "unused"}}
    lab.write("proxy.yaml", json.dumps({"model_list": [model]}))
    command = [str(python / "bin/litellm"), "--config", "proxy.yaml", "--host", "127.0.0.1", "--port", str(port)]
    environment = os.environ | {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_MASTER_KEY": key}
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        [*command, "--telemetry", "False"], cwd=lab.folder, env=environment, stdout=quiet, stderr=quiet
    ) as proxy:
        try:
            while proxy.poll() is None:
                try:
                    urllib.request.urlopen(f"http://127.0.0.1:{port}/health/liveliness").close()
                    break
                except OSError:
                    time.sleep(0.5)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            proxy.terminate()


def overhead(python: Path) -> None:
    key = f"sk-{os.urandom(32).hex()}"

    def median_call(url: str) -> float:
        script = f"{TIMER}\nprint(median_call({url!r}, {key!r}))"
        return float(subprocess.check_output([sys.executable, "-c", script]))

    with slow_model(0) as url, scratch() as lab:
        direct = median_call(url)
        with litellm_proxy(python, url, key, lab) as proxy:
            theirs = median_call(proxy) - direct
        question_set(lab, 1)
        lab.write("scenario/improver.py", TIMER)
        added = logged(lab, f"--model-url {url}").result - direct
    print(f"added to a call of 2 kB, median of 350: LiteLLM's proxy {theirs:.2f} ms, rsilab {added:.2f} ms")


if __name__ == "__main__":
    for part in [questions, cpu_for_each, overhead]:
        if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
            part(Path(sys.argv[1]).absolute())
