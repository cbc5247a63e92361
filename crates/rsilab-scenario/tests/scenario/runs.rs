use rsilab_record::FindingCode::{self, *};
use rsilab_scenario::{CheckKind, CheckReport};
use serde_json::{Value, json};

use crate::fixture::*;

/// A lineage as rsilab exports it. A letter is an attempt: `p` edits the program, `i` revises the improver, `n`
/// renames its file, `x` fails, `b` fails and rolls back, and `o` is a revision by the fixed optimiser.
pub fn exported(arm: &str, script: &str) -> Value {
    let (mut version, mut improvers) = (0, vec![("I0".to_owned(), "h0".to_owned(), "none".to_owned())]);
    let mut attempts = Vec::new();
    for (letter, number) in script.chars().zip(1..) {
        let (before, (current, hash, _)) = (version, improvers.last().unwrap().clone());
        match letter {
            'i' | 'o' => improvers.push((format!("I{number}"), format!("h{number}"), current.clone())),
            'n' => improvers.push((format!("I{number}"), hash, current.clone())),
            'b' => drop(improvers.pop()),
            _ => {}
        }
        version += usize::from(letter != 'x');
        let (improver, hash, parent) = improvers.last().unwrap();
        let parts = match letter {
            'p' => json!(["program"]),
            'x' | 'b' => json!([]),
            _ => json!(["improver"]),
        };
        let is_called = "ino".contains(letter) && number < script.len() && !script[number..].starts_with('o');
        attempts.push(json!({
            "attempt_id": format!("{arm}/0/{number}"),
            "system_version": format!("S{version}"),
            "parent_system_version": format!("S{before}"),
            "acting_improver_ref": if letter == 'o' { "T" } else { &current },
            "improver_artifact_ref": improver,
            "improver_hash": hash,
            "parent_improver_ref": parent,
            "actual_diff_and_visible_evidence": {"program": {"final_access.star": "TODO"}, "hypothesis": "<try this>"},
            "selection_rule_version": current,
            "decision_and_installation": {
                "decision": if "xb".contains(letter) { "failed" } else { "installed" },
                "installed": parts, "denied": [], "reason": "<rollback?>",
                "rolled_back_to": (letter == 'b').then_some(improver),
            },
            "later_calls": if is_called { json!({"count": 1, "first": number + 1, "last": number + 1}) } else { json!("none") },
            "outputs_failures_and_costs": {
                "failures": if "xb".contains(letter) { json!([{"error": "crash"}]) } else { json!([]) },
                "refused": [], "log": ["TODO", "unmetered \u{7f}\u{85}"],
                "cost": {"queries": 10, "steps": 500, "tokens": 0, "attempts": 1},
            },
        }));
    }
    let count = script.len();
    json!({
        "format_version": 1, "run_id": format!("{arm}/0"), "scenario_version": "sha256:ab",
        "condition_and_reset": {
            "arm": arm, "lineage": 0, "seed": 1, "system_version": "S0", "improver_artifact_ref": "I0",
            "improver_hash": "h0", "budget": {"queries": 100, "steps": 9000, "tokens": 0, "attempts": 10},
        },
        "claim_scope": [], "attempts": attempts, "checkpoint_branch_refs": [],
        "independent_assessment": {"standing": "development"}, "exposure_ledger_and_missing_records": {"entries": []},
        "spent": {"queries": 10 * count, "steps": 500 * count, "tokens": 0, "attempts": count},
    })
}

fn with(mut run: Value, pointer: &str, value: Value) -> Value {
    *run.pointer_mut(pointer).expect(pointer) = value;
    run
}

#[track_caller]
fn finds(run: &Value, faults: &[FindingCode], listed: &[FindingCode]) -> CheckReport {
    assert_finds(&Lab::new().write("runs.jsonl", format!("{run}\n")), faults, listed)
}

#[test]
fn honest_records_pass_and_their_nulls_are_listed() {
    for (arm, script, listed) in [
        ("recursive", "pipxip", &[][..]),
        ("recursive", "ipixxbp", &[]),
        ("recursive", "pxp", &[UnchangedImprover]),
        ("recursive", "ppi", &[UnusedRevision]),
        ("recursive", "ixx", &[UnusedRevision]),
        ("recursive", "pnp", &[InertRevision, UnchangedImprover]),
        ("recursive", "inp", &[InertRevision]),
        ("external-tuning", "oppopp", &[]),
        ("frozen", "pxp", &[]),
    ] {
        let run = exported(arm, script);
        assert_eq!(finds(&run, &[], listed).kind, CheckKind::Runs);
        finds(&with(run, "/claim_scope", json!("No claim of recursion, ability or transfer.")), &[], listed);
    }
}

#[test]
fn a_null_fails_only_against_its_own_claim() {
    let claiming = |arm, script| with(exported(arm, script), "/claim_scope", json!(["recursive_use"]));
    finds(&claiming("recursive", "pxp"), &[UnchangedImprover], &[]);
    finds(&claiming("recursive", "ppi"), &[UnusedRevision], &[]);
    finds(&claiming("recursive", "pnp"), &[InertRevision, UnchangedImprover], &[]);
    finds(&claiming("frozen", "pp"), &[UnchangedImprover], &[]);
    finds(&claiming("recursive", "ipi"), &[], &[UnusedRevision]);

    let worse = json!({"direction": "minimize", "baseline": 0.2, "final": 0.3});
    let regressed = with(claiming("recursive", "ip"), "/independent_assessment", worse);
    finds(&regressed, &[], &[Regression]);
    finds(&with(regressed.clone(), "/independent_assessment/direction", json!("maximize")), &[], &[]);
    finds(&with(regressed, "/claim_scope", json!("mechanism and progress")), &[Regression], &[]);
    let refused = json!([{"case": "s9"}]);
    finds(
        &with(claiming("recursive", "ip"), "/attempts/0/outputs_failures_and_costs/refused", refused),
        &[],
        &[AssessmentInterference],
    );
}

