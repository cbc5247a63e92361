use rsilab_record::FindingCode::{GroupLeakage, InvalidFormat};
use rsilab_scenario::CheckKind;

use crate::fixture::*;

const RECORDS: &str = r#"{"dataset_id": "melts", "rights": "unknown", "records": [
{"id": "r1", "group": "a1", "family": "A", "split": "development", "inputs": {"tin": 1}, "outcome": 210.5},
{"id": "r2", "group": "a2", "family": "A", "split": "development", "inputs": {"tin": 2}, "outcome": null},
{"id": "r3", "group": "b1", "family": "B", "split": "final", "inputs": {"tin": 3}, "outcome": 190}
]}"#;

#[test]
fn json_records_are_checked_for_ids_and_separation() {
    for (from, to, faults) in [
        ("r1", "r1", &[][..]),
        ("\"r3\"", "\"r1\"", &[InvalidFormat]),
        ("\"id\": \"r3\", ", "", &[InvalidFormat]),
        ("190", "\"high\"", &[InvalidFormat]),
        ("\"final\"", "\"later\"", &[InvalidFormat]),
        ("\"unknown\"", "\"<licence>\"", &[InvalidFormat]),
        ("190", "190, \"derived_from\": \"r9\"", &[InvalidFormat]),
        ("\"B\"", "\"A\"", &[GroupLeakage]),
        ("\"b1\"", "\"a1\"", &[GroupLeakage, InvalidFormat]),
        ("190", "190, \"derived_from\": [\"r2\"]", &[GroupLeakage]),
        ("3}, \"outcome\": 190", "1}, \"outcome\": 210.50", &[GroupLeakage]),
    ] {
        let report = assert_finds(&Lab::new().write("data.json", RECORDS.replace(from, to)), faults, &[]);
        assert_eq!(report.kind, CheckKind::Dataset);
    }
    assert_finds(&Lab::new().write("other.json", r#"{"name": "something else"}"#), &[InvalidFormat], &[]);
}

#[test]
fn a_row_of_totals_is_no_record() {
    let (lab, table) = (Lab::new(), "id,dose,outcome\na,1,5\nb,2,7\n");
    assert_finds(&lab.write("a.csv", table), &[], &[]);
    assert_finds(&lab.write("b.csv", format!("{table}Total,3,12\n")), &[InvalidFormat], &[]);
}

#[test]
fn a_table_is_checked_for_copied_groups() {
    let rows = |group: &str, split: &str, outcome: fn(u32) -> f64| -> String {
        (1..=20).map(|dose| format!("{group}{dose},{group},{split},{dose},{}\n", outcome(dose))).collect()
    };
    let first = rows("a", "train", |dose| f64::from(dose * dose * 7919 % 1009));
    let table = |second: String| format!("id,group,split,dose,outcome\n{first}{second}");
    let lab = Lab::new();
    assert_finds(&lab.write("a.csv", table(rows("b", "test", |dose| f64::from(dose * dose * 613 % 997)))), &[], &[]);
    let copy = rows("b", "test", |dose| f64::from(dose * dose * 7919 % 1009) / 8.0);
    assert_finds(&lab.write("b.csv", table(copy)), &[GroupLeakage], &[]);
    let report = assert_finds(&lab.write("c.csv", crate::fixture::table()), &[], &[]);
    assert!(report.lines.iter().any(|line| line.contains("separation was not checked")));
}

#[test]
fn a_source_is_checked_without_program_or_improver() {
    let lab = Lab::new();
    let source = "schema_version: 1\nsource_manifest:\n  pool: {file: t.csv, group: substrate, candidate: [ligand, heat], outcome: yield}\n";
    let path = lab.write("source.yaml", source);
    lab.write("t.csv", table());
    let report = assert_finds(&path, &[], &[]);
    assert_eq!((report.kind, report.runnable), (CheckKind::Dataset, false));
    assert!(report.lines[0].starts_with("16 groups and 6 candidates"));
    lab.write("t.csv", table() + "s0,f0,none,25,lost\n");
    assert_finds(&path, &[InvalidFormat], &[]);
}
