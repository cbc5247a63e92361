"""What simple rules score on a study's final families, given its development families. It needs NumPy."""

import json
from math import comb
from typing import Any

import numpy as np
from product import Lab

QUERIES = 5


def table(dataset: dict[str, Any], sign: float) -> Any:
    """Groups by candidates, higher being better. Both tables here are complete, with one outcome in each cell."""
    return sign * np.array([[outcome for _, [outcome] in group["cells"]] for group in dataset["pool"]["groups"]])


def complementary(past: Any) -> list[int]:
    chosen = [int(past.mean(0).argmax())]
    while len(chosen) < QUERIES:
        chosen.append(int(np.maximum(past, past[:, chosen].max(1, keepdims=True)).mean(0).argmax()))
    return chosen


def adaptive(past: Any, row: Any) -> float:
    """Each query takes the highest conditional mean, under a Gaussian with its covariances shrunk by 0.8."""
    mean, covariance = past.mean(0), np.cov(past.T)
    covariance = 0.8 * covariance + 0.2 * np.diag(covariance.diagonal())
    tried = [int(mean.argmax())]
    while len(tried) < QUERIES:
        expected = mean + covariance[:, tried] @ np.linalg.solve(covariance[np.ix_(tried, tried)], (row - mean)[tried])
        expected[tried] = -np.inf
        tried.append(int(expected.argmax()))
    return float(row[tried].max())


def scores(lab: Lab, plan_id: str) -> dict[str, float]:
    lab.run("export study --format bundle --uncompressed --include-restricted --out plain")

    def load(name: str) -> Any:
        return json.loads((lab.folder / "plain/artifacts" / name.removeprefix("sha256:")).read_bytes())

    plan = load(plan_id)
    sign = 1.0 if plan["task"]["direction"] == "maximize" else -1.0
    past, final = (table(load(plan[side]["dataset"]), sign) for side in ["development", "final"])
    families, count = np.array(list(plan["final"]["cases"].values())), final.shape[1]
    by_group = {
        "random": np.sort(final) @ [comb(below, QUERIES - 1) / comb(count, QUERIES) for below in range(count)],
        "best five": final[:, np.argsort(-past.mean(0))[:QUERIES]].max(1),
        "complementary five": final[:, complementary(past)].max(1),
        "adaptive": np.array([adaptive(past, row) for row in final]),
        "best recorded": final.max(1),
    }
    return {
        name: float(f"{sign * np.mean([values[families == family].mean() for family in set(families)]):.5g}")
        for name, values in by_group.items()
    }
