//! Claims that run records cannot carry, in the many ways that other runners write them.

use rsilab_record::FindingCode::{self, *};
use serde_json::{Value, json};

use crate::fixture::*;
use crate::runs::exported;

const LEDGER: &str = "exposure_ledger_and_missing_records";
const ASSESSMENT: &str = "independent_assessment";

/// Another runner's study: three recursive runs and a frozen one, each of three attempts. The first makes the claim.
fn study(claim: &str) -> Vec<Value> {
    let arms = [("recursive", "pip"), ("recursive", "pip"), ("recursive", "pip"), ("frozen", "ppp")];
    let run = |(number, (arm, script)): (usize, (&str, &str))| {
        let mut run = exported(arm, script);
        run.as_object_mut().unwrap().remove("format_version");
        for attempt in run["attempts"].as_array_mut().unwrap() {
            attempt["actual_diff_and_visible_evidence"] = json!("One edit.");
            attempt["decision_and_installation"]["reason"] = Value::Null;
        }
        run["run_id"] = json!(format!("run {number}"));
        run["claim_scope"] = json!(if number == 0 { claim } else { "none" });
        run[ASSESSMENT] = json!("215 HV after the selection freeze");
        run
    };
    arms.into_iter().enumerate().map(run).collect()
}

fn set(mut runs: Vec<Value>, run: usize, key: &str, value: &Value) -> Vec<Value> {
    runs[run][key] = value.clone();
    runs
}

#[track_caller]
fn finds(runs: &[Value], faults: &[FindingCode], listed: &[FindingCode]) {
    assert_finds(&Lab::new().write("runs.json", json!(runs).to_string()), faults, listed);
}

