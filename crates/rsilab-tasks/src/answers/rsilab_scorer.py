"""Calls a question set's own scoring function, and reduces what it returns to a score."""

import json
import math
import os
import sys
import traceback
from typing import Any

from rsilab_run import CODE, connect, describe, load


def score() -> None:
    given, channel = connect()
    channel.send(reply(given))


def reply(given: dict[str, Any]) -> dict[str, Any]:
    path, name = given["entry"]
    sys.path.insert(0, os.path.dirname(CODE + path))
    try:
        function = getattr(load(CODE + path, "scorer"), name)
    except BaseException as error:
        return {"unusable": f"{path}:{name} does not load: {describe(error)}"}
    try:
        returned = function(given["item"], given["answer"])
    except BaseException as error:
        traceback.print_exc()
        sys.stderr.flush()
        return {"raised": describe(error)}
    result = returned if isinstance(returned, dict) else {"score": returned}
    if result.get("error"):
        return {"scored": {"error": str(result["error"])}}
    number = result.get("score")
    if number is None or not hasattr(number, "__float__"):
        kind = type(number).__name__
        return {"unusable": f"{path}:{name} gave a score of type {kind}. Return a number, or a dict with `score`"}
    feedback = json.loads(json.dumps(result.get("feedback"), default=str), parse_constant=str)
    return {"scored": {"score": float(number) if math.isfinite(number) else None, "feedback": feedback}}
