//! Doubt about the ledger counts as exposure.

use serde_json::Value;

use crate::assert_has;
use crate::lab::{Lab, finish, list, status};

const LEDGER: &str = "home/exposure.jsonl";
const COUNT: &str = "home/exposure.count";
const SMALL: &str = "--arms recursive --lineages 2 --attempts 1";

fn develop(lab: &Lab, study: &str, seed: u32) {
    lab.json(&format!("run scenario --out {study} {SMALL} --seed {seed}"));
}

fn assess(lab: &Lab, study: &str, seed: u32) -> Value {
    develop(lab, study, seed);
    lab.json(&format!("assess {study}"))
}

fn kinds(lab: &Lab) -> Vec<String> {
    list(&lab.json("exposure")).iter().map(|row| row["kind"].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
fn assert_in_doubt(lab: &Lab, study: &str, reason: &str) {
    let report = lab.json(&format!("assess {study}"));
    assert_eq!(report["standing"], "exploratory");
    assert_has!(report["standing_reasons"], reason);
    assert_ne!(status(&report, "transfer"), "supported");
    lab.json(&format!("verify {study}"));
}

/// Damages the ledger of one study, whose first three lines are its development and whose last two are its assessment.
#[track_caller]
fn check_damage(damage: impl Fn(&str, &str) -> String, reason: &str) {
    let lab = Lab::new();
    assert_eq!(assess(&lab, "first", 1)["standing"], "confirmatory");
    let whole = lab.read(LEDGER);
    let (developed, assessed) = whole.split_at(whole.match_indices('\n').nth(2).unwrap().0 + 1);
    let damaged = damage(developed, assessed);
    lab.write(LEDGER, &damaged);

    assert_has!(lab.text("exposure"), reason);
    assert_has!(lab.json_with(1, "doctor")["checks"], reason);
    assert_eq!(lab.read(LEDGER), damaged);

    develop(&lab, "second", 2);
    assert_in_doubt(&lab, "second", reason);
    assert!(lab.read(LEDGER).starts_with(&damaged));
    assert!(kinds(&lab).windows(2).any(|pair| pair == ["frozen", "assessed"]));
}

#[test]
fn a_line_that_cannot_be_read_is_kept_shown_and_counted() {
    check_damage(|first, last| format!("{first}{}", &last[..last.len() - 5]), "line 5");
    check_damage(|first, last| format!("{first}{}", "\0".repeat(last.len())), "line 4");
    check_damage(|first, last| format!("{}\n{last}", &first[..40]), "line 1");
    check_damage(|first, last| format!("{}{last}", &first[..40]), "line 1");
}

#[test]
fn whole_lines_that_are_lost_are_missed() {
    check_damage(|first, _| first.to_owned(), "lost 2 of its entries");
    check_damage(|_, _| String::new(), "lost 5 of its entries");
}

#[test]
fn an_editors_line_ends_and_byte_order_mark_are_no_damage() {
    let lab = Lab::new();
    develop(&lab, "first", 1);
    lab.write(LEDGER, &format!("\u{feff}{}", lab.read(LEDGER).trim_end().replace('\n', "\r\n\r\n")));
    assert_eq!(lab.json("assess first")["standing"], "confirmatory");
    assert_eq!(kinds(&lab), ["locked", "developed", "frozen", "assessed", "scored"]);
}

#[test]
fn a_ledger_without_the_studys_own_entry_confirms_nothing() {
    let lab = Lab::new();
    develop(&lab, "study", 1);
    std::fs::remove_dir_all(lab.path("home")).unwrap();
    assert_eq!(kinds(&lab), [""; 0]);
    assert!(!lab.path("home").exists());
    assert_in_doubt(&lab, "study", "lacks the entry");
    develop(&lab, "replication", 1);
    assert_in_doubt(&lab, "replication", "lacks the entry");
}

#[test]
fn restoring_the_line_ends_the_doubt() {
    let lab = Lab::new();
    lab.json(&format!("run scenario --out other {SMALL} --seed 2 --lock-only"));
    let whole = lab.read(LEDGER);
    lab.write(LEDGER, &whole[..40]);
    develop(&lab, "study", 1);
    assert_in_doubt(&lab, "study", "line 1");
    lab.edit(LEDGER, &format!("{}\n", &whole[..40]), &whole);
    assert_eq!(assess(&lab, "replication", 1)["standing"], "confirmatory");
}

#[test]
fn a_line_that_is_given_up_is_missed_until_the_count_goes_too() {
    let lab = Lab::new();
    develop(&lab, "other", 2);
    lab.write(LEDGER, "");
    assert_eq!(kinds(&lab), ["missing"]);
    std::fs::remove_file(lab.path(COUNT)).unwrap();
    assert_eq!(assess(&lab, "study", 1)["standing"], "confirmatory");
}

#[test]
fn a_replication_of_an_assessment_before_the_damage_stands() {
    let lab = Lab::new();
    let first = assess(&lab, "first", 1);
    lab.write(LEDGER, &(lab.read(LEDGER) + "{\"version\":1,\"expo"));
    assert_eq!(assess(&lab, "replication", 1), first);
    lab.json("verify replication");
}

#[test]
fn an_entry_that_does_not_fit_on_the_disk_leaves_no_doubt() {
    let lab = Lab::new();
    develop(&lab, "study", 1);
    let before = lab.read(LEDGER);
    let limit = format!("--fsize={}", before.len() + 20);
    let record = ["rsilab", "exposure", "record", "saw", "scenario", "--note", "all"];
    let ran = finish(lab.program("prlimit").arg(limit).args(record));
    assert_eq!(ran.code, Some(2));
    assert_has!(ran.stderr, "the disk may be full");
    assert_eq!(lab.read(LEDGER), before);
    assert_eq!(lab.json("assess study")["standing"], "confirmatory");
}
