//! Arms that a scenario describes in YAML.

use crate::assert_has;
use crate::lab::{Lab, number, status, strings};

const LOGGING_IMPROVER: &str = "\
def improve(ctx):
    ctx.log(str(ctx.task[\"settings\"][\"rate\"]) + \" \" + ctx.history[0])
    return {\"program\": {\"program.star\": \"def solve(ctx):\\n    return 1\\n\"}}
";

#[test]
fn a_described_arm_runs_its_own_code_is_reported_and_replays() {
    let lab = Lab::new();
    lab.write("scenario/mine.star", LOGGING_IMPROVER);
    lab.write("scenario/notes.json", r#"["first note"]"#);
    let mine = "{name: mine, description: my own idea, improver: mine.star, history: notes.json, settings: {rate: 3}}";
    lab.set("arms", &format!("[{{name: treatment, like: recursive}}, frozen, {mine}]"));
    let report = lab.study("--lineages 2 --attempts 4");

    let attempts = lab.events("mine/0", "attempted");
    assert_eq!(strings(&attempts[0]["log"]), ["3 first note"]);
    assert_eq!(report["arms"]["mine"]["failed_attempts"], 0);
    assert_ne!(number(&report["arms"]["mine"]["final_mean"]), number(&report["baseline"]["final_mean"]));
    // A claim finds its arm by role, whatever the name.
    assert_eq!(status(&report, "recursive_use"), "supported");
    lab.text("report study --html report.html");
    assert_has!(lab.read("report.html"), "my own idea");
    for form in ["", "--markdown"] {
        let text = lab.text(&format!("report study {form}"));
        assert_has!(text, "mine (my own idea) has the role other, and decides no claim.");
        assert_has!(text, "treatment is the recursive arm.");
    }
    assert_has!(lab.text("verify study --replay"), "every event is the same");
}
