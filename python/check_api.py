"""Uses the installed wheel as a notebook would. `.ci/install` runs it in an empty folder, on examples/negative."""

import math
import shutil
import sys
from pathlib import Path

from rsilab.api import Error, Study, command, run

example = Path(sys.argv[1])
command("init", "a screen", pool=example / "table.csv", group="plate", candidate="dose", outcome="yield")
for name in ["program.star", "improver.star"]:
    shutil.copy(example / name, "a screen")

study = run("a screen", out="study", arms=["recursive", "frozen"], lineages=2, attempts=4, seed=0)
assert set(study.table("scores")["partition"]) == {"development"}

report = study.assess().report()
finals = study.table("scores").query("arm == 'recursive' and partition == 'final'")
assert math.isclose(finals["score"].mean(), report["arms"]["recursive"]["final_mean"])
assert len(study.table("attempts")) == 2 * 2 * 4
assert "overall_effect" in set(study.table("contrasts")["claim"])
assert study.claims()["status"].to_dict() == {name: claim["status"] for name, claim in report["claims"].items()}
assert study.verify(replay=True)["findings"] == []
assert study.html("report.html").read_text().startswith("<!DOCTYPE html>")

Path("a screen/program.star").write_text("def solve(")
assert command("check", "a screen")["findings"], "a fault is a result"
try:
    Study("nowhere").report()
except Error as error:
    assert "nowhere" in str(error)
else:
    sys.exit("a missing study must raise")