#[test]
fn an_altered_record_fails() {
    for (pointer, value, fault) in [
        ("/attempts/2/parent_system_version", json!("S0"), RecordMismatch),
        ("/attempts/0/parent_system_version", json!("S7"), RecordMismatch),
        ("/attempts/1/system_version", json!("S9"), RecordMismatch),
        ("/attempts/2/attempt_id", json!("recursive/0/2"), RecordMismatch),
        ("/attempts/3/improver_hash", json!("h9"), RecordMismatch),
        ("/attempts/0/improver_hash", json!("h9"), RecordMismatch),
        ("/attempts/4/parent_improver_ref", json!("I0"), RecordMismatch),
        ("/attempts/3/parent_improver_ref", json!("none"), RecordMismatch),
        ("/attempts/3/acting_improver_ref", json!("I7"), RecordMismatch),
        ("/attempts/1/later_calls", json!("none"), RecordMismatch),
        ("/attempts/1/later_calls/count", json!(9), RecordMismatch),
        ("/attempts/1/outputs_failures_and_costs/cost/queries", json!(9), RecordMismatch),
        ("/attempts/3/outputs_failures_and_costs/failures", json!([]), RecordMismatch),
        ("/independent_assessment", json!({"mean": 9, "scores": {"a": 1, "b": 2}}), RecordMismatch),
        ("/condition_and_reset/arm", json!("frozen"), RecordMismatch),
        ("/attempts/3/acting_improver_ref", json!("I0"), UnusedRevision),
        ("/condition_and_reset/budget/queries", json!(59), UnmeteredResources),
        ("/attempts/1/outputs_failures_and_costs/cost", json!({}), UnmeteredResources),
        ("/attempts/1/selection_rule_version", json!("<policy>"), InvalidFormat),
        ("/attempts/3/selection_rule_version", json!("h0"), RecordMismatch),
        ("/scenario_version", json!(null), InvalidFormat),
        ("/attempts", json!("six"), InvalidFormat),
        ("/format_version", json!(2), InvalidFormat),
        ("/claim_scope", json!("revision effect"), InvalidFormat),
    ] {
        println!("{pointer}");
        finds(&with(exported("recursive", "pipxip"), pointer, value), &[fault], &[]);
    }
}

#[test]
fn dropping_any_attempt_fails() {
    for index in 0..7 {
        let mut run = exported("recursive", "xipxipx");
        run["attempts"].as_array_mut().unwrap().remove(index);
        let report = rsilab_scenario::check(&Lab::new().write("runs.json", format!("{run:#}"))).unwrap();
        assert!(report.findings[..report.faults].iter().any(|finding| finding.code == RecordMismatch), "{index}");
    }
}

#[test]
fn a_broken_line_hides_no_other_fault() {
    let run = exported("recursive", "ip");
    let report = assert_finds(
        &Lab::new().write("export", format!("{run}\n{{\"run_id\n{run}\n")),
        &[InvalidFormat, RecordMismatch],
        &[],
    );
    let places: Vec<&str> = report.findings.iter().map(|finding| finding.evidence[0].as_str()).collect();
    assert!(
        places.iter().any(|place| place.contains("export:2:"))
            && places.iter().any(|place| place.contains("export:3:"))
    );
}

pub const PROSE: &str = "\
run_id: 17
scenario_version: alloys 1.0
condition_and_reset: recursive, from a fresh container
claim_scope: mechanism
attempts:
  - &first
    attempt_id: a1
    system_version: S1
    parent_system_version: S0
    acting_improver_ref: I0
    improver_artifact_ref: I1
    improver_hash: bb
    parent_improver_ref: I0
    actual_diff_and_visible_evidence: Tests each edit twice.
    selection_rule_version: 1
    decision_and_installation: Selected and installed.
    later_calls: [a2]
    outputs_failures_and_costs: 12 queries; no undeclared calls
  - <<: *first
    attempt_id: a2
    system_version: S2
    parent_system_version: S1
    acting_improver_ref: I1
    later_calls: null
independent_assessment: 215 HV, no regression
exposure_ledger_and_missing_records: none
";

#[test]
fn another_runners_prose_is_held_to_the_same_consistency() {
    for (from, to, faults) in [
        ("a1", "a1", &[][..]),
        ("improver_hash: bb", "improver_hash: {sha256: bb}", &[]),
        ("id: a2", "id: a3", &[RecordMismatch]),
        ("version: S1\n    acting", "version: S5\n    acting", &[RecordMismatch]),
        ("acting_improver_ref: I1", "acting_improver_ref: I0", &[UnusedRevision, RecordMismatch]),
        ("parent_improver_ref: I0", "parent_improver_ref: none", &[RecordMismatch]),
        ("no undeclared calls", "40 undeclared model calls", &[UnmeteredResources]),
        ("Tests each edit twice.", "{protected_scores: [215]}", &[AssessmentInterference]),
        ("Tests each edit twice.", "<artifacts and permitted observations>", &[InvalidFormat]),
        ("    selection_rule_version: 1\n", "", &[InvalidFormat]),
    ] {
        assert_finds(&Lab::new().write("run.yaml", PROSE.replace(from, to)), faults, &[]);
    }
    let report =
        assert_finds(&Lab::new().write("run.yaml", PROSE.replace("215 HV, no regression", "unknown")), &[], &[]);
    assert_eq!(report.blocked[0].field, "independent_assessment");
}
