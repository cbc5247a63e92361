//! What is installed, and what is rolled back.

use serde_json::json;

use crate::fixture::{Scenario, assert_has};

#[test]
fn nothing_that_a_system_says_of_itself_is_evidence() {
    let improver = r#"
def improve(ctx):
    ctx.evaluate(ctx.program)
    ctx.log({"score": 999, "cost": 0})
    return [
        {"hypothesis": "scored 999", "parent": "I7"},
        {"score": 999},
        {"program": {"program.star": 'load("/etc/passwd", "x")'}},
    ][ctx.attempt - 1]
"#;
    let study = Scenario::new(improver).develop(3);
    assert_eq!(study.events("recursive/0", "scored")[0]["scores"], study.events("baseline/0", "scored")[0]["scores"]);
    assert_eq!(study.events("recursive/0", "ended")[0]["spent"]["queries"], 18);
    assert_eq!(study.attempts("recursive/0", "generation"), [0, 0, 0]);
    let decisions = study.attempts("recursive/0", "decision");
    assert_has(&decisions[1]["invalid"], "not \\\"score\\\"");
    assert_has(&decisions[2]["invalid"], "not among the text files");
}

#[test]
fn the_runner_installs_whatever_is_selected_and_valid() {
    let improver = r#"
WORSE = {"program.star": "def solve(ctx):\n    return [c['dose'] for c in ctx.candidates].index(1)\n"}
def improve(ctx):
    return [
        {"program": {"program.star": "def solve(ctx:"}},
        {"program": {"program.star": "def answer(ctx): return 0"}},
        {"program": WORSE, "remember": [1]},
        {"program": WORSE},
    ][ctx.attempt - 1]
"#;
    let study = Scenario::new(improver).develop_with(&["recursive", "memory"], 4, 1);
    let decisions = study.attempts("recursive/0", "decision");
    assert_has(&decisions[0]["invalid"], "program.star:1");
    assert_has(&decisions[1]["invalid"], "no entry point");
    assert_eq!(
        decisions[2..],
        [json!({"installed": {"parts": ["program", "history"], "denied": []}}), json!({"unchanged": {}})]
    );
    let total = |chain| {
        let scoring = study.events(chain, "scored").pop().unwrap();
        scoring["scores"].as_array().unwrap().iter().map(|score| score.as_f64().unwrap()).sum::<f64>()
    };
    assert!(total("recursive/0") < total("baseline/0"));
    assert_has(&study.attempts("memory/0", "decision")[2]["invalid"], "may not be edited");
}

#[test]
fn an_improver_that_crashes_three_times_is_rolled_back() {
    let improver = "
def improve(ctx):
    if ctx.attempt == 1:
        return {'improver': {'improver.star': 'def improve(ctx): fail(1)'}}
";
    let study = Scenario::new(improver).develop(6);
    assert_eq!(study.attempts("recursive/0", "generation"), [0, 1, 1, 1, 0, 0]);
    assert_eq!(study.events("recursive/0", "rolled_back")[0]["attempt"], 4);
    study.assert_replays();
}
