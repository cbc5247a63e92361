//! Question sets, from `init` to a verdict.

use serde_json::json;

use crate::assert_has;
use crate::lab::{LINEAGE_QUERIES, Lab, list, number, repository, status};
use crate::server::{Received, Response, Server, block, says};

fn worked_solutions(numbers: std::ops::Range<u32>) -> String {
    let row = |n: u32| {
        let answer = format!("Each has 1000, so {n} * 1000 = {n}000.\n#### {n},000");
        json!({"question": format!("Crate {n} holds how many pins?"), "answer": answer, "topic": "crates"})
    };
    numbers.map(|n| format!("{}\n", row(n))).collect()
}

fn system_message(request: &Received) -> &str {
    request.body["messages"][0]["content"].as_str().unwrap()
}

/// Right on every crate once it is told to count, and otherwise on the even ones.
fn answer(request: &Received) -> Option<Response> {
    let n: u32 = request.prompt().strip_prefix("Crate ")?.split(' ').next()?.parse().ok()?;
    let is_right = n.is_multiple_of(2) || system_message(request).contains("Count.");
    Some(says(format!("There are 1000 in each.\nAnswer: **${}**", 1000 * n + u32::from(!is_right))))
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn the_starting_improver_reads_mistakes_and_tests_on_batches() {
    let lab = Lab::empty();
    lab.write("train.jsonl", &worked_solutions(1..61));
    lab.write("test.jsonl", &worked_solutions(61..65));
    let said = lab.text("init scenario --answers train.jsonl --final test.jsonl");
    assert_eq!(said.matches("  answer    \"").count(), 3, "{said}");
    assert!(lab.text("check scenario").contains("`run` needs --model"));
    assert!(lab.refusal("run scenario --out study").contains("the starting program asks a model"));
    let unseen = "    assert 'Each' + ' has' not in repr([ctx.case, ctx.history, ctx.task])\n    item =";
    lab.edit("scenario/program.py", "    item =", unseen);
    let server = Server::start(|number, request| {
        let edit = || says(block("Answer the question.", &format!("Count. Answer the question {number}.")));
        answer(request).unwrap_or_else(edit)
    });
    let report =
        lab.json(&format!("run scenario --out study --arms frozen --lineages 1 --attempts 4 {}", server.flags()));
    assert_eq!(number(&report["arms"]["frozen"]["development_mean"]), 1.0);

    let (asked, edits): (Vec<_>, Vec<_>) = server.requests().into_iter().partition(|it| answer(it).is_some());
    assert!(asked.iter().all(|request| !request.body.to_string().contains("crates")));
    let prompt = edits[0].prompt();
    assert!(
        ["given: There are", "expected: ", "topic: crates", "solution: Each has"].iter().all(|it| prompt.contains(it)),
        "{prompt}"
    );
    let sizes = Vec::from_iter(lab.events("frozen/0", "evaluated").iter().map(|receipt| list(&receipt["cases"]).len()));
    assert_eq!(sizes, [60, 3, 16, 16, 3, 16, 3, 16, 3, 16, 60]);
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn a_scorer_of_ones_own_may_ask_a_model_and_replays() {
    let lab = Lab::empty();
    lab.write("q.csv", "question,answer\nOne?,red\nTwo?,blue\nThree?,green\nFour?,black\n");
    lab.json("init scenario --answers q.csv --scorer");
    assert!(lab.text("check scenario").contains("The expected answer scores 1 on"));
    lab.edit("scenario/scorer.py", "ASKS_A_MODEL = False", "ASKS_A_MODEL = True");
    let server = Server::start(|_, request| match system_message(request).contains("reference answer") {
        true => says(if request.prompt().contains("\"black\"") { "No.\nNO" } else { "Near enough.\n**YES**" }),
        false => says("a colour"),
    });
    lab.json(&format!("compare scenario start --out study --confirm {}", server.flags()));
    lab.json("export study --format csv --table scores --out scores.csv");
    let scores = lab.read("scores.csv");
    let column = scores.lines().next().unwrap().split(',').position(|name| name == "score").unwrap();
    let ones = scores.lines().skip(1).filter(|line| line.split(',').nth(column).unwrap().starts_with('1')).count();
    assert_eq!(4 * ones, 3 * (scores.lines().count() - 1), "{scores}");
    lab.json("verify study --replay");

    lab.write("scenario/scorer.py", "import absent\n");
    assert!(lab.run("check scenario").stdout.contains("scorer.py:score does"));
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn a_command_scores_items_that_have_no_answer() {
    use std::os::unix::fs::PermissionsExt;
    let lab = Lab::empty();
    lab.write("q.csv", "prompt,word\nOne?,abc\nTwo?,abc\n");
    lab.write("mine.sh", "#!/bin/sh\ngrep -q '\"answer\":\"abc\".*\"word\":\"abc\"' && echo '{\"score\": 0.5}'\n");
    std::fs::set_permissions(lab.path("mine.sh"), std::fs::Permissions::from_mode(0o755)).unwrap();
    lab.json("init scenario --answers q.csv --scorer mine.sh --language starlark");
    lab.write("scenario/program.star", "def solve(ctx):\n    return 'abc'\n");
    let said = lab.run("compare scenario start --out study").stderr;
    assert!(said.contains("The starting program scores 0.5 on"), "{said}");
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn the_starting_scenario_of_the_command_judge_improves_untouched() {
    let lab = Lab::empty();
    lab.json("init scenario --command");
    let report = lab.json("run scenario --out study --arms frozen --lineages 1 --attempts 4");
    assert_eq!(status(&report, "scientific_replay"), "supported");
    assert!(lab.events("frozen/0", "evaluated").len() > 2);
}

#[test]
fn parquet_gives_the_study_of_the_same_records() {
    let lab = Lab::empty();
    let fixtures = repository().join("crates/rsilab/tests/fixtures/questions");
    let plan = |name: &str| {
        std::fs::copy(fixtures.join(name), lab.path(name)).unwrap();
        lab.json(&format!("init of-{name} --answers {name} --language starlark"));
        lab.json(&format!("run of-{name} --out study-{name} --lock-only"))["plan"].take()
    };
    let expected = plan("choices.jsonl");
    for name in ["snappy.parquet", "zstd.parquet", "choices.xlsx"] {
        assert_eq!(plan(name), expected, "{name}");
    }
}

#[test]
fn a_pilot_takes_a_sample_of_a_large_set_and_says_so() {
    let lab = Lab::empty();
    let rows =
        (0..1200).map(|number| format!("q{number},What is {number} and {}?,{number},f{}\n", 7 * number, number / 4));
    lab.write("items.csv", &format!("id,question,answer,family\n{}", String::from_iter(rows)));
    lab.json("init scenario --answers items.csv --language starlark");
    lab.write("scenario/program.star", "def solve(ctx):\n    return str(int(ctx.random() * 9))");
    lab.write("scenario/improver.star", "def improve(ctx):\n    if len(ctx.cases) > 500:\n        fail('all')");
    let checked = lab.json("check scenario");
    assert_has!(checked["lines"], "The pilot used 500 of the ");
    assert!(!checked["lines"].to_string().contains("crashed"), "{checked}");
    assert!(checked["planning"]["levelling"].is_null() && checked["planning"]["spread"].is_object());

    lab.write("scenario/improver.star", "def improve(ctx):\n    ctx.evaluate(ctx.program, [ctx.cases[600]])");
    let checked = lab.json("check scenario");
    assert_has!(checked["lines"], "which may be the cause");
    assert!(checked["planning"].is_null());

    // A budget below the sample's default is not cut, and this one pays for just eight attempts.
    lab.set(LINEAGE_QUERIES, "960");
    let improver = "def improve(ctx):\n    ctx.evaluate(ctx.program, ctx.cases[:19])";
    lab.write("scenario/improver.star", improver);
    assert_has!(lab.json("check scenario")["lines"], "a pilot of 8 attempts");
}
