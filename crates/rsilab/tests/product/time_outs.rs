//! Runs that use up their time: what they are charged, and that they replay.

use serde_json::Value;

use crate::lab::{Lab, list};

const HANG_IN_STARLARK: &str = "max(range(2000000000 - len(ctx.history)))";
/// Takes a third of a limit of one second, on any machine.
const SLOW_IN_PYTHON: &str = "import time; time.sleep(0.35)";

fn in_python(program: &str, improver: &str) -> Lab {
    let lab = Lab::new();
    lab.write("scenario/program.py", program);
    lab.write("scenario/improver.py", improver);
    lab.edit("scenario/scenario.yaml", "[program.star]", "[program.py]");
    lab.edit("scenario/scenario.yaml", "[improver.star]", "[improver.py]");
    lab.set("repeats", "1");
    lab
}

fn failure_kinds(receipt: &Value) -> Vec<&Value> {
    list(&receipt["failures"]).iter().map(|failed| &failed["failure"]["kind"]).collect()
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn a_program_that_queries_and_then_hangs_is_charged_in_full_and_replays() {
    let program = format!(
        "def solve(ctx):
    if ctx.history:
        {SLOW_IN_PYTHON}
        ctx.query(0)
        time.sleep(1000 * ctx.history[0])
    return 0
"
    );
    // The first run differs from the others only in its history, and must not get their short limit in a replay.
    let improver = "def improve(ctx):
    ctx.evaluate(ctx.program, ctx.cases[:1], history=[0])
    ctx.evaluate(ctx.program, history=[1])
";
    let lab = in_python(&program, improver);
    lab.set("seconds_per_case", "1");
    let report = lab.develop(1);
    let receipts = lab.events("recursive/0", "evaluated");
    assert!(failure_kinds(&receipts[0]).is_empty());
    assert_eq!(failure_kinds(&receipts[1]), ["timed_out"; 6]);
    assert_eq!(receipts[1]["cost"]["queries"], 6 * 3);
    assert_eq!(report["claims"]["actual_execution"]["status"], "supported");
    lab.json("verify study --replay");
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn after_three_time_outs_the_other_cases_are_not_run() {
    let server = crate::server::Server::start(|_, _| crate::server::says("yes"));
    let program = "import time\ndef solve(ctx):\n    if ctx.history:\n        ctx.model('Well?')\n        time.sleep(1000)\n    return 0\n";
    let lab = in_python(program, "def improve(ctx):\n    ctx.evaluate(ctx.program, history=[1])\n");
    lab.set("seconds_per_case", "1");
    lab.json(&format!("run scenario --out study --arms recursive --lineages 1 --attempts 1 {}", server.flags()));
    assert_eq!(server.requests().len(), 3);
    assert_eq!(lab.json("verify study --replay")["replay"]["replies_read_back"], 3);
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn an_improver_that_evaluates_and_then_hangs_replays() {
    let improver = format!(
        "def improve(ctx):
    for seed in range(2):
        {SLOW_IN_PYTHON}
        ctx.log(ctx.evaluate(ctx.program, seed=seed)['mean'])
    time.sleep(1000)
"
    );
    let lab = in_python("def solve(ctx):\n    return 0\n", &improver);
    lab.set("seconds_per_attempt", "2");
    lab.develop(1);
    assert_eq!(lab.events("recursive/0", "timed_out")[0]["calls"], 2);
    assert_eq!(lab.events("recursive/0", "attempted")[0]["decision"]["failed"]["kind"], "timed_out");
    lab.json("verify study --replay");
}

#[test]
fn a_time_out_in_a_trial_shortens_no_other_run() {
    let lab = Lab::with_improver(&format!(
        "def improve(ctx):
    if not ctx.history:
        ctx.log(ctx.trial(ctx.improver, {{'attempts': 2}}, history = [1])['error'])
    elif ctx.attempt == 2:
        ctx.evaluate(ctx.program)
        {HANG_IN_STARLARK}
"
    ));
    lab.set("seconds_per_attempt", "1");
    lab.develop(1);
    assert_eq!(lab.logged(), ["ran out of CPU time"]);
    assert_eq!(lab.events("recursive/0", "timed_out").len(), 1);
    lab.json("verify study --replay");
}
