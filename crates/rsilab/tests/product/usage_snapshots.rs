//! What a user sees before any study runs: `--help`, the files that `init` writes, and the usual errors.

use crate::lab::{Lab, TABLE, files_under};
use crate::snapshot::{assert_snapshot, transcript, transcripts};

const POOL: &str = "--pool table.csv --group plate --candidate dose --outcome yield";

/// The help of a command, then that of each subcommand that it lists.
fn help(lab: &Lab, command: &str) -> String {
    let own = transcript(lab, format!("{command} --help").trim_start());
    let listed = own.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let mut text = own.clone();
    for line in listed {
        // A wrapped description is indented further, and so has an empty name.
        let name = line[2..].split(' ').next().unwrap();
        if !name.is_empty() && name != "help" {
            text += &help(lab, &format!("{command} {name}"));
        }
    }
    text
}

#[test]
fn the_help_of_every_command() {
    assert_snapshot("help", &help(&Lab::empty(), ""));
}

fn check_init(name: &str, line: &str) {
    let lab = Lab::empty();
    lab.write("table.csv", TABLE);
    let item = |n| format!("{{\"id\": \"q{n}\", \"question\": \"What is {n} + {n}?\", \"answer\": {}}}\n", 2 * n);
    lab.write("items.jsonl", &(1..=8).map(item).collect::<String>());

    let printed = transcript(&lab, line);
    let files: Vec<String> = files_under(&lab.path("scenario")).into_keys().collect();
    let yaml = lab.read("scenario/scenario.yaml");
    assert_snapshot(name, &format!("{printed}{}\n\n{yaml}", files.join("\n")));
}

#[test]
fn init_of_a_pool() {
    check_init("init_pool", &format!("init scenario {POOL}"));
}

#[test]
fn init_of_labs() {
    check_init("init_labs", "init scenario --labs");
}

#[test]
fn init_of_answers() {
    check_init("init_answers", "init scenario --answers items.jsonl");
}

#[test]
fn init_in_python() {
    check_init("init_python", &format!("init scenario {POOL} --language python"));
}

#[test]
fn init_of_an_exploration() {
    check_init("init_explore", "explore init scenario --families 2 --instances 3");
}

#[test]
fn errors_on_the_command_line() {
    let lab = Lab::new();
    let lines = [
        "reprot study",
        "run scenario",
        "run scenario --out study --linages 2",
        "run scenario --out study --lineages many",
        "run scenario --out study --lineages 0",
        "run scenario --out study --arms recursve",
        "run scenario --out study --arms recursve --json",
        "run scenario --out study --arms broad-deep",
        "run scenario --out study --model small",
        "run nowhere --out study",
        "check nowhere",
        "assess nowhere",
        "report nowhere",
        "report nowhere --json",
        "report scenario",
        "verify nowhere",
        "log nowhere",
        "export nowhere --format xml --out out.xml",
        "init other",
        "init other --pool nowhere.csv --group plate --candidate dose --outcome yield",
        "init other --pool table.csv --group plate --candidate dosis --outcome yield",
        "init scenario --labs",
    ];
    assert_snapshot("errors_on_the_command_line", &transcripts(&lab, &lines));
    assert!(!lab.path("study").exists() && !lab.path("other").exists());
}

#[test]
fn errors_in_a_scenario() {
    // The file, a text in it, and what takes its place.
    let faults = [
        ("scenario.yaml", "queries_per_case:", "querys_per_case:"),
        ("scenario.yaml", "queries_per_case: 3", "queries_per_case: three"),
        ("scenario.yaml", "direction: maximize", "direction: up"),
        ("scenario.yaml", "schema_version: 1", "schema_version: 99"),
        ("scenario.yaml", "group: [plate]", "group: [plate"),
        ("scenario.yaml", "file: data.csv", "file: nowhere.csv"),
        ("scenario.yaml", "candidate: [dose]", "candidate: [dosis]"),
        ("scenario.yaml", "families: [p03,", "families: [p99, p03,"),
        ("scenario.yaml", "arms: [recursive,", "arms: [recursve,"),
        ("scenario.yaml", "alpha: 0.05", "alpha: 5"),
        ("scenario.yaml", "[program.star]", "[nowhere.star]"),
        ("data.csv", "18.547", "high"),
        ("program.star", "def solve(", "def solve(("),
        ("improver.star", "def improve(", "def improv("),
    ];
    let lab = Lab::new();
    let mut text = String::new();
    for (file, from, to) in faults {
        let path = format!("scenario/{file}");
        let original = lab.read(&path);
        lab.edit(&path, from, to);
        text += &format!("# {file} has `{to}` for `{from}`\n");
        text += &transcript(&lab, "run scenario --out study --arms recursive --lineages 1 --attempts 1");
        assert!(!lab.path("study").exists(), "{text}");
        lab.write(&path, &original);
    }
    assert_snapshot("errors_in_a_scenario", &text);
}
