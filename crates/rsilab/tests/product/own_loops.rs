//! Systems that run their own loop, and commit.

use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};

use crate::assert_has;
use crate::endpoint::CLIENT;
use crate::lab::{Lab, codes, number, status, strings};
use crate::recipes::{digits, recipes, without_ability_test};
use crate::server::{INPUT_TOKENS, OUTPUT_TOKENS, Server, says};

const CALL: u64 = INPUT_TOKENS + OUTPUT_TOKENS;

pub const PRELUDE: &str = r#"
import rsilab
ctx = rsilab.connect()

def recipe(number):
    return {"program.star": ctx.initial["program.star"].replace("r0", f"r{number}")}
"#;

pub fn add_system(lab: &Lab, name: &str, code: &str) {
    lab.write(&format!("{name}/system.yaml"), "run: python search.py\n");
    lab.write(&format!("{name}/search.py"), &format!("{CLIENT}{PRELUDE}\n{code}\n"));
}

fn lab_with(code: &str) -> Lab {
    let lab = without_ability_test(recipes(10.0, &[]));
    add_system(&lab, "mine", code);
    lab
}

fn compare(flags: &str) -> String {
    format!("compare scenario mine --out study --lineages 1 {flags}")
}

fn attempts(lab: &Lab) -> Vec<Value> {
    lab.events("mine/0", "attempted")
}

