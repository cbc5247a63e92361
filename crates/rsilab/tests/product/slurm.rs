//! Studies on Slurm. `.ci/slurm` starts the cluster that the ignored tests need.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::time::Duration;

use crate::assert_has;
use crate::lab::{IMPROVER, Lab, binary, finish, list};
use crate::own_loops::add_system;
use crate::recipes::{digits, recipes};

const SMALL: &str = "--arms recursive,frozen --lineages 3 --attempts 3";

fn slurm(lab: &Lab, line: &str) -> String {
    let words: Vec<&str> = line.split(' ').collect();
    let ran = finish(lab.program(words[0]).args(&words[1..]));
    assert_eq!(ran.code, Some(0), "{line}: {}", ran.stderr);
    ran.stdout.trim().to_owned()
}

#[track_caller]
fn wait_for<T>(mut found: impl FnMut() -> Option<T>) -> T {
    for _ in 0..3000 {
        if let Some(found) = found() {
            return found;
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    panic!("it never happened");
}

fn files_below(folder: PathBuf) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.flat_map(|path| if path.is_dir() { files_below(path) } else { vec![path] }).collect()
}

/// Each attempt takes a good part of a second, so that a task can be caught at work.
fn slow_lab() -> Lab {
    let improver = IMPROVER.replace("def improve(", "def attempt(");
    Lab::with_improver(&format!(
        "{improver}\ndef improve(ctx):\n    ctx.log(max(range(20000000 + ctx.attempt)))\n    return attempt(ctx)"
    ))
}

fn start(lab: &Lab, options: &str) -> Child {
    // Under `nohup`, it would inherit a deafness to logging out.
    lab.program("env")
        .arg("--default-signal")
        .arg(binary())
        .args(format!("run scenario --out study --executor slurm {options}").split(' '))
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

/// The name of the study's jobs, once a lineage has sent a segment, and that segment.
fn at_work(lab: &Lab) -> (String, PathBuf) {
    let is_segment = |path: &PathBuf| {
        path.extension().is_some_and(|end| end == "segment") && !path.to_string_lossy().contains("baseline")
    };
    let segment = wait_for(|| files_below(lab.path("home/slurm")).into_iter().filter(is_segment).min());
    (segment.ancestors().nth(3).unwrap().file_name().unwrap().to_string_lossy().into_owned(), segment)
}

fn running(lab: &Lab, name: &str) -> String {
    wait_for(|| slurm(lab, &format!("squeue -h -t R -o %i -n {name}")).lines().next().map(str::to_owned))
}

fn assert_equals_local(lab: &Lab, options: &str) {
    assert_eq!(lab.json("report study")["arms"], lab.json(&format!("run scenario --out local {options}"))["arms"]);
    lab.json("verify study");
}

#[test]
fn a_dry_run_prints_the_script_and_a_missing_slurm_is_named() {
    let lab = Lab::new();
    let script = lab.text(&format!("run scenario --out study {SMALL} --executor slurm --dry-run --partition p --account a --qos q --time 2:00:00 --mem 4G --max-tasks 7 --array-size 3"));
    ["--array=0-2%7", "--partition=p", "--account=a", "--qos=q", "--time=2:00:00", "--mem=4G"]
        .iter()
        .for_each(|line| assert_has!(script, &format!("#SBATCH {line}\n")));
    assert!(!lab.path("study").exists());
    assert_has!(lab.refusal("run scenario --out study --executor slurm --dry-run --account a;b"), "not a value");
    assert_has!(lab.refusal("run scenario --out study --partition p"), "--executor slurm");
    let ran = finish(lab.command("run scenario --out study --executor slurm").env("PATH", lab.path("nothing")));
    assert_has!(ran.stderr, "there is no `sbatch` on the path");
}

#[test]
#[ignore = "needs Slurm"]
fn a_comparison_of_a_system_with_its_own_loop_equals_the_local_one() {
    let (lab, server) = (recipes(10.0, &[]), digits());
    add_system(&lab, "mine", "for turn in range(99):\n    ctx.commit(program=recipe(ask(f'Turn {turn}')))");
    let line = format!("compare scenario mine start --lineages 2 --tokens 100 {}", server.flags());
    let local = lab.json(&format!("{line} --out local"));
    assert_eq!(lab.json(&format!("{line} --out study --executor slurm"))["arms"], local["arms"]);
    assert_eq!(local["arms"]["mine"]["attempts"], 6);
    lab.json("verify study --replay");
}

#[test]
#[ignore = "needs Slurm"]
fn a_study_with_more_lineages_than_an_array_holds_equals_the_local_one() {
    let (lab, local) = (Lab::new(), Lab::new());
    assert_has!(slurm(&lab, "scontrol show config").replace(' ', ""), "MaxArraySize=4\n");
    assert_has!(
        lab.refusal(&format!("run scenario --out study {SMALL} --executor slurm --partition none")),
        "invalid partition"
    );
    lab.json(&format!("run scenario --out study {SMALL} --executor slurm"));
    assert_eq!(lab.json("assess study --executor slurm"), local.study(SMALL));
    assert_eq!(
        lab.json("verify study --replay --executor slurm")["replay"],
        local.json("verify study --replay")["replay"]
    );
    assert_eq!(files_below(lab.path("home/slurm")), [] as [PathBuf; 0]);
}

#[test]
#[ignore = "needs Slurm"]
fn the_users_own_slurm_variables_neither_hide_jobs_nor_keep_them_alive() {
    let lab = slow_lab();
    let variables = [
        ("SBATCH_JOB_NAME", "mine"),
        ("SBATCH_ARRAY_INX", "2-3"),
        ("SBATCH_EXPORT", "NONE"),
        ("SBATCH_WAIT", "1"),
        ("SQUEUE_STATES", "failed"),
        ("SCANCEL_STATE", "pending"),
    ];
    let line = "run scenario --out study --executor slurm --arms recursive --lineages 1 --attempts 1000";
    let mut waiting = lab.command(line).envs(variables).stderr(Stdio::null()).spawn().unwrap();
    let (name, _) = at_work(&lab);
    assert_eq!(slurm(&lab, &format!("squeue -h -t R,PD -o %K -n {name}")), "0");
    slurm(&lab, &format!("kill -TERM {}", waiting.id()));
    assert_eq!(waiting.wait().unwrap().code(), Some(130));
    assert_eq!(slurm(&lab, &format!("squeue -h -t R,PD -n {name}")), "");
}

#[test]
#[ignore = "needs Slurm"]
fn tasks_may_be_cancelled_requeued_run_twice_or_damaged_and_the_user_may_leave() {
    let (lab, options) = (slow_lab(), "--arms recursive --lineages 1 --attempts 100");
    let mut waiting = start(&lab, options);
    let (name, segment) = at_work(&lab);
    slurm(&lab, &format!("kill -HUP {}", waiting.id()));
    waiting.wait().unwrap();

    let given: String =
        files_below(lab.path("home/slurm")).iter().filter_map(|path| fs::read_to_string(path).ok()).collect();
    let is_given = |side: &str| {
        given.contains(&format!(
            "\\\"id\\\":\\\"{}",
            list(&lab.json("report study")["groups"][side])[0].as_str().unwrap()
        ))
    };
    assert!(is_given("development") && !is_given("final"));

    let task = running(&lab, &name);
    slurm(&lab, &format!("scontrol requeue {task}"));
    wait_for(|| (slurm(&lab, &format!("squeue -h -o %t -n {name}")) == "PD").then_some(()));
    running(&lab, &name);
    let folder = lab.path(&format!("home/slurm/{name}"));
    assert_eq!(finish(lab.program("sbatch").arg("round/job.sh").current_dir(&folder)).code, Some(0));
    wait_for(|| (slurm(&lab, &format!("squeue -h -t R -n {name}")).lines().count() == 2).then_some(()));
    let sent = files_below(segment.with_file_name("")).len();
    wait_for(|| (files_below(segment.with_file_name("")).len() > sent + 1).then_some(()));
    slurm(&lab, &format!("scancel -n {name}"));
    files_below(segment.with_file_name(""))
        .iter()
        .filter(|path| **path != segment)
        .for_each(|path| fs::write(path, "cut off").unwrap());

    let ran = start(&lab, options).wait_with_output().unwrap();
    assert_has!(String::from_utf8_lossy(&ran.stderr), "damaged:");
    assert_equals_local(&lab, options);
}

#[test]
#[ignore = "needs Slurm"]
fn stopping_cancels_the_studys_own_jobs_and_a_time_limit_loses_nothing() {
    let (lab, options) = (slow_lab(), "--arms recursive --lineages 1 --attempts 60");
    let other = slurm(&lab, "sbatch --parsable --hold --output=/dev/null --wrap true");
    let mut waiting = start(&lab, options);
    let (name, segment) = at_work(&lab);
    slurm(&lab, &format!("kill -INT {}", waiting.id()));
    assert_eq!(waiting.wait().unwrap().code(), Some(130));
    assert_eq!(slurm(&lab, &format!("squeue -h -t R,PD -n {name}")), "");
    assert_eq!(slurm(&lab, &format!("squeue -h -o %t -j {other}")), "PD");
    slurm(&lab, &format!("scancel {other}"));

    // The shortest limit is a minute, so the task is held still until Slurm ends it.
    wait_for(|| slurm(&lab, &format!("squeue -h -n {name}")).is_empty().then_some(()));
    let earlier = files_below(segment.with_file_name(""));
    let mut waiting = start(&lab, &format!("{options} --time 1"));
    // Any sooner, the signal can stop Slurm's own launcher, and that drains the node.
    wait_for(|| files_below(segment.with_file_name("")).into_iter().find(|path| !earlier.contains(path)));
    let task = running(&lab, &name);
    slurm(&lab, &format!("scancel --batch --signal=STOP {task}"));
    assert!(waiting.wait().unwrap().success());
    assert_eq!(slurm(&lab, &format!("squeue -h -t all -o %T -j {task}")), "TIMEOUT");
    assert_equals_local(&lab, options);
}
