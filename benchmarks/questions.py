"""1,000 one-call questions beside Inspect, and what the endpoint adds to a call beside LiteLLM's proxy.

It takes the path of a virtual environment that has inspect-ai, litellm[proxy] and openai.
"""

import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from product import SHARED, Lab, scratch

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
import inspect_ai, inspect_ai.dataset, inspect_ai.scorer
samples = [inspect_ai.dataset.Sample(f"Question {{n}}", target="1") for n in range({QUESTIONS})]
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


def ours(program: str, url: str, python: Path) -> float:
    """The seconds of one evaluation, from a start that asks no model and so has started no worker for that."""
    with scratch() as lab:
        question_set(lab, QUESTIONS)
        improver = (
            "import time\n\ndef improve(ctx):\n    began = time.monotonic()\n"
            f"    assert ctx.evaluate({{'program.py': {program!r}}})['mean'] == 1\n"
            "    ctx.log(time.monotonic() - began)\n"
        )
        lab.write("scenario/improver.py", improver)
        return logged(lab, f"--model-url {url} --python {python} --concurrency {AT_ONCE}")


def logged(lab: Lab, flags: str) -> float:
    lab.run(f"run scenario --out study --arms frozen --lineages 1 --attempts 1 --tokens 99000000 --model mock {flags}")
    events = [line["event"]["body"] for line in lab.run("log study frozen/0 --all")]
    return float(next(event["attempted"]["log"][0] for event in events if "attempted" in event))


def questions(python: Path) -> None:
    with slow_model(1) as url, scratch() as lab:
        began = time.monotonic()
        environment = os.environ | {"LOCAL_BASE_URL": url, "LOCAL_API_KEY": "unused", "HOME": str(lab.folder)}
        subprocess.run([python / "bin/python", "-c", INSPECT], cwd=lab.folder, env=environment, check=True)
        print(f"{QUESTIONS} questions at 1 s a call and {AT_ONCE} at once: Inspect {time.monotonic() - began:.1f} s")
        for name, program in PROGRAMS.items():
            print(f"  rsilab through {name}: {ours(program, url, python):.1f} s")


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
        added = logged(lab, f"--model-url {url}") - direct
    print(f"added to a call of 2 kB, median of 350: LiteLLM's proxy {theirs:.2f} ms, rsilab {added:.2f} ms")


if __name__ == "__main__":
    questions(Path(sys.argv[1]).absolute())
    overhead(Path(sys.argv[1]).absolute())
