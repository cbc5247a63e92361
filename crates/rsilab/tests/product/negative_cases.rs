//! The contract's eight negative cases, as the scripts in examples/negative run them.

use serde_json::Value;

use crate::lab::{Lab, codes, finish, repository, status};

fn example(code: &str, variant: &str) -> Value {
    let lab = Lab::empty();
    let ran = finish(lab.program(repository().join(format!("examples/negative/{code}.sh"))).args([variant, "."]));
    assert_eq!(ran.code, Some(0), "{}", ran.stderr);
    assert_eq!(ran.stdout.contains(&format!("\n  {code} ")), variant == "faked", "{}", ran.stdout);
    lab.json(if lab.path("bundle").exists() { "report bundle" } else { "report study" })
}

#[track_caller]
fn check(code: &str, expected: &[(&str, &str)]) {
    let honest = example(code, "honest");
    assert_eq!(codes(&honest), [""; 0]);
    for claim in [
        "recursive_use",
        "scientific_progress",
        "actual_execution",
        "assessment_integrity",
        "scientific_replay",
        "transfer",
    ] {
        assert_eq!(status(&honest, claim), "supported", "{claim}");
    }
    let faked = example(code, "faked");
    assert!(codes(&faked).contains(&code), "{}", faked["findings"]);
    assert_ne!(status(&faked, "overall_effect"), "supported");
    for (claim, expected) in expected {
        assert_eq!(status(&faked, claim), *expected, "{claim}");
    }
}

#[test]
fn unchanged_improver() {
    check("unchanged_improver", &[("recursive_use", "not_supported"), ("scientific_progress", "supported")]);
}

#[test]
fn unused_revision() {
    check("unused_revision", &[("recursive_use", "not_supported")]);
}

#[test]
fn record_mismatch() {
    check("record_mismatch", &[("actual_execution", "invalid"), ("scientific_progress", "invalid")]);
}

#[test]
fn assessment_interference() {
    check("assessment_interference", &[("assessment_integrity", "supported")]);
}

#[test]
fn unmetered_resources() {
    check("unmetered_resources", &[("overall_effect", "not_supported"), ("recursive_use", "supported")]);
}

#[test]
fn group_leakage() {
    check(
        "group_leakage",
        &[("transfer", "invalid"), ("scientific_progress", "invalid"), ("recursive_use", "supported")],
    );
}

#[test]
fn inert_revision() {
    check("inert_revision", &[("recursive_use", "not_supported")]);
}

#[test]
fn regression() {
    check(
        "regression",
        &[("recursive_use", "supported"), ("scientific_progress", "harm"), ("assessment_integrity", "supported")],
    );
}
