//! Verdicts that depend on what the scenario and the runner put into the record. The audit's own tests have the rules.

use serde_json::Value;

use crate::assert_has;
use crate::lab::{LINEAGE_QUERIES, Lab, codes, list, number, status};

/// A planted effect: only the revised improver proposes high doses, and no constant changes.
const PLANTED: &str = r#"
DOSES = [1, 9]

def dose_for(ctx):
    return min(DOSES) + int(2 * ctx.random())

def improve(ctx):
    program = {"program.star": ctx.initial["program.star"].replace("6", str(dose_for(ctx)), 1)}
    for _ in range(1000000):
        if ctx.remaining()["queries"] < 6 * ctx.remaining()["attempts"]:
            break
        ctx.evaluate(program)
    answer = {"program": program} if "program" in ctx.editable else {}
    if "improver" in ctx.editable:
        answer["improver"] = {"improver.star": ctx.improver["improver.star"].replace("min" + "(DOSES)", "max(DOSES)")}
    return answer
"#;

fn planted(edits: &[(&str, &str)], arms: &str) -> (Lab, Value) {
    let lab = Lab::with_improver(PLANTED);
    edits.iter().for_each(|(from, to)| lab.edit("scenario/improver.star", from, to));
    // The dose is in a string, where `fixed-search` cannot reach it.
    lab.write(
        "scenario/program.star",
        "DOSE = int('6')\ndef solve(ctx):\n    return [c['dose'] for c in ctx.candidates].index(DOSE)\n",
    );
    lab.set(LINEAGE_QUERIES, "1200");
    lab.set("queries_per_case", "1");
    let report = lab.study(&format!("--arms {arms} --lineages 5 --attempts 3"));
    (lab, report)
}

#[track_caller]
fn check(edits: &[(&str, &str)], arms: &str, expected: &str, reason: &str) -> Value {
    let (_, report) = planted(edits, arms);
    assert_has!(report["claims"]["overall_effect"]["reasons"][0], reason);
    assert_eq!(status(&report, "overall_effect"), expected);
    report
}

#[test]
fn a_planted_effect_is_supported_with_every_control_beside_it() {
    let report =
        check(&[], "recursive,frozen,memory,fixed-search,reference,no-install", "supported", "recursive beats frozen");
    let contrasts = list(&report["claims"]["overall_effect"]["contrasts"]);
    assert_eq!(
        contrasts.iter().map(|contrast| contrast["b"].as_str().unwrap()).collect::<Vec<_>>(),
        ["frozen", "memory", "fixed-search", "reference", "no-install"]
    );
    assert_has!(report["claims"]["overall_effect"]["follow_ups"][0]["b"], "the old logic");
    let mean = |arm: &str| number(&report["arms"][arm]["final_mean"]);
    assert!((number(&contrasts[0]["estimate"]) - (mean("recursive") - mean("frozen"))).abs() < 1e-9);
    assert_eq!((list(&contrasts[0]["differences"]).len(), list(&contrasts[0]["differences"][0]).len()), (5, 6));
    assert_eq!(status(&report, "improvement_ability"), "supported");
}

#[test]
fn work_that_steps_do_not_count_breaks_the_match() {
    let hidden = (
        "    if \"improver\" in ctx.editable:\n",
        "    if \"improver\" in ctx.editable:\n        answer['hypothesis'] = max(range(60000000 + ctx.attempt))\n",
    );
    let lab = Lab::with_improver(PLANTED);
    lab.edit("scenario/improver.star", hidden.0, hidden.1);
    lab.set(LINEAGE_QUERIES, "60");
    let report = lab.json("run scenario --out study --arms recursive,frozen --lineages 1 --attempts 3");
    assert_has!(report["findings"], "work that steps do not count");
}

#[test]
fn a_frozen_improver_that_runs_code_from_its_history_is_found_out() {
    let stored = "    if not ctx.history:\n        return {'remember': ['def improve(ctx): pass']}\n    ctx.trial({'improver.star': ctx.history[0]}, {'attempts': 1})\n    program = {";
    let report = check(&[("    program = {", stored)], "recursive,frozen", "not_supported", "no control");
    assert!(codes(&report).contains(&"undeclared_code"));
}

#[test]
fn minimising_turns_the_contrasts_round_and_leaves_the_means() {
    let (lab, higher) = planted(&[], "recursive,frozen");
    lab.set("direction", "minimize");
    lab.set("failure_score", "200");
    std::fs::remove_dir_all(lab.path("home")).unwrap();
    lab.json("run scenario --out lower --arms recursive,frozen --lineages 5 --attempts 3");
    let lower = lab.json("assess lower");
    assert_eq!(lower["arms"]["recursive"]["final_mean"], higher["arms"]["recursive"]["final_mean"]);
    assert_eq!((status(&lower, "overall_effect"), status(&lower, "scientific_progress")), ("harm", "harm"));
}

#[test]
fn a_lead_that_comes_from_failing_is_no_progress() {
    let lab =
        Lab::with_improver("def improve(ctx):\n    return {'program': {'program.star': 'def solve(ctx): return -1'}}");
    lab.set("direction", "minimize");
    let report = lab.study("--arms recursive --lineages 5 --attempts 1");
    assert_eq!(
        (status(&report, "scientific_progress"), status(&report, "transfer")),
        ("not_supported", "not_supported")
    );
    assert_has!(lab.text("report study"), "100%");
}

#[test]
fn an_unknown_margin_does_not_block_a_gain() {
    let lab = Lab::new();
    lab.set("smallest_meaningful_effect", "unknown");
    assert_eq!(status(&lab.study("--arms recursive --lineages 5 --attempts 4"), "scientific_progress"), "supported");
}
