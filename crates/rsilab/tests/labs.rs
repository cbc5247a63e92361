//! `rsilab labs`, through the real program.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

#[track_caller]
fn labs(folder: &Path, words: &str, code: i32) -> Value {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rsilab"));
    let output = command.current_dir(folder).args(["labs", "--json"]).args(words.split(' ')).output().unwrap();
    assert_eq!(output.status.code(), Some(code), "{words}: {}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn a_found_sequence_has_the_energy_that_is_printed() {
    let here = Path::new(".");
    assert_eq!(labs(here, "energy --+-", 0), json!({ "length": 4, "energy": 2, "merit_factor": 4.0 }));
    for (options, optimum) in [("--length 30 --method walk", 59), ("--length 67 --skew --kernel portable", 241)] {
        let found = labs(here, &format!("search {options} --target {optimum} --seconds 300"), 0);
        assert_eq!((&found["energy"], &found["target_reached"]), (&json!(optimum), &json!(true)));
        assert_eq!(labs(here, &format!("energy {}", found["sequence"].as_str().unwrap()), 0)["energy"], optimum);
    }
    assert_eq!(labs(here, "search --length 20 --target 1 --seconds 0", 0)["target_reached"], false);
}

#[test]
fn a_search_resumes_from_its_own_checkpoint_only() {
    let folder = tempfile::tempdir().unwrap();
    let search =
        |options: &str, code| labs(folder.path(), &format!("search --seconds 0 --checkpoint saved {options}"), code);
    let (first, second) = (search("--length 90", 0), search("--length 90", 0));
    assert!(
        second["probes"].as_u64() > first["probes"].as_u64() && second["energy"].as_u64() <= first["energy"].as_u64()
    );
    let settled = search(&format!("--length 90 --target {}", second["energy"]), 0);
    assert_eq!((&settled["sequence"], &settled["probes"]), (&second["sequence"], &second["probes"]));
    assert!(search("--length 91", 2)["error"].as_str().unwrap().contains(r#"it is for the search {"length":90"#));
    std::fs::write(folder.path().join("saved"), "my notes").unwrap();
    assert!(search("--length 90", 2)["error"].as_str().unwrap().contains("it is no checkpoint"));
    assert_eq!(std::fs::read(folder.path().join("saved")).unwrap(), b"my notes");
}

#[test]
fn mistakes_are_named() {
    let mistakes = [
        ("energy ++0", "character 3"),
        ("search --length 4097", "from 2 to 4096"),
        ("search --length 10 --skew", "odd length"),
        ("search --length 10 --seconds nan", "number of seconds"),
        ("search --length 10 --kernel neon", "this processor has the kernels"),
        ("search --length 10 --checkpoint no/such/folder", "check that its folder exists"),
    ];
    for (words, expected) in mistakes {
        let error = labs(Path::new("."), words, 2)["error"].take();
        assert!(error.as_str().unwrap().contains(expected), "{words}: {error}");
    }
}
