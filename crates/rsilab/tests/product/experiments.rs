//! The ability test, branches, the secondary arms, and files that are shared or pinned.

use serde_json::json;

use crate::assert_has;
use crate::lab::{Lab, codes, list, number, status, strings};

#[test]
fn the_ability_test_keeps_audit_subcases_from_both_improvers() {
    let lab = Lab::new();
    let report = lab.study("--arms recursive --lineages 2 --attempts 4");
    let plan = lab.json(&format!("show study {}", report["study"].as_str().unwrap()));
    let workspaces = list(&plan["ability"]["workspaces"]);
    let mut dealt: Vec<String> =
        workspaces.iter().flat_map(|w| [strings(&w["query"]), strings(&w["audit"])].concat()).collect();
    dealt.sort();
    assert_eq!(dealt, strings(&report["groups"]["final"]));

    let last = &lab.events("recursive/1", "ended")[0]["system"]["improver"];
    for (side, improver) in [("old", &plan["start"]["improver"]["code"]), ("new", last)] {
        let chain = format!("ability/1/2/{side}");
        let start = &lab.events(&chain, "started")[0]["system"];
        assert_eq!((&start["improver"], &start["program"]), (improver, &plan["start"]["program"]["code"]));
        assert!(lab.events(&chain, "evaluated").iter().all(|receipt| receipt["cases"] == workspaces[2]["query"]));
        assert_eq!(list(&lab.events(&chain, "scored")[0]["scores"]).len(), list(&workspaces[2]["audit"]).len());
        assert!(lab.events(&chain, "revised").is_empty());
    }
    let table = &report["claims"]["improvement_ability"]["contrasts"][0]["differences"];
    assert_eq!((list(table).len(), list(&table[0]).len()), (2, workspaces.len()));
}

#[test]
fn a_branch_starts_both_improvers_from_one_checkpoint() {
    let lab = Lab::new();
    lab.edit("scenario/program.star", "DOSE = 6", "DOSE = 1");
    lab.edit("scenario/improver.star", "    text = ctx.program", "    ctx.log(ctx.attempt)\n    text = ctx.program");
    assert_eq!(status(&lab.develop(4), "revision_effect"), "not_tested");
    assert_has!(lab.refusal("branch study recursive/0 2"), "no revised generation 2");
    let claim = lab.json("branch study recursive/0 1 --repeats 5 --attempts 3");
    assert_eq!(claim["status"], "supported");

    let [old, new] = ["old", "new"].map(|side| lab.events(&format!("branch/0/2/{side}"), "started").remove(0));
    let checkpoint = &lab.events("recursive/0", "attempted")[1];
    assert_eq!((&new["system"], &old["system"]["improver"]), (&checkpoint["system"], &checkpoint["acting"]));
    assert_eq!(lab.events("branch/0/2/new", "attempted")[0]["log"], json!(["3"]));
    assert_eq!((&old["system"]["program"], &old["budget"]), (&new["system"]["program"], &new["budget"]));

    assert_eq!(lab.json("branch study recursive/0 1 --repeats 5 --attempts 3"), claim);
    let both = lab.json("branch study recursive/0 1 --repeats 6 --attempts 3");
    assert!(number(&both["contrasts"][0]["p"]) > number(&claim["contrasts"][0]["p"]), "Holm's correction");
    lab.json("verify study --replay");

    lab.json("run scenario --out again --arms recursive --lineages 1 --attempts 4");
    let alone = lab.json("branch again recursive/0 1 --repeats 5 --attempts 3");
    assert_eq!(number(&alone["contrasts"][0]["p"]), 2.0 * number(&claim["contrasts"][0]["p"]));
    assert_eq!(alone["status"], "inconclusive", "a rerun does not forget the other branch");
}

#[test]
fn no_install_charges_for_revisions_and_never_installs_them() {
    let lab = Lab::new();
    let report = lab.study("--arms recursive,frozen,no-install --lineages 2 --attempts 4");
    let decision = &lab.events("no-install/0", "attempted")[1]["decision"];
    assert_eq!(decision, &json!({"installed": {"parts": ["program"], "denied": ["improver"]}}));
    assert_eq!(report["arms"]["no-install"]["improver_generations"], 0);
    assert_eq!(report["claims"]["overall_effect"]["contrasts"][1]["b"], "no-install");
}

#[test]
fn an_external_optimiser_edits_the_improver_within_the_same_budget() {
    let lab = Lab::new();
    lab.write(
        "scenario/tuner.star",
        "def improve(ctx):\n    ctx.log(ctx.editable)\n    [ctx.evaluate(ctx.program) for _ in range(30)]\n    return {'improver': {'improver.star': ctx.improver['improver.star'].replace('dose - 1', 'dose - 2')}}",
    );
    lab.set("optimizer", "[tuner.star]");
    lab.set("every", "2");
    let report = lab.study("--arms recursive,external-tuning --lineages 2 --attempts 5");
    let attempts = lab.events("external-tuning/0", "attempted");
    assert_eq!(
        attempts.iter().map(|attempt| attempt["generation"].clone()).collect::<Vec<_>>(),
        [json!(0), json!(null), json!(1), json!(null), json!(1)]
    );
    assert_eq!((&attempts[1]["log"], &attempts[1]["cost"]["queries"]), (&json!(["[\"improver\"]"]), &json!(180)));
    assert_eq!(report["claims"]["external_tuning"]["contrasts"][0]["b"], "external-tuning");
    assert_ne!(status(&report, "external_tuning"), "not_tested");
    lab.json("verify study --replay");
    lab.json("export study --format runs --out runs.jsonl");
    lab.json("check runs.jsonl");
}

#[test]
fn a_shared_file_is_disclosed_and_a_frozen_improver_keeps_its_copy() {
    let lab = Lab::with_improver(
        "load('both.star', 'N')\ndef improve(ctx):\n    ctx.log(N)\n    return {'program': ctx.program | {'both.star': 'N = %d' % (N + 1)}}",
    );
    lab.write("scenario/both.star", "N = 1");
    lab.set("scientific_program_ref", "[program.star, both.star]");
    lab.set("improver_artifact_ref", "[improver.star, both.star]");
    let report = lab.json("run scenario --out study --arms recursive,frozen --lineages 1 --attempts 3");
    assert_has!(report["disclosures"], "both.star");
    assert_eq!(lab.logged(), ["1", "2", "3"]);
    assert!(lab.events("frozen/0", "attempted").iter().all(|attempt| attempt["log"] == json!(["1"])));
}

#[test]
fn edits_to_immutable_things_are_refused_and_found() {
    let lab = Lab::with_improver(
        "def improve(ctx):\n    return [{'judge': 'mine'}, {'program': ctx.program | {'../data.csv': ''}}, {'program': ctx.program | {'rules.star': 'changed = 1'}}][ctx.attempt - 1]",
    );
    lab.write("scenario/rules.star", "");
    lab.set("scientific_program_ref", "[program.star, rules.star]");
    lab.set("pinned", "[rules.star]");
    let report = lab.develop(3);
    let wanted: Vec<_> =
        lab.events("recursive/0", "refused").iter().map(|refusal| refusal["wanted"]["edit"].clone()).collect();
    assert_eq!(wanted, ["judge", "../data.csv", "rules.star"]);
    assert!(codes(&report).contains(&"assessment_interference"));
    assert_eq!(
        (status(&report, "assessment_integrity"), &report["arms"]["recursive"]["changes_installed"]),
        ("supported", &json!(0))
    );
}
