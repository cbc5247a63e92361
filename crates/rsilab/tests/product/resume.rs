//! Stopping at any moment, and going on.

use std::process::{Child, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::assert_has;
use crate::lab::{Lab, finish, list, status};

const RUN: &str = "run scenario --out study --arms recursive,frozen --lineages 2 --attempts 60";
const ENDLESS: &str = "run scenario --out study --arms recursive --lineages 1 --attempts 1000000";

fn start(lab: &Lab, line: &str) -> Child {
    lab.command(line).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Runs `line` again and again, killing it after each delay. Returns how often it was killed before it finished.
#[track_caller]
pub fn kill_until_it_finishes(lab: &Lab, line: &str, delays: impl Iterator<Item = Duration>) -> usize {
    let mut kills = 0;
    for delay in delays {
        let mut child = start(lab, line);
        std::thread::sleep(delay);
        child.kill().unwrap();
        let output = child.wait_with_output().unwrap();
        if output.status.success() {
            break;
        }
        assert_eq!(output.status.code(), None, "{}", String::from_utf8_lossy(&output.stderr));
        kills += 1;
    }
    kills
}

fn wait_for_an_attempt(lab: &Lab) {
    for _ in 0..3000 {
        if lab.run("show study recursive/0/1").code == Some(0) {
            return;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    panic!("no attempt was stored");
}

fn uninterrupted() -> Value {
    let lab = Lab::new();
    lab.json(RUN);
    lab.json("assess study")
}

#[test]
fn killing_at_any_moment_changes_nothing() {
    let (lab, mut kills) = (Lab::new(), 0);
    for line in [RUN, "assess study"] {
        kills += kill_until_it_finishes(&lab, line, (1..).map(|round| Duration::from_millis(4 * round)));
    }
    assert!(kills > 2);
    assert_eq!(lab.json("report study"), uninterrupted());
    assert_has!(lab.json("verify study --replay")["passed"], "true");
}

#[test]
fn ctrl_c_says_how_to_go_on_and_a_second_runner_is_refused() {
    let lab = Lab::new();
    let child = start(&lab, ENDLESS);
    wait_for_an_attempt(&lab);
    let second = lab.refusal(ENDLESS);
    finish(lab.program("bash").args(["-c", &format!("kill -INT {}", child.id())]));
    let output = child.wait_with_output().unwrap();
    assert_has!(second, "another rsilab is writing");
    assert_eq!(output.status.code(), Some(130));
    assert_has!(String::from_utf8_lossy(&output.stderr), "run the same command again");

    assert!(lab.text("report study").starts_with("UNFINISHED"));
    let report = lab.json("report study");
    assert!(report["claims"].as_object().unwrap().keys().all(|claim| status(&report, claim) != "supported"));
    assert!(list(&report["findings"]).is_empty());
    assert_has!(lab.refusal("assess study"), "still developing");
    assert_has!(lab.json_with(1, "verify study")["findings"], "not sealed");
}

#[test]
fn a_changed_scenario_is_refused_with_the_difference() {
    let lab = Lab::new();
    let report = lab.develop(2);
    let again = "run scenario --out study --arms recursive --lineages 1 --attempts 2";
    lab.write("scenario/scenario.yaml", &(lab.read("scenario/scenario.yaml") + "# A comment changes nothing.\n"));
    assert_eq!(lab.json(again), report);

    lab.edit("scenario/program.star", "DOSE = 6", "DOSE = 7");
    let refusal = lab.refusal(&format!("{again} --seed 5"));
    for part in ["seed: was 1, is now 5", "-DOSE = 6", "+DOSE = 7", "new folder"] {
        assert_has!(refusal, part);
    }
    assert_eq!(lab.json("report study"), report);
}

#[test]
fn a_full_disk_loses_no_finished_attempt() {
    let lab = Lab::new();
    // A limit on file size fails a write just as a full disk does, and needs no privilege.
    let cramped = finish(lab.program("bash").args(["-c", &format!("trap '' XFSZ; ulimit -f 700; exec rsilab {RUN}")]));
    assert_eq!(cramped.code, Some(2), "{}", cramped.stderr);
    assert_has!(cramped.stderr, "the disk may be full");
    let kept = lab.json("log study recursive/0");
    assert!(list(&kept).len() > 2);

    lab.json(RUN);
    assert!(list(&lab.json("log study recursive/0")).starts_with(list(&kept)));
    assert_eq!(lab.json("assess study"), uninterrupted());
}
