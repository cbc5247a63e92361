//! What the commands print of one small study of the pool starter, with all seven arms.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use crate::lab::{LINEAGE_QUERIES, Lab, TABLE};
use crate::snapshot::{assert_snapshot, transcripts};

const ARMS: &str = "recursive,frozen,memory,fixed-search,reference,no-install,external-tuning";

/// Each snapshot's name, and its commands.
const COMMANDS: [(&str, &[&str]); 7] = [
    ("report_terminal", &["report study"]),
    ("report_markdown", &["report study --markdown"]),
    ("report_json", &["report study --json"]),
    ("log", &["log study"]),
    ("show", &["show study recursive/0", "show study recursive/0/1", "show study fixed-search/0/2"]),
    ("diff", &["diff study recursive/0", "diff study recursive/0/1", "diff study recursive/0 recursive/1"]),
    (
        "errors_in_a_study",
        &[
            "log study recursive/7",
            "log study recursve/0",
            "show study recursive/0/99",
            "show study broad/0",
            "show study ffffffffffff",
            "diff study recursive/7",
            "review study recursive/0 9",
            "branch study recursive/0 9",
            "export study --format csv --out table.csv",
            "run scenario --out study --lineages 3 --attempts 5",
        ],
    ),
];

/// The study runs once. Only its output is kept, since a static would never remove the study's folder.
static OUTPUT: LazyLock<BTreeMap<&str, String>> = LazyLock::new(|| {
    let lab = Lab::empty();
    lab.write("table.csv", TABLE);
    lab.json("init scenario --pool table.csv --group plate --candidate dose --outcome yield --queries 2");
    lab.set(LINEAGE_QUERIES, "600");
    lab.set("improvement_test_workspaces.budget.queries", "60");
    lab.set("improvement_test_workspaces.budget.attempts", "1");
    lab.set("repeats", "1");
    // With this seed the recursive arm revises its improver within five attempts, so there is a diff to show.
    lab.study(&format!("--arms {ARMS} --lineages 2 --attempts 5 --seed 3"));
    lab.json("verify study --replay");
    COMMANDS.into_iter().map(|(name, lines)| (name, transcripts(&lab, lines))).collect()
});

fn check(name: &str) {
    assert_snapshot(name, &OUTPUT[name]);
}

#[test]
fn the_terminal_report() {
    check("report_terminal");
    assert!(OUTPUT["report_terminal"].lines().all(|line| line.chars().count() <= 110));
}

#[test]
fn the_markdown_report() {
    check("report_markdown");
}

#[test]
fn the_json_report() {
    check("report_json");
}

#[test]
fn log() {
    check("log");
}

#[test]
fn show() {
    check("show");
}

#[test]
fn diff() {
    check("diff");
}

#[test]
fn errors_in_a_study() {
    check("errors_in_a_study");
}
