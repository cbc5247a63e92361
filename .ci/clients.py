"""Published clients, unchanged, against the endpoint: clients.py [URL].

With the address of a real server it runs the two makers' clients. Without one it runs all of them, and the example of
a self-editing agent, against a scripted server. That tests mechanisms, and shows no gain.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from scripted_apis import Server

REPOSITORY = Path(__file__).resolve().parent.parent
BINARY = Path(os.environ.get("RSILAB", REPOSITORY / "target/release/rsilab")).resolve()
PYTHON = Path(os.environ.get("RIVALS_PYTHON", REPOSITORY / "target/rivals")).resolve()
CODE = REPOSITORY / ".ci/client_code"


def rsilab(line: str) -> Any:
    environment = os.environ | {"RSILAB_HOME": "home"}
    ran = subprocess.run([BINARY, *line.split(), "--json"], env=environment, capture_output=True, text=True)
    if ran.returncode != 0:
        sys.exit(f"rsilab {line}\n{ran.stdout}{ran.stderr}")
    return json.loads(ran.stdout)


def require(holds: object, what: str, seen: object) -> None:
    if not holds:
        sys.exit(f"expected {what}, and found {json.dumps(seen, indent=2)}")
    print(f"ok  {what}")


def clients_as_improvers(names: list[str], flags: str, is_scripted: bool) -> Any:
    for name in names:
        Path(name).mkdir()
        shutil.copy(CODE / f"use_{name}.py", name)
        scripted = "'yes'" if is_scripted else "'no'"
        Path(name, "system.yaml").write_text(f"run: python use_{name}.py\nvariables: {{SCRIPTED: {scripted}}}\n")
    systems = " ".join(names)
    report = rsilab(f"compare scenario {systems} --out clients --lineages 1 --attempts 1 {flags}")
    for name in names:
        events = [line["event"]["body"] for line in rsilab(f"log clients {name}/0 --all")]
        [attempt] = [event["attempted"] for event in events if "attempted" in event]
        has_texts = attempt["log"] and all(text == "yes" if is_scripted else text for text in attempt["log"])
        require(attempt["span"]["commits"] and has_texts, f"{name} gets every reply", attempt)
        spent = report["arms"][name]["spent"]["tokens"]
        require(str(spent) == attempt["candidate"]["hypothesis"], f"{name} is charged what it was told", attempt)
    rsilab("verify clients --replay")
    return report


def tokens(report: Any) -> int:
    return sum(model["input_tokens"] + model["output_tokens"] for model in report["models"].values())


def scripted() -> None:
    server = Server()
    flags = f"--model scripted --model-url {server.url} --python {PYTHON}"
    report = clients_as_improvers(["openai", "anthropic", "litellm"], flags, is_scripted=True)
    require(tokens(report) == sum(server.billed), "the study's total is the server's", report["models"])

    server.billed.clear()
    shutil.copy(CODE / "program.py", "scenario")
    report = rsilab(f"compare scenario start --out program --lineages 1 {flags}")
    is_right = report["baseline"]["development_mean"] == 1 and tokens(report) == sum(server.billed) > 0
    require(is_right, "a program on OpenAI's client answers, and is counted", report)
    require(rsilab("verify program --replay")["level"] == "exact", "it replays exactly", None)

    table = REPOSITORY / "examples/negative/table.csv"
    rsilab(f"init doses --pool {table} --group plate --candidate dose --outcome yield --queries 1 --language python")
    Path("doses/program.py").write_text(
        "X = 1\ndef solve(ctx):\n    return [it['dose'] for it in ctx.candidates].index(X)\n"
    )
    agent = REPOSITORY / "examples/self-editing-agent"
    report = rsilab(f"compare doses {agent} --out agent --lineages 1 --attempts 6 {flags}")
    claim = report["claims"]["recursive_use"]
    require(claim["status"] == "supported", "the self-editing agent takes over from its parent", claim)
    rsilab("verify agent --replay")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("items.csv").write_text("id,question,answer\nq,Well?,yes\n")
        rsilab("init scenario --answers items.csv --language python")
        Path("scenario/program.py").write_text("def solve(ctx):\n    return 'yes'\n")
        if len(sys.argv) == 1:
            return scripted()
        flags = f"--model real --model-url {sys.argv[1]} --python {PYTHON}"
        clients_as_improvers(["openai", "anthropic"], flags, is_scripted=False)


if __name__ == "__main__":
    main()
