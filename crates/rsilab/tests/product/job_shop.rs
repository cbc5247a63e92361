//! Job-shop scheduling, from `init` to a replay. These check mechanisms on small budgets; the gains are in
//! docs/results.md.

use std::collections::BTreeSet;

use crate::assert_has;
use crate::lab::{LINEAGE_QUERIES, Lab, codes, list, number, status};

/// In both, taking the shortest operation first gives the best makespan.
const TWO_SHOPS: &str = r#"{"name": "first", "best_known": 7, "operations": [[[0, 5], [1, 1]], [[0, 1], [1, 5]]]}
{"name": "second", "best_known": 15, "operations": [[[0, 9], [1, 3]], [[0, 3], [1, 8]]]}"#;

fn generated(options: &str) -> Lab {
    let lab = Lab::empty();
    lab.json(&format!("init scenario --job-shop {options}"));
    lab
}

/// The first instances of the generated classes, which a debug build runs in seconds.
fn small(start: &str) -> Lab {
    let lab = Lab::empty();
    let all = generated("").read("scenario/instances.jsonl");
    lab.write("few.jsonl", &all.lines().step_by(5).collect::<Vec<_>>().join("\n"));
    lab.json(&format!("init scenario --job-shop few.jsonl --start {start}"));
    lab
}

#[test]
fn a_seed_decides_the_generated_instances_and_another_shares_none() {
    let operations = |options| {
        let text = generated(options).read("scenario/instances.jsonl");
        BTreeSet::from_iter(text.lines().map(|line| line.split_once("operations").unwrap().1.to_owned()))
    };
    assert_eq!(operations("").len(), 240);
    assert_eq!(operations(""), operations("--seed 1"));
    assert!(operations("").is_disjoint(&operations("--seed 2")));
}

#[test]
fn a_bad_formula_is_one_failed_case() {
    let lab = Lab::empty();
    lab.write("shops.jsonl", TWO_SHOPS);
    lab.json("init scenario --job-shop shops.jsonl");
    lab.write(
        "scenario/improver.star",
        r#"
def improve(ctx):
    for answer in ["'-time'", "'time +'", "'(' * 500", "'idle / idle'", "7", "ctx.formula(len)", "ctx.formula(rule)"]:
        text = "def rule(time):\n    '''Shortest first.'''\n    return (1 - time) * (2 + 0)\ndef solve(ctx):\n    return " + answer
        [result] = ctx.evaluate({"program.star": text})["results"]
        ctx.log(result["error"] or result["score"])
"#,
    );
    assert_eq!(lab.develop(1)["arms"]["recursive"]["failed_attempts"], 0);
    let logged = lab.logged();
    let causes =
        ["ends where it needs", "more than 100 levels", "gave NaN", "is a string", "only returns an expression"];
    for (message, cause) in logged[1..6].iter().zip(causes) {
        assert_has!(message, cause);
    }
    assert_eq!([&logged[0], &logged[6]].map(|score| score.parse::<f64>().unwrap()), [0.0; 2]);
}

#[test]
fn the_textbook_start_rewrites_its_code_in_its_own_way_and_pays_for_that() {
    let lab = small("textbook");
    lab.set(LINEAGE_QUERIES, "1200");
    let report = lab.json("run scenario --out study --lineages 2 --attempts 6");
    lab.json("verify study --replay");
    let arms = report["arms"].as_object().unwrap();
    assert!(arms.contains_key("tuned") && arms.values().all(|arm| arm["failed_attempts"] == 0), "{arms:?}");
    assert!(!codes(&report).contains(&"unmetered_resources"), "{}", report["findings"]);
    assert_eq!(status(&report, "recursive_use"), "supported");

    let last = |chain| lab.events(chain, "revised").last().map(|revision| revision["improver_hash"].clone()).unwrap();
    assert_ne!(last("recursive/0"), last("recursive/1"));
    let programs =
        |chain| BTreeSet::from_iter(lab.events(chain, "evaluated").iter().map(|it| it["program"].to_string()));
    assert!(programs("frozen/0").len() <= 1200 / list(&report["groups"]["development"]).len());
    assert!(programs("fixed-search/0").len() > 10, "the standard control finds nothing to edit");
    let steps = |arm: &str| number(&arms[arm]["spent"]["steps"]);
    assert!(steps("no-install") > 2.0 * steps("frozen"));
}

#[test]
fn the_tuned_start_runs_under_a_fixed_optimiser_too() {
    let lab = small("tuned");
    let report = lab.json("run scenario --out study --lineages 1 --attempts 4 --arms recursive,external-tuning");
    for arm in report["arms"].as_object().unwrap().values() {
        assert_eq!(arm["failed_attempts"], 0);
        assert!(number(&arm["development_mean"]) < number(&report["baseline"]["development_mean"]));
    }
}

#[test]
fn rules_that_the_mutants_cannot_express_break_no_arm() {
    let lab = small("textbook");
    for (old, new) in [
        ("return 0\n", "z = lead / (error + 0.01)\n    return z < -2 if progress < math.sqrt(0.5) else False\n"),
        ("return replace(fresh)", "return either(plus(formula, times('0.5', feature)), replace(fresh))"),
        ("return lead\n", "return lead > error / 2\n"),
    ] {
        lab.edit("scenario/improver.star", old, new);
    }
    lab.set(LINEAGE_QUERIES, "600");
    let arm = &lab.develop(4)["arms"]["recursive"];
    assert_eq!(arm["failed_attempts"], 0, "{}", lab.text("log study recursive/0"));
    assert!(number(&arm["improver_generations"]) > 0.0);
}

#[test]
fn the_planner_names_a_crash_and_does_not_blame_the_problem() {
    let lab = small("textbook");
    lab.write("scenario/program.star", "def solve(ctx):\n    return 'work_left'");
    let checked = lab.json("check scenario");
    assert_has!(checked["lines"], "112 of the 112 attempts of frozen crashed");
    assert_has!(checked["lines"], "a function called priority_rule");
    assert!(checked["planning"]["levelling"].is_null());
}

#[test]
fn a_program_that_always_fails_is_not_shown_with_a_perfect_score() {
    let lab = small("textbook");
    lab.write("scenario/program.star", "def solve(ctx):\n    return '0 / 0'");
    assert!(lab.develop(1)["baseline"]["development_mean"].is_null());
}

#[test]
fn an_instance_under_two_names_stays_on_one_side() {
    let lab = Lab::empty();
    let copy = r#"{"name": "copy", "operations": [[[1, 10], [0, 50]], [[1, 50], [0, 10]]]}"#;
    lab.write("shops.jsonl", &format!("{TWO_SHOPS}\n{copy}"));
    assert_eq!(
        lab.json("init scenario --job-shop shops.jsonl")["merged"],
        serde_json::json!([["copy-2x2", "first-2x2"]])
    );
}
