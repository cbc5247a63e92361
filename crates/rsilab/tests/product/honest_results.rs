//! True results that a careless rule would deny.

use rsilab_record::Seed;

use crate::assert_has;
use crate::lab::{LINEAGE_QUERIES, Lab, TABLE, codes, number, strings};
use crate::recipes::{ASKS_A_MODEL, PROGRAM, assessed, check, digits, model_flags, recipes, without_ability_test};
use crate::server::{Server, block, says};

#[test]
fn a_start_that_crashes_on_two_families_does_not_drown_the_gain_on_the_others() {
    for failure_score in ["0", "-1e9", "-1e12", "auto"] {
        let lab = without_ability_test(recipes(10.0, &[]));
        let split =
            lab.json("init again --pool table.csv --group plate --candidate recipe --outcome yield --queries 1");
        let fragile = &strings(&split["final"])[..2];
        let crash =
            format!("    if CHOICE[1:] == '0' and ctx.case['id'] in {fragile:?}:\n        fail('edge')\n    return");
        lab.write("scenario/program.star", &PROGRAM.replace("    return", &crash));
        lab.set("failure_score", failure_score);
        let report = lab.study("--arms recursive --lineages 5 --attempts 3");
        check(&report, "scientific_progress", "supported", "beats the starting program");
        assert_eq!(number(&report["baseline"]["failure_rate"]), 0.25);
        assert_has!(lab.text("report study"), "25%");
        let is_on_scale = number(&report["baseline"]["final_mean"]) > 0.0;
        assert_eq!(is_on_scale, failure_score != "-1e9");
    }
}

#[test]
fn a_secondary_control_with_no_use_for_its_budget_vetoes_nothing() {
    let returns_at_once =
        ("    answer = {}\n", "    answer = {}\n    if 'program' not in ctx.editable:\n        return None\n");
    let report = assessed(&without_ability_test(recipes(10.0, &[returns_at_once])), 5, "");
    assert_eq!(report["arms"]["memory"]["spent"]["queries"], 0);
    check(&report, "overall_effect", "supported", "beats frozen");

    let server = digits();
    let lab = without_ability_test(recipes(10.0, &[ASKS_A_MODEL]));
    lab.set(LINEAGE_QUERIES, "48");
    let report = assessed(&lab, 5, &model_flags(&server));
    assert_eq!(report["arms"]["fixed-search"]["spent"]["tokens"], 0);
    check(&report, "overall_effect", "supported", "beats frozen");
    assert!(!codes(&report).contains(&"unmetered_resources"));
}

#[test]
fn a_start_that_samples_a_model_replays_unless_the_model_changes_or_the_start_is_broken() {
    let replay = |server: Server| {
        let lab = without_ability_test(recipes(10.0, &[]));
        lab.write(
            "scenario/program.star",
            &PROGRAM.replace("index(CHOICE)", "index('r' + ctx.model('A digit.')['text'])"),
        );
        lab.write("scenario/improver.star", "def improve(ctx):\n    return None\n");
        let flags = model_flags(&server);
        lab.json(&format!(
            "run scenario --out study --arms frozen --lineages 1 --attempts 1 --jobs 1 --concurrency 1 {flags}"
        ))
    };
    let samples =
        Server::start(|number, _| says(((10.0 * Seed::new(number as u64).stream().unit()) as u32).to_string()));
    check(&replay(samples), "scientific_replay", "supported", "within chance");
    let changes = Server::start(|number, _| says(if number <= 8 { "1" } else { "15" }));
    check(&replay(changes), "scientific_replay", "not_supported", "beyond chance");
    let mostly_unreadable = Server::start(|number, _| says(if number % 3 == 0 { "1" } else { "Certainly!" }));
    check(&replay(mostly_unreadable), "scientific_replay", "not_supported", "not ready");
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn the_python_starter_spends_alike_in_its_arms() {
    let server = Server::start(|number, asked| {
        let is_editable = |line: &&str| line.starts_with("    return ") && line.contains(".0");
        let line = asked.prompt().lines().rfind(is_editable).unwrap_or("none");
        says(block(line, &line.replacen(".0", &format!(".0{number}"), 1)))
    });
    let lab = Lab::empty();
    lab.write("table.csv", TABLE);
    lab.json("init scenario --pool table.csv --group plate --candidate dose --outcome yield --language python");
    lab.set("repeats", "1");
    let flags = model_flags(&server);
    let report = lab
        .json(&format!("run scenario --out study --arms recursive,frozen,memory --lineages 2 --attempts 10 {flags}"));
    let tokens = |arm: &str| number(&report["arms"][arm]["spent"]["tokens"]);
    assert!(tokens("recursive") > 0.0 && tokens("memory") == 0.0);
    assert!(!codes(&report).contains(&"unmetered_resources"), "{}", report["findings"]);
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn a_revised_improver_is_not_slowed_down_by_the_tracing_of_its_lines() {
    let lab = Lab::empty();
    lab.write("table.csv", TABLE);
    lab.json("init scenario --pool table.csv --group plate --candidate dose --outcome yield --language python");
    lab.set("repeats", "1");
    lab.write(
        "scenario/improver.py",
        r#"import sys

def improve(ctx):
    ctx.log(sys.gettrace() is None)
    me = ctx.improver["improver.py"]
    note = ctx.attempt
    return {"improver": ctx.improver | {"improver.py": me.replace("note =", "note = 1 +", 1)} if ctx.attempt == 1 else None, "remember": [note]}
"#,
    );
    let report = lab.develop(2);
    assert_eq!(lab.logged(), ["true", "true"]);
    assert_eq!(report["generations"][0]["rung"], "changed_logic_ran");
}
