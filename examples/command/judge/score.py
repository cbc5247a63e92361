"""Scores a guess at the best dose for a case. No program or improver can read this file."""

import json
import sys

given = json.load(sys.stdin)
gap = abs(given["answer"] - 9.0 * given["case"]["features"]["mass"])
print(json.dumps({"score": -gap, "feedback": "close" if gap < 1 else "far"}))
