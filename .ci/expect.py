"""What `mock` and `llama` require of rsilab's JSON: expect.py CHECK FILE [ARGUMENT]."""

import json
import sys
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def require(holds: object, what: str, seen: object) -> None:
    if not holds:
        sys.exit(f"{sys.argv[2]}: expected {what}, and found {json.dumps(seen, indent=2)}")
    print(f"ok  {sys.argv[2]}: {what}")


def awaits_review(report: Json) -> None:
    claim = report["claims"]["recursive_use"]
    is_waiting = claim["status"] == "inconclusive" and "Only a review can tell" in claim["reasons"][0]
    require(is_waiting, "a revised prompt that waits for a review", claim)


def takeover(report: Json) -> None:
    claim = report["claims"]["recursive_use"]
    require(claim["status"] == "supported", "a revised improver that takes over", claim)


def tokens(report: Json, address: str) -> None:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address, timeout=10) as reply:
        served = json.load(reply)
    [used] = report["models"].values()
    charged = sum(arm["spent"]["tokens"] for arm in report["arms"].values()) + report["audit_spent"]["tokens"]
    ours = [used["calls"], used["input_tokens"], used["output_tokens"], charged]
    theirs = [served[key] for key in ["requests", "prompt_tokens", "completion_tokens", "total_tokens"]]
    require(ours == theirs, f"the server's own counts, {theirs}", ours)


def edits(report: Json) -> None:
    arm = report["arms"]["recursive"]
    require(arm["changes_installed"] and not arm["failed_runs"], "installed edits, and no failed run", arm)


def counted(report: Json) -> None:
    require(report["finished"], "a finished study", report["arms"])
    [used] = report["models"].values()
    require(used["output_tokens"] and not used["estimated_calls"], "tokens that the server counted", used)


def failures(report: Json) -> None:
    counted(report)
    arm = report["arms"]["recursive"]
    is_named = 0 < sum(arm["reported_failures"].values()) == arm["failed_attempts"]
    require(is_named and arm["spent"]["tokens"], "nonsense as charged, failed attempts, each with its kind", arm)


def nothing_learned(lineage: Json) -> None:
    kinds = {entry["kind"] for entry in lineage["memory"]}
    require("stop" in kinds and not kinds & {"rule", "answer"}, "a named stop, and no lesson", lineage["memory"])


def replay(verdict: Json) -> None:
    is_whole = not verdict["findings"] and verdict["replay"]["replies_read_back"]
    require(is_whole, "a replay from stored replies", verdict)


CHECKS: list[Callable[..., None]] = [awaits_review, takeover, tokens, edits, counted, failures, nothing_learned, replay]

if __name__ == "__main__":
    name, path, *arguments = sys.argv[1:]
    {check.__name__: check for check in CHECKS}[name](json.loads(Path(path).read_text()), *arguments)
