//! Busy and strict clusters, played by `slurm_stand_in.sh`.

use std::process::{Command, Stdio};

use crate::accounts::{Running, wait_until};
use crate::assert_has;
use crate::lab::{Lab, finish, repository};
use crate::recipes::{REVISION, recipes};
use crate::server::{Server, says};

const RUN: &str = "run scenario --out study --arms recursive --lineages 5 --attempts 1 --executor slurm";
const TIMED_OUT: &str = "Socket timed out on send/recv operation";
/// The baseline, and then the lineages.
const ARRAYS: usize = 2;

fn on_stand_in(lab: &Lab, line: &str) -> Command {
    std::fs::create_dir_all(lab.path("slurm")).unwrap();
    let script = repository().join("crates/rsilab/tests/product/slurm_stand_in.sh");
    for program in ["sbatch", "squeue", "scancel", "scontrol"] {
        std::os::unix::fs::symlink(&script, lab.path("slurm").join(program)).unwrap();
    }
    let mut command = lab.command(line);
    command.env("STAND_IN", lab.path(""));
    command.env("PATH", format!("{}:{}", lab.path("slurm").display(), std::env::var("PATH").unwrap()));
    command
}

#[track_caller]
fn succeed(lab: &Lab, command: &mut Command) -> String {
    let ran = finish(command);
    assert_eq!(ran.code, Some(0), "{}", ran.stderr);
    lab.json("verify study");
    ran.stderr
}

fn calls(lab: &Lab, program: &str) -> Vec<String> {
    lab.read("calls").lines().filter(|call| call.starts_with(program)).map(str::to_owned).collect()
}

#[test]
fn a_queue_that_does_not_answer_is_asked_again() {
    let lab = Lab::new();
    lab.write("squeue.faults", &format!("{TIMED_OUT}\nthe site's wrapper is busy\n"));
    assert_has!(succeed(&lab, &mut on_stand_in(&lab, RUN)), "Trying again");
    assert_eq!(calls(&lab, "sbatch").len(), ARRAYS);
}

#[test]
fn an_array_that_got_no_answer_is_sent_again_only_if_it_was_lost() {
    for (fate, submissions) in [("taken", ARRAYS), ("lost", ARRAYS + 1)] {
        let lab = Lab::new();
        lab.write("sbatch.faults", &format!("{TIMED_OUT} ({fate})\n"));
        succeed(&lab, &mut on_stand_in(&lab, RUN));
        assert_eq!(calls(&lab, "sbatch").len(), submissions, "{fate}");
    }
}

#[test]
fn an_array_shrinks_to_the_limit_on_submitted_jobs_and_waits_for_room() {
    let lab = Lab::new();
    lab.write("sbatch.faults", "AssocMaxSubmitJobLimit\n");
    let warnings = succeed(&lab, on_stand_in(&lab, RUN).env("MAX_SUBMIT_JOBS", "2"));
    assert_has!(warnings, "Waiting for room");
    assert_has!(calls(&lab, "sbatch").last().unwrap(), "--array=0-1 ");
}

#[test]
fn jobs_are_looked_for_and_cancelled_on_the_cluster_that_they_were_sent_to() {
    let lab = Lab::new();
    lab.write("calls", "");
    lab.write("queued", "");
    lab.write("scancel.faults", &format!("{TIMED_OUT}\n"));
    let mut command = on_stand_in(&lab, RUN);
    let mut waiting = Running(command.env("SBATCH_CLUSTERS", "far").stderr(Stdio::null()).spawn().unwrap());
    wait_until(|| !calls(&lab, "squeue").is_empty());
    lab.shell(&format!("kill -TERM {}", waiting.0.id()));
    assert_eq!(waiting.0.wait().unwrap().code(), Some(130));
    assert_eq!(calls(&lab, "scancel"), ["scancel --clusters=far 7"; 2]);
    assert_eq!(calls(&lab, "sbatch"), [""; 0]);

    succeed(&lab, &mut command);
    assert!(lab.read("calls").lines().all(|call| call.contains(" --clusters=far ")));
}

#[test]
fn the_models_key_reaches_the_task_through_the_environment_alone() {
    let lab = Lab::with_improver("def improve(ctx):\n    ctx.model('?')");
    let server = Server::start(|_, _| says("!"));
    lab.set("models", &format!("[{{name: m, url: '{}', key_variable: RSILAB_TEST_KEY}}]", server.url));
    succeed(
        &lab,
        on_stand_in(&lab, RUN)
            .args(["--key-variable", "RSILAB_TEST_KEY"])
            .env("SBATCH_EXPORT", "NONE")
            .env("RSILAB_TEST_KEY", "dummy-123"),
    );
    assert_has!(server.requests()[0].head, "bearer dummy-123");
    assert_eq!(finish(lab.program("grep").args(["-r", "dummy-123", "."])).code, Some(1));
}

#[test]
fn the_work_folder_is_as_writable_as_the_home() {
    let lab = Lab::new();
    lab.shell("mkdir -m 1777 home");
    succeed(&lab, &mut on_stand_in(&lab, RUN));
    assert_eq!(lab.mode("home/slurm"), 0o1777);
}

#[test]
fn the_runs_that_explain_a_gain_are_the_same_on_a_cluster() {
    let revision = format!(r#"{REVISION}.replace("TRIES = 1", "TRIES = 1\n# a note", 1)"#);
    let [lab, local] = [(); 2].map(|()| recipes(10.0, &[(REVISION, &revision)]));
    let options = "--arms recursive,frozen --lineages 5 --attempts 2";
    lab.json(&format!("run scenario --out study {options}"));
    succeed(&lab, &mut on_stand_in(&lab, "assess study --executor slurm"));
    assert_eq!(lab.events("retuned/4", "ended").len() + lab.events("ability/4/0/retuned", "ended").len(), 2);
    assert_eq!(lab.json("report study"), local.study(options));
    for flags in ["whole", "withheld --withhold"] {
        lab.json(&format!("export study --format bundle --out {flags}"));
    }
    lab.json("verify whole --replay");
    lab.json("verify withheld");
}
