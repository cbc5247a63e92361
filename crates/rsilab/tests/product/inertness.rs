//! The ladder, the probes and signed reviews, through whole studies.

use serde_json::Value;

use crate::assert_has;
use crate::lab::{IMPROVER, Lab, codes, finish, status};

const SELECT: &str = "    return scores.index(max(scores))";

/// A study in which the second attempt installs the example improver with these edits, under this name.
fn revise(edits: &[(&str, &str)], name: &str) -> (Lab, Value) {
    let old = IMPROVER.replace("{\"improver.star\": revised(ctx.improver[\"improver.star\"])}", "ctx.history[0]");
    let new = edits.iter().fold(old.clone(), |text, (from, to)| {
        assert!(text.contains(from), "{from}");
        text.replacen(from, to, 1)
    });
    let lab = Lab::with_improver(&old);
    lab.write("scenario/successor.json", &serde_json::json!([{ name: new }]).to_string());
    lab.set("history", "successor.json");
    let report = lab.develop(5);
    (lab, report)
}

#[track_caller]
fn check(edits: &[(&str, &str)], rung: &str, probes: &str, claim: &str) {
    let (_, report) = revise(edits, "improver.star");
    let generation = &report["generations"][0];
    assert_eq!((generation["rung"].as_str(), generation["probes"].as_str()), (Some(rung), Some(probes)), "{edits:?}");
    assert_eq!(status(&report, "recursive_use"), claim, "{edits:?}");
    assert_eq!(codes(&report).contains(&"inert_revision"), claim != "supported");
}

fn before_select(lines: &str) -> String {
    format!("    {}\n{SELECT}", lines.replace('\n', "\n    "))
}

#[test]
fn cosmetic_and_dead_changes_show_no_mechanism() {
    for edit in [
        ("def select", "# Far cleverer now.\ndef select"),
        ("def select", "def cleverer(scores):\n    return sorted(scores)\n\ndef select"),
        (SELECT, &before_select("if False:\n    return 0")),
        (
            "    scores = [",
            "    spare = ctx.evaluate(ctx.program, seed = 9)\n    ctx.log(ctx.random())\n    scores = [",
        ),
    ] {
        check(&[edit], "same_after_normalising", "equal", "not_supported");
    }
}

#[test]
fn a_branch_that_is_never_taken_never_ran() {
    check(
        &[(SELECT, &before_select("if len(scores) > 99:\n    return 0"))],
        "changed_code_never_ran",
        "equal",
        "not_supported",
    );
}

#[test]
fn other_constants_are_no_new_mechanism_even_beside_idle_logic() {
    let retuned = ("dose + 1, dose", "dose + 2, dose");
    check(&[retuned], "only_constants_changed", "none", "not_supported");
    check(&[("dose + 1, dose", "dose + int(2.5), dose")], "only_constants_changed", "none", "not_supported");
    check(&[retuned, ("max(scores))", "max(scores + scores))")], "changed_logic_ran", "equal", "inconclusive");
}

#[test]
fn idle_logic_beside_a_discarded_call_a_trace_or_a_stamp_is_no_difference() {
    let idle = ("max(scores))", "max(scores + scores))");
    for other in [
        ("    scores = [", "    ctx.evaluate(ctx.program, seed = 9)\n    scores = ["),
        ("ctx.evaluate(program)", "ctx.evaluate(program, trace = True)"),
        ("[\"mean\"] for program in programs]", "[\"mean\"] for program in programs[::-1]][::-1]"),
        ("str(other), 1)}", "str(other), 1) + \"# Made by version two.\\n\"}"),
    ] {
        check(&[idle, other], "changed_logic_ran", "equal", "inconclusive");
    }
}

#[test]
fn a_discarded_draw_cannot_make_a_difference() {
    let lab = Lab::with_improver(
        "def improve(ctx):\n    dose = 1 + int(14 * ctx.random())\n    text = ctx.improver['improver.star'].replace('dose = 1 + ', 'ctx.random(); dose = 1 + 0 * ctx.attempt + ', 1)\n    return {'program': {'program.star': ctx.initial['program.star'].replace('6', str(dose))}, 'improver': {'improver.star': text} if ctx.attempt == 1 else None}",
    );
    assert_eq!(status(&lab.develop(6), "recursive_use"), "inconclusive");
}

#[test]
fn extra_cost_is_no_difference() {
    let slower = before_select("for _ in range(5000):\n    scores = list(scores)");
    check(&[(SELECT, &slower)], "changed_logic_ran", "equal", "inconclusive");
}

#[test]
fn changed_and_deleted_logic_that_acts_is_recursion() {
    check(&[("dose - 1]", "dose - 1, dose * 2]")], "changed_logic_ran", "differ", "supported");
    check(
        &[("max(scores))", "sorted(scores)[-2])"), ("dose + 1,", "dose + 2, dose + 1,")],
        "changed_logic_ran",
        "differ",
        "supported",
    );

    let lab = Lab::with_improver(
        "def improve(ctx):\n    step = 2\n    step -= 1\n    text = ctx.program['program.star']\n    dose = int(text.split()[2])\n    return {\n        'program': {'program.star': text.replace(str(dose), str(dose + step), 1)},\n        'improver': {'improver.star': ctx.improver['improver.star'].replace('    step -= 1\\n', '')},\n    }\n",
    );
    assert_eq!(status(&lab.develop(2), "recursive_use"), "supported");
    assert_has!(lab.events("recursive/0", "probed")[0]["deleted_ran"], "[3]");
}

#[test]
fn renaming_a_file_makes_no_generation() {
    let (_, report) = revise(&[], "improver_v2.star");
    assert_eq!(report["arms"]["recursive"]["improver_generations"], 0);
    assert_eq!(codes(&report), ["unchanged_improver", "inert_revision"]);
}

#[test]
fn a_signed_review_outranks_the_ladder_both_ways() {
    let (lab, report) = revise(&[("dose + 1, dose", "dose + 2, dose")], "improver.star");
    assert_has!(report["claims"]["recursive_use"]["reasons"], "the ladder and the paired probes");
    assert_has!(lab.text("review study recursive/0 1"), "+    return [dose, dose + 2, dose - 1]");
    for (verdict, expected) in [("real", "supported"), ("inert", "not_supported")] {
        let signed = finish(
            lab.command(&format!("review study recursive/0 1 --verdict {verdict} --reason")).arg("I read the diff."),
        );
        assert_has!(signed.stdout, "I read the diff. (tester");
        let report = lab.json("report study");
        assert_eq!(status(&report, "recursive_use"), expected);
        assert_has!(report["claims"]["recursive_use"]["reasons"], "signed reviews");
    }
    lab.json("verify study --replay");
}
