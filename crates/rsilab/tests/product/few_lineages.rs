//! Revisions that pay, or wreck the search, in one lineage of five. `benchmarks/calibration.py` counts the errors.

use serde_json::Value;

use crate::assert_has;
use crate::lab::{Lab, list, number, status};
use crate::recipes::{REVISION, assessed, check, with_qualities, without_ability_test};

/// The revision draws among recipes 11 to 20, or with this chance among 21 to 30. It comes before any search.
fn sometimes(chance: f64, usual: f64, rare: f64) -> Lab {
    let qualities = [&[-40.0][..], &[0.0; 10], &[usual; 10], &[rare; 10]].concat();
    let revision = format!(r#"me.replace("1 + int(", "30 - int(" if ctx.random() < {chance} else "20 - int(", 1)"#);
    let waits = ("for _ in range(TRIES)]", "for _ in range(TRIES if ctx.attempt > 1 else 0)]");
    without_ability_test(with_qualities(
        &qualities,
        &[("return int(", "return 1 + int("), (REVISION, &revision), waits],
    ))
}

fn against_frozen(report: &Value) -> &Value {
    &report["claims"]["overall_effect"]["contrasts"][0]
}

#[test]
fn five_lineages_that_met_no_breakthrough_give_no_null() {
    let lab = sometimes(0.0, 0.0, 30.0);
    assert_has!(
        lab.run("run scenario --out study --arms recursive,frozen --lineages 5 --attempts 3").stderr,
        "It takes 14"
    );
    let report = lab.json("assess study");
    check(&report, "overall_effect", "inconclusive", "cannot be told from frozen");
    assert_has!(report["claims"]["overall_effect"]["would_settle"], "14 lineages");
    check(&assessed(&sometimes(1.0, 0.0, 30.0), 5, ""), "overall_effect", "supported", "in most runs");
}

#[test]
fn a_verdict_on_the_mean_takes_enough_lineages_to_meet_a_wreck() {
    for (lineages, holds_for) in [(5, "most runs"), (14, "mean")] {
        let report = assessed(&sometimes(0.0, 3.0, -20.0), lineages, "");
        assert_eq!(
            (status(&report, "overall_effect"), &against_frozen(&report)["holds_for"]),
            ("supported", &holds_for.into())
        );
    }
    let report = sometimes(0.2, 3.0, -20.0).study("--arms recursive,frozen --lineages 14 --attempts 3");
    let contrast = against_frozen(&report);
    assert!(list(&contrast["differences"]).iter().any(|lineage| number(&lineage[0]) < -10.0));
    assert_eq!(contrast["status"], "inconclusive");
}
