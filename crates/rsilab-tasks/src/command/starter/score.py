"""Scores one answer to one case. No program or improver can read this folder.

It reads {"case": {"id", "features"}, "answer", "seed"}, and prints {"score", "feedback"} as its last line.
"""

import json
import sys

given = json.load(sys.stdin)
best = 9.0 * given["case"]["features"]["mass"] ** 0.75
gap = (float(given["answer"]) - best) / best
print(json.dumps({"score": 1 / (1 + 10 * gap**2), "feedback": "too much" if gap > 0 else "too little"}))
