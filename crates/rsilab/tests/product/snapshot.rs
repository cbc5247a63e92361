//! Snapshots of what a command prints, without what differs between machines or stored formats.
//!
//! Scores, costs and verdicts are never redacted. To accept a change, run the tests with `INSTA_UPDATE=always`
//! and read the diff of `snapshots/`.

use crate::lab::{Lab, finish};

const FILTERS: [(&str, &str); 6] = [
    (r"\b[0-9a-f]{64}\b", "[id]"),
    (r"(?m)(^|[^.\w])[0-9a-f]{10}\b", "${1}[id]"),
    (r"\d{4}-\d\d-\d\dT[\d:.]+Z", "[time]"),
    // CPU seconds end each arm's row of the report.
    (r"(?m)^(  [a-z-]+(?: +[\d.]+[MG]?){5}) +\d+\.\d$", "$1  [cpu]"),
    (r"rsilab \d+\.\d+\.\d+", "rsilab [version]"),
    // The last digits of a quantile depend on the machine's maths library.
    (r"(\.\d{9})\d+", "$1"),
];

/// A command as a terminal would show it, with its exit code.
pub fn transcript(lab: &Lab, line: &str) -> String {
    let mut command = lab.command(line);
    // `--help` wraps to the terminal, and shows the values of these variables.
    command.env("COLUMNS", "100").env_remove("RSILAB_NODE").env_remove("RSILAB_AGENT_KEY");
    let ran = finish(&mut command);
    let errors: String = ran.stderr.lines().map(|line| format!("! {line}").trim_end().to_owned() + "\n").collect();
    let text = format!("$ rsilab {line}\n{}{errors}[exit {}]\n\n", ran.stdout, ran.code.unwrap());
    let folder = lab.path("").canonicalize().unwrap();
    text.replace(folder.to_str().unwrap(), "[folder]")
}

pub fn transcripts(lab: &Lab, lines: &[&str]) -> String {
    lines.iter().map(|line| transcript(lab, line)).collect()
}

/// Compares `text` with `snapshots/NAME.snap`.
pub fn assert_snapshot(name: &str, text: &str) {
    insta::with_settings!({ filters => FILTERS, prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, text);
    });
}