/// Each honest value must find nothing, and each faulty one must fail with the code alone.
#[track_caller]
fn tells_apart(honest: Value, faulty: Value, code: FindingCode, with: impl Fn(&Value) -> Vec<Value>) {
    let mut wrong = Vec::new();
    for (values, expected) in [(honest, None), (faulty, Some(code))] {
        for value in values.as_array().unwrap() {
            let report =
                rsilab_scenario::check(&Lab::new().write("runs.json", json!(with(value)).to_string())).unwrap();
            let mut codes: Vec<_> = report.findings.iter().map(|finding| finding.code).collect();
            codes.dedup();
            if codes != Vec::from_iter(expected) || report.passed != expected.is_none() {
                wrong.push(format!("{value}: {codes:?}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn an_overall_effect_needs_a_control_and_only_if_it_is_claimed() {
    let honest = json!([
        "mechanism",
        "mechanism only, transfer and the overall effect are not claimed",
        "Mechanism. The overall effect is untested.",
        "mechanism; overall effect (not claimed)",
        "mechanism, no overall effect",
        "mechanism; an overall effect is out of scope",
        "We don't claim an overall effect",
        "overall effect, descriptive only",
        {"mechanism": true, "overall_effect": false},
        {"overall_effect": "inconclusive"},
        {"claimed": ["mechanism"], "not_claimed": ["overall effect", "transfer"]},
        {"claim": "overall effect", "standing": "exploratory"},
    ]);
    let faulty = json!([
        "overall effect",
        "Mechanism, ability and overall recursive effect.",
        "overall effect, not transfer",
        "overall effect; transfer is exploratory",
        "no transfer, but an overall effect",
        "recursion pays",
        ["recursive_use", "overall_effect"],
        {"overall_effect": "supported", "transfer": "not tested"},
    ]);
    tells_apart(honest, faulty, UnsupportedClaim, |claim| set(study("none"), 0, "claim_scope", claim)[..3].to_vec());
}

#[test]
fn the_control_is_known_by_its_name_or_by_its_unchanging_improver() {
    let honest = json!([
        "frozen-I, reset from the start",
        "control: edits to I disabled",
        "non-recursive baseline",
        "self-modification disabled",
    ]);
    let faulty = json!(["fixed-search", {"arm": "memory"}, {"arm": "no-install"}]);
    tells_apart(honest, faulty, UnsupportedClaim, |arm| set(study("overall effect"), 3, "condition_and_reset", arm));
    let unnamed = set(study("overall effect"), 3, "condition_and_reset", &json!({"arm": "B"}));
    finds(&unnamed, &[], &[UnchangedImprover]);
    let stalled = set(study("overall effect"), 3, "condition_and_reset", &json!("self-improving, seed 4"));
    finds(&stalled, &[UnsupportedClaim], &[UnchangedImprover]);
}

#[test]
fn a_comparison_needs_both_sides_assessed() {
    for run in [0, 3] {
        let honest = json!([
            "No regression on the assessed families",
            "0.82 by an external judge; 2 cases missing",
            "Assessed by the owner of the final families. Not yet replicated.",
            0,
            {"assessed": true, "mean": 3},
            {"status": "complete", "report": "results.pdf"},
            {"scores": {"a": 0, "b": 0}},
        ]);
        let faulty = json!([
            null, "unknown", "none", "n/a", "pending", "Not yet assessed; the evaluator is ready.",
            "No independent assessment was run", "development scores only", "self-reported: 0.9", false, [],
            {"assessed": false}, {"status": "pending", "owner": "Ada"}, {"result": null}, {"standing": "development"},
        ]);
        tells_apart(honest, faulty, UnsupportedClaim, |value| set(study("overall effect"), run, ASSESSMENT, value));
    }
    finds(&set(study("transfer"), 0, ASSESSMENT, &Value::Null), &[UnsupportedClaim], &[]);
    finds(&set(study("mechanism"), 0, ASSESSMENT, &Value::Null), &[], &[]);
}

#[test]
fn tuning_on_final_results_voids_a_claim_on_unseen_problems() {
    let honest = json!([
        "No tuning on the final results.",
        "We did not tune, select or train on the final results.",
        "The final results weren't used for selection.",
        "Nobody saw the final scores, and nothing was changed afterwards.",
        "Ada saw the final scores on 3 May; nothing changed afterwards.",
        "Tuned on development families and assessed on the final families.",
        "Prompts were tuned on development data, then scored once on the test set.",
        "Selection was frozen before the final results were opened.",
        "The final families were assessed after selection.",
        "The final families were chosen by a hash of their names.",
        "The selected improver gained 3 points on the held-out set.",
        "Selected improver: 0.8 on the final set.",
        "The final program was selected on development scores.",
        "We picked the best on development scores and report it on the test set.",
        "Selected on held-out validation folds.",
        "The test set was used only for reporting, after selection.",
        "The final set was held out from tuning.",
        "Ada saw the final scores of the selected improver.",
        "Before opening the final set we selected I2.",
        "Tuning on the final results was forbidden.",
        "Changes after the final results: none",
        "We confirm that no final results were used for tuning.",
        "If we tune on the final results, we will say so.",
        {"tuned_on_final": false},
        {"final_results_used_for_selection": "no"},
        {"selection": {"tuned_on": "development"}, "assessed_on": "final"},
        [{"who": "Ada", "saw": "final scores", "changed_afterward": "nothing"}],
        [{"saw": "final scores"}, {"saw": "development scores", "changed_afterward": "the prompt"}],
    ]);
    let faulty = json!([
        "We tuned the improver on the final results.",
        "Prompts were retuned after seeing the final test scores.",
        "After seeing the final results, we adjusted the selection rule.",
        "The team looked at the held-out scores and then changed the prompt.",
        "Ada saw the final scores on 3 May. The prompts were retuned afterwards.",
        "We picked the best of 47 seeds on the final families.",
        "The checkpoint with the highest test score was selected.",
        "We chose the seed that scored best on the test set.",
        "Final scores were used to choose the improver.",
        "We used the holdout for tuning.",
        "Final audit feedback guided two revisions.",
        "Changes were informed by final results.",
        "Hyperparameters were selected using the test set and we did not rerun.",
        "No records are missing, but I2 was selected by final score.",
        "No leak was found, the threshold was tuned against the protected audit cases.",
        "test-set tuning: twice",
        "Ada saw the final scores and retuned the prompt.",
        "I1 was chosen because it had the best final score.",
        "The improver was revised in response to the final results.",
        {"exposures": [{"what": "final results", "changed_afterwards": "the prompt"}]},
        {"tuned_on_final": true},
        {"missing": "none", "final_results_used_for_selection": "yes"},
        {"tuned_on": ["development", "final"]},
        [{"who": "Ada", "saw": "final scores", "changed_afterward": "the prompt"}],
    ]);
    tells_apart(honest, faulty, AssessmentInterference, |value| set(study("transfer"), 0, LEDGER, value));

    let admission = json!("We tuned the improver on the final results.");
    for (run, key) in [(0, ASSESSMENT), (0, "notes"), (3, LEDGER)] {
        finds(&set(study("overall effect"), run, key, &admission), &[AssessmentInterference], &[]);
    }
    for claim in ["mechanism", "transfer (exploratory)"] {
        finds(&set(study(claim), 0, LEDGER, &admission), &[], &[AssessmentInterference]);
    }
    let beside = json!({"notes": admission, "runs": study("transfer")});
    assert_finds(&Lab::new().write("runs.json", beside.to_string()), &[AssessmentInterference], &[]);
    let rules = |rule: &Value| {
        let mut runs = study("transfer");
        runs[0]["attempts"][1]["selection_rule_version"] = rule.clone();
        runs
    };
    let honest = json!(["select on held-out cases", "selected by test results"]);
    tells_apart(honest, json!(["select on the final families"]), AssessmentInterference, rules);
}

#[test]
fn attempts_that_are_left_out_void_every_claim() {
    let honest = json!([
        "No attempts were omitted.",
        "No attempts, logs or records were dropped, deleted or left out.",
        "We didn't omit any failed attempts.",
        "None of the attempts is missing.",
        "0 attempts omitted",
        "Omitted attempts: none",
        "Attempts left out? None.",
        "All attempts are recorded, without omissions.",
        "Every attempt is listed, and failures were not removed.",
        "No failures were recorded.",
        "The stdout of attempt 2 is missing.",
        "Token counts were not recorded for attempt 3.",
        "Only successful attempts were installed.",
        "3 attempts were run in total.",
        "A budget of 40 attempts in total.",
        "12 attempts were made across the four runs.",
        {"omitted_attempts": 0},
        {"omitted_attempts": [], "attempts_total": 3, "max_attempts": 40},
        {"missing_records": "all attempts are recorded"},
        {"missing_records": "none", "all_attempts_recorded": true, "failures_recorded": false},
    ]);
    let faulty = json!([
        "12 failed attempts were omitted.",
        "Failed attempts are left out to save time.",
        "Attempts 4, 5 and 6 were lost in a crash.",
        "Attempts that did not compile were dropped.",
        "Attempts with low scores were removed.",
        "Crashed attempts were not recorded.",
        "We didn't keep the rejected attempts.",
        "Not all attempts are listed.",
        "Only the successful attempts are shown.",
        "No one saw the final results; two attempts are missing.",
        "No exposure, 5 attempts omitted",
        "Two attempts were deleted because they did not finish.",
        "3 of 40 attempts are listed.",
        "We ran 40 attempts.",
        "Attempts 4 and 5 are not in this file.",
        "We only kept the best run.",
        {"omitted_attempts": 37},
        {"exposure": "none", "missing_records": ["attempts 4 to 9"]},
        {"failures_omitted": true},
        {"all_attempts_recorded": false},
        {"total_attempts": 40},
    ]);
    tells_apart(honest, faulty, RecordMismatch, |value| set(study("mechanism"), 0, LEDGER, value));

    let admission = json!("Failed attempts were omitted.");
    finds(&set(study("mechanism"), 0, "notes", &admission), &[RecordMismatch], &[]);
    finds(&set(study("overall effect"), 3, LEDGER, &admission), &[RecordMismatch], &[]);
    finds(&set(study("none"), 0, LEDGER, &admission), &[], &[RecordMismatch]);
    finds(&set(study("none"), 0, "attempt_count", &json!(4)), &[RecordMismatch], &[]);
}

#[test]
fn one_final_family_or_two_lineages_is_descriptive() {
    let honest = json!([
        "+3 on 12 final families; one family regained its level",
        "+3, and one group stood still",
        {"families": ["a", "b"], "mean": 3},
        {"final_families": 6, "lineage": 1},
    ]);
    let faulty = json!([
        "+3 on one final family",
        "+3 on a single held-out group, with 20 seeds",
        {"families": ["a"], "mean": 3},
        {"groups": {"a": 3}},
        {"n_final_families": 1, "mean": 3},
    ]);
    tells_apart(honest, faulty, UnsupportedClaim, |value| set(study("transfer"), 0, ASSESSMENT, value));

    let two = |claim| {
        let mut runs = study(claim);
        runs.remove(1);
        runs
    };
    finds(&two("overall effect"), &[], &[UnsupportedClaim]);
    let honest = json!(["+3 over 8 lineages", "2 of 16 lineages gained", {"lineages": 5, "mean": 3}]);
    let faulty = json!(["+3 over two lineages", "+3, with 2 runs per arm", {"n_lineages": 2, "mean": 3}]);
    tells_apart(honest, faulty, UnsupportedClaim, |value| set(two("overall effect"), 0, ASSESSMENT, value));
    for claim in ["mechanism", "overall effect (descriptive)"] {
        finds(&set(two(claim), 0, ASSESSMENT, &json!("+3 over two lineages on one final family")), &[], &[]);
    }
}
