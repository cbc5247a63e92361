//! Code that misbehaves is one recorded, charged failure, and the study goes on.

use crate::assert_has;
use crate::lab::{Lab, number};

/// A function body, and what its failure says.
const MISDEEDS: [(&str, &str); 9] = [
    ("for _ in range(2000000000): pass", "steps"),
    ("x = [ctx] * 2147483647", "killed its process"),
    ("x = 'x'\n    for _ in range(40): x += x", "killed its process"),
    ("x = 3\n    for _ in range(40): x *= x", "CPU time"),
    ("return max(range(2000000000 - len(ctx.history)))", "CPU time"),
    ("return ENTRY(ctx)", "stack overflow"),
    ("return float('nan')", "not "),
    ("return struct(a = 1)", "not struct"),
    ("ctx.history.append(1)", "mmutable"),
];

fn strict_lab(improver: &str) -> Lab {
    let lab = Lab::with_improver(improver);
    lab.set("steps_per_attempt", "200000");
    lab.set("memory_megabytes", "128");
    lab
}

#[test]
fn a_bad_program_fails_its_case_and_the_improver_goes_on() {
    let mut bodies: Vec<(String, &str)> =
        MISDEEDS.iter().map(|(body, error)| (body.replace("ENTRY", "solve"), *error)).collect();
    bodies.extend([
        (format!("return {}0{}", "(".repeat(20_000), ")".repeat(20_000)), "nests more than"),
        (format!("return 0{}", " + 0".repeat(20_000)), "nests more than"),
        ("return 14".to_owned(), "not an index"),
        ("return None".to_owned(), "not None"),
        ("[ctx.query(0) for _ in range(4)]".to_owned(), "limit of 3 queries"),
    ]);
    let programs: Vec<String> = bodies.iter().map(|(body, _)| format!("def solve(ctx):\n    {body}\n")).collect();
    let lab = strict_lab(&format!(
        "PROGRAMS = {programs:?}\ndef improve(ctx):\n    for text in PROGRAMS:\n        result = ctx.evaluate({{'program.star': text}}, ctx.cases[:1])['results'][0]\n        ctx.log('%s %s' % (result['score'], result['error']))\n"
    ));
    lab.set("seconds_per_case", "0.5");
    lab.develop(1);
    let (logged, receipts) = (lab.logged(), lab.events("recursive/0", "evaluated"));
    assert_eq!(logged.len(), bodies.len());
    for ((line, receipt), (_, error)) in logged.iter().zip(receipts).zip(bodies) {
        assert!(line.starts_with("0.0 ") && number(&receipt["cost"]["steps"]) > 0.0, "{line}");
        assert_has!(line, error);
    }
    lab.json("verify study --replay");
}

#[test]
fn a_bad_improver_fails_its_attempt_and_the_study_goes_on() {
    let mut bodies: Vec<(String, &str)> =
        MISDEEDS.iter().map(|(body, error)| (body.replace("ENTRY", "improve"), *error)).collect();
    bodies.extend(
        [
            ("return {'remember': [float('inf')]}", "not a finite number"),
            ("x = []\n    x.append(x)\n    return {'remember': x}", "nests over"),
            ("return {'program': 'text'}", "a dict from path to text"),
            ("return {'remember': ['x' * 17000000]}", "passes the limit"),
            ("return {'program': {'program.star': '(' * 20000}}", "nests more than"),
            ("return {'improver': {'improver.star': 'x = [0] * 2147483647'}}", "killed its process"),
            ("ctx.evaluate(ctx.program, [])", "is empty"),
            ("ctx.model('Hello')", "no language model"),
        ]
        .map(|(body, error)| (body.to_owned(), error)),
    );
    let functions: String =
        bodies.iter().zip(0..).map(|((body, _), n)| format!("def bad_{n}(ctx):\n    {body}\n")).collect();
    let names: Vec<String> = (0..bodies.len()).map(|n| format!("bad_{n}")).collect();
    let lab =
        strict_lab(&format!("{functions}def improve(ctx):\n    return [{}][ctx.attempt - 1](ctx)\n", names.join(", ")));
    lab.set("seconds_per_attempt", "1");
    lab.set("memory_megabytes", "256");
    let report = lab.develop(bodies.len() as u32);
    assert_eq!(report["arms"]["recursive"]["failed_attempts"], bodies.len());
    for (attempt, (_, error)) in lab.events("recursive/0", "attempted").iter().zip(bodies) {
        assert_has!(attempt["decision"], error);
        assert!(number(&attempt["cost"]["steps"]) > 0.0 && attempt["cost"]["attempts"] == 1);
    }
}

#[test]
fn a_tried_improver_that_dies_leaves_its_caller_alive() {
    let lab = strict_lab(
        "def improve(ctx):\n    tried = ctx.trial({'improver.star': 'def improve(ctx): return [0] * 2147483647'}, 100)\n    ctx.log(tried['error'])\n    ctx.log(tried['program'] == ctx.program)",
    );
    lab.develop(1);
    assert_has!(lab.logged()[0], "killed its process");
    assert_eq!(lab.logged()[1], "true");
}

#[test]
fn a_start_that_does_not_load_is_named_before_anything_is_locked() {
    let lab = Lab::with_improver("def improve(ctx):\n    return undefined_name\n");
    assert_has!(lab.refusal("run scenario --out study"), "improver.star:2");
    assert_has!(lab.json_with(1, "check scenario")["findings"][0]["message"], "improver.star:2");
    assert!(!lab.path("study").exists() && !lab.path("home").exists());
}

#[test]
fn a_start_that_fails_on_every_case_fails_the_check_and_is_not_sent_on_to_assessment() {
    let lab = Lab::new();
    lab.write("scenario/program.star", "def solve(ctx):\n    return 1 // len(ctx.history)");
    let checked = crate::lab::finish(&mut lab.command("check scenario"));
    assert_eq!(checked.code, Some(1));
    assert_has!(checked.stdout, "fails on every case");
    assert_has!(lab.text("run scenario --out study --arms frozen --lineages 1 --attempts 1"), "Do not assess");
}