fn logged(lab: &Lab) -> Vec<String> {
    attempts(lab).iter().flat_map(|attempt| strings(&attempt["log"])).collect()
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn one_process_lives_through_its_commits_and_the_last_stands_at_the_budget() {
    let lab = lab_with(
        "for answer in [{'program': recipe(1)}, {}, {'program': {'program.star': '('}}]:
    ctx.log(ctx.commit(answer)['decision'])
try:
    ctx.evaluate(recipe(2), cases=['none'])
except rsilab.Refused as refusal:
    ctx.log(type(refusal).__name__)
try:
    while True:
        ctx.evaluate(recipe(2))
except rsilab.BudgetSpent:
    ctx.commit(program=recipe(15))",
    );
    let report = lab.json(&compare("--queries 20"));
    assert_eq!(logged(&lab), ["installed", "unchanged", "invalid", "Refused"]);
    let continues: Vec<Value> = attempts(&lab).iter().map(|attempt| attempt["span"]["continues"].clone()).collect();
    assert_eq!(continues, [false, true, true, true]);
    assert!(number(&report["arms"]["mine"]["development_mean"]) > 60.0);
    assert_eq!(
        (&report["arms"]["mine"]["spent"]["queries"], codes(&report)),
        (&json!(20), vec!["assessment_interference"])
    );
    lab.json("export study --format bundle --out bundle");
    assert_eq!(lab.json("verify bundle --replay")["level"], "scores");
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn a_system_that_exits_starts_afresh_with_a_new_seed_until_a_run_spends_nothing() {
    let lab = lab_with(
        "ctx.log([os.environ['RSILAB_SEED'], os.path.exists('note'), os.environ['DEPTH']])
open('note', 'w').close()
if len(ctx.history) < 2:
    ctx.commit(remember=[ctx.evaluate(ctx.program)['mean']])",
    );
    lab.write("mine/system.yaml", "run: python search.py\nvariables: {DEPTH: 3}\n");
    lab.json(&compare("--queries 1000"));
    let mut starts = logged(&lab);
    assert!(starts.iter().all(|start| start.ends_with(r#"false,"3"]"#)), "{starts:?}");
    starts.dedup();
    assert_eq!((starts.len(), &lab.events("mine/0", "ended")[0]["exhausted"]), (3, &Value::Null));
    lab.json("verify study --replay");
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn one_that_ignores_a_spent_budget_is_stopped_and_has_not_crashed() {
    let lab = lab_with(
        "import time\nctx.commit(program=recipe(15))\nwhile True:\n    call('/chat/completions', chat('Hi'))\n    time.sleep(0.05)",
    );
    let server = digits();
    let report = lab.json(&compare(&format!("--tokens {} {}", 3 * CALL, server.flags())));
    assert_eq!((server.requests().len(), &report["arms"]["mine"]["failed_attempts"]), (3, &json!(0)));
    assert!(number(&report["arms"]["mine"]["development_mean"]) > 60.0);
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn after_a_kill_the_process_catches_up_and_pays_for_no_reply_twice() {
    let lab = lab_with(
        "for turn in range(99):\n    ask(f'Turn {turn}')\n    if turn % 3 == 2:\n        ctx.evaluate(recipe(turn))\n        ctx.commit(program=recipe(turn))",
    );
    let server = Server::start(|number, _| {
        if number == 8 {
            std::thread::sleep(Duration::from_secs(3600));
        }
        says("yes")
    });
    let line = compare(&format!("--tokens {} {}", 12 * CALL + 1, server.flags()));
    let mut child = lab.command(&line).stderr(Stdio::null()).spawn().unwrap();
    server.wait_for(8);
    child.kill().unwrap();
    child.wait().unwrap();

    let resumed = lab.json(&line);
    assert_eq!(server.requests().len(), 13 + 1);
    assert_eq!(resumed["arms"], lab.json(&line.replace("study", "unbroken"))["arms"]);
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn a_shell_script_can_be_a_system() {
    let lab = without_ability_test(recipes(10.0, &[]));
    lab.write("mine/system.yaml", "run: sh search.sh\n");
    lab.write(
        "mine/search.sh",
        "set -e\nrsilab checkout p\nsed -i s/r0/r15/ p/program.star\nrsilab evaluate p\nrsilab commit p\n",
    );
    let report = lab.json(&compare("--queries 16"));
    assert!(number(&report["arms"]["mine"]["development_mean"]) > 60.0, "{}", lab.text("log study"));
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn one_that_commits_itself_is_started_anew_and_shows_recursion_if_it_acts_otherwise() {
    for (revision, expected) in [("19 - number", "supported"), ("number + 0 * number", "inconclusive")] {
        let lab = lab_with(&format!(
            "def pick(number):\n    return number\n
child = recipe(pick(ctx.attempt))
ctx.evaluate(child)
me = open(__file__).read().replace('return ' + 'number\\n', 'return {revision}\\n')
ctx.commit(program=child, improver={{'search.py': me}})"
        ));
        let report = lab.json(&compare("--attempts 2"));
        assert_eq!(status(&report, "recursive_use"), expected, "{}", lab.text("log study --all"));
        assert_eq!(attempts(&lab)[1]["span"]["continues"], false);
        assert_has!(lab.text("review study mine/0 1"), revision);
        let as_rival = lab.json("compare scenario start mine --out second --lineages 1 --attempts 2");
        assert_eq!(status(&as_rival, "recursive_use"), "not_tested", "the claims speak of the first system");
        lab.json("verify study --replay");
    }
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn the_scenarios_own_improver_may_have_a_loop_and_loses_its_memory_where_history_is_not_kept() {
    let lab = without_ability_test(recipes(10.0, &[]));
    lab.write(
        "scenario/search.py",
        &format!("{PRELUDE}\nfor turn in range(9):\n    ctx.log(turn)\n    ctx.commit()\n"),
    );
    lab.set("improver_artifact_ref", "[search.py]\n  runtime: {improver: {run: python search.py, own_loop: true}}");
    lab.set("arms", "[frozen, {name: forgetful, editable: [program]}]");
    lab.json("run scenario --out study --lineages 1 --attempts 3");
    let turns = |arm| Vec::from_iter(lab.events(arm, "attempted").iter().flat_map(|attempt| strings(&attempt["log"])));
    assert_eq!([turns("frozen/0"), turns("forgetful/0")], [["0", "1", "2"], ["0", "0", "0"]]);
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn a_search_that_stops_evaluating_cannot_go_on_paying_a_model_without_a_cap() {
    let lab = lab_with(
        "ctx.model('first')\nctx.evaluate(recipe(1), ctx.cases[:1])\nctx.commit(program=recipe(1))\n\
         for turn in range(600):\n    ctx.model('again')",
    );
    let server = Server::start(|_, _| says("the same"));
    lab.json(&compare(&format!("--queries 2 {}", server.flags())));
    let again = server.requests().iter().filter(|request| request.prompt() == "again").count();
    assert_eq!(again, 500);
    assert_has!(json!(attempts(&lab)).to_string(), "between evaluations");
}
