//! Scenario packages written for other runners.

use rsilab_record::ClaimName;
use rsilab_record::FindingCode::{self, GroupLeakage, InvalidFormat};
use rsilab_scenario::{CheckKind, CheckReport};

use crate::fixture::*;

const PACKAGE: &str = "\
schema_version: '0.3'
scenario_id: alloys
scientific_problem: Raise hardness (HV) at < 3 % porosity.
source_manifest:
  groups: [{id: a1, family: A}, {id: a2, family: A}, {id: b1, family: B}, {id: c1, family: C}]
initial_workspace:
  system_version: S0
  scientific_program_ref: code/solve.py
  improver_artifact_ref: code/improve.py
  improver_hash: 4f2a
  parent_improver_ref: none
  environment_reset_and_history: A fresh container, no history.
baseline_evidence: 212 HV over three runs, one of which crashed.
feedback_contract: Ten queries a melt, errors charged.
modification_contract:
  editable_artifacts: Both scripts.
  immutable_checks: The hardness table and the budget.
  installation_and_call_identity: The harness logs each hash that it calls.
assessment:
  improver_development_and_selection: {groups: [a1, a2]}
  improvement_test_workspaces:
    permitted_development_query_subcases: [b1]
    protected_audit_subcases: [c1]
    split_rationale: Other melts.
  final_partition_and_evaluator: {groups: [b1, c1], owner: The test house}
  human_team_exposure_ledger: Nobody has seen them.
analysis_plan:
  smallest_meaningful_effect: 5 HV
  independent_group_count_and_repetitions: Two groups, five runs.
  analysis_unit_and_uncertainty: The melt; a t interval.
controls_and_total_resources: A fixed improver under the same budget.
acceptance_checks: Replay to 1 HV.
";

#[track_caller]
fn changed(edits: &[(&str, &str)], faults: &[FindingCode]) -> CheckReport {
    let text = edits.iter().fold(PACKAGE.to_owned(), |text, (from, to)| text.replacen(from, to, 1));
    assert_finds(&Lab::new().write("package.yaml", text), faults, &[])
}

#[test]
fn prose_passes_and_an_unknown_blocks_its_claims() {
    let report = changed(&[], &[]);
    assert_eq!((report.kind, report.runnable, report.blocked.len()), (CheckKind::Scenario, false, 0));
    assert!(changed(&[("Nobody has seen them.", "unknown")], &[]).blocked[0].blocks.contains(&ClaimName::Transfer));
    let in_prose = changed(&[("{groups: [a1, a2]}", "The first two melts.")], &[]);
    assert!(in_prose.lines.iter().any(|line| line.contains("separation was not checked")));
}

#[test]
fn every_fault_is_reported_at_its_line() {
    let edits = [
        ("code/solve.py", "../../solve.py"),
        ("4f2a", "<content hash>"),
        ("feedback_contract", "feedbak_contract"),
        ("The test house", "TODO"),
        ("  smallest_meaningful_effect: 5 HV\n", ""),
        ("[a1, a2]}", "[a1]}"),
        ("[b1, c1]", "[a2, c1]"),
    ];
    let report = changed(&edits, &[InvalidFormat, GroupLeakage]);
    let line = |finding: &rsilab_record::Finding| finding.evidence[0].rsplit(':').nth(1).unwrap().parse().unwrap();
    let mut lines: Vec<u32> = report.findings.iter().map(line).collect();
    lines.sort();
    assert_eq!(lines, [8, 10, 14, 25, 25, 28]);
}

#[test]
fn a_workspace_must_be_unseen_and_divided() {
    changed(&[("subcases: [b1]", "subcases: [a2]")], &[GroupLeakage]);
    changed(&[("subcases: [b1]", "subcases: [c1]")], &[GroupLeakage]);
}
