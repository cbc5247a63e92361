//! Studies that their reader may not write, or that are not on a local disk. And who may use the viewer.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rsilab_store::{Database, Evidence};

use crate::accounts::{ADA, BOB, Running, wait_until};
use crate::assert_has;
use crate::lab::{Lab, finish};

const RUN: &str = "./rsilab run scenario --out study --arms recursive --lineages 1";
const READ: &str = "export RSILAB_HOME=$(mktemp -d -p .)
    ./rsilab report study; ./rsilab verify study --replay; ./rsilab log study; ./rsilab show study recursive/0/1 --trace
    ./rsilab diff study recursive/0; ./rsilab review study
    ./rsilab export study --format bundle --out $RSILAB_HOME/bundle >/dev/null";
const LISTING: &str = "stat -c '%n %u %s %y' study/*";

fn lab() -> Lab {
    let lab = Lab::open_to_all();
    lab.shell("mkdir -m 777 home");
    lab
}

/// Runs the script where `study` is a mount of its own.
fn mounted(lab: &Lab, mount: &str, script: &str) -> String {
    let ran =
        finish(lab.program("unshare").args(["--mount", "bash", "-ec", &format!("mount {mount} study; {script}")]));
    assert_eq!(ran.code, Some(0), "{script}\n{}{}", ran.stdout, ran.stderr);
    ran.stdout
}

fn start_endless_run(lab: &Lab) -> Running {
    let script = format!("umask 022; exec {RUN} --attempts 1000000");
    let running = Running(lab.shell_as(ADA, &script).stdout(Stdio::null()).spawn().unwrap());
    wait_until(|| finish(&mut lab.shell_as(BOB, "./rsilab show study recursive/0/3")).code == Some(0));
    running
}

#[test]
#[ignore = "needs root"]
fn a_finished_study_is_read_without_a_trace() {
    let lab = lab();
    lab.text_as(ADA, &format!("umask 022; {RUN} --attempts 3"));
    let expected = lab.text_as(ADA, READ);
    let files = lab.shell(LISTING);
    assert_eq!(lab.text_as(BOB, READ), expected);
    assert_eq!(mounted(&lab, "--bind -o ro study", READ), expected);

    lab.set_mode("study", 0o777);
    assert_eq!(lab.text_as(BOB, READ), expected);
    assert_has!(finish(&mut lab.shell_as(BOB, "./rsilab assess study")).stderr, "run it as its owner");
    assert_eq!(lab.shell(LISTING), files);
    lab.text_as(ADA, "./rsilab assess study");
}

#[test]
#[ignore = "needs root"]
fn a_running_or_killed_study_is_read_with_all_that_was_committed() {
    let lab = lab();
    let running = start_endless_run(&lab);
    assert!(lab.text_as(BOB, "./rsilab report study").starts_with("UNFINISHED"));
    drop(running);

    let log = "./rsilab log study";
    let expected = lab.shell("cp -r study copy; ./rsilab log copy");
    let files = lab.shell(LISTING);
    assert_has!(files, "study.db-wal");
    assert_eq!(lab.text_as(BOB, log), expected);
    assert_eq!(mounted(&lab, "--bind -o ro study", log), expected);
    assert_eq!(lab.shell(LISTING), files);

    lab.shell("rm study/study.db-shm");
    assert_eq!(lab.text_as(BOB, log), expected);
    lab.set_mode("study/study.db-wal", 0o600);
    assert_has!(finish(&mut lab.shell_as(BOB, log)).stderr, "check that you may read");
}

#[test]
#[ignore = "needs root"]
fn a_reader_follows_a_writer_that_comes_later() {
    let lab = lab();
    lab.text_as(ADA, &format!("{RUN} --attempts 3"));
    let reader = Database::open(&lab.path("study")).unwrap();
    let developed = reader.heads().unwrap();
    lab.text_as(ADA, "./rsilab assess study");
    assert!(reader.heads().unwrap().len() > developed.len());
    assert_eq!(reader.root().unwrap().unwrap().body.chains, reader.heads().unwrap());
}

/// `ramfs` stands in for a network file system, as one that rsilab does not know to be local.
#[test]
#[ignore = "needs root"]
fn off_the_local_disk_a_study_has_a_lock_file_and_a_journal_that_any_reader_rolls_back() {
    let lab = lab();
    lab.shell("mkdir study");
    lab.write(
        "crash.py",
        "import os, sqlite3\n\
         study = sqlite3.connect('study/study.db')\n\
         assert study.execute('PRAGMA journal_mode').fetchone() == ('delete',)\n\
         study.execute('PRAGMA cache_size = 1')\n\
         study.execute('UPDATE blocks SET frame = zeroblob(100000)')\n\
         os._exit(0)\n",
    );
    let as_bob = format!("setpriv --reuid={BOB} --regid={BOB} --clear-groups");
    let script = format!(
        "umask 022; {RUN} --attempts 3; flock study/study.lock ./rsilab assess study 2>&1 || true
         python3 crash.py; test -s study/study.db-journal
         {as_bob} ./rsilab verify study; test -s study/study.db-journal; ./rsilab assess study"
    );
    let said = mounted(&lab, "-t ramfs -o mode=755 none", &script);
    for part in ["another rsilab is writing", "Verified", "confirmatory"] {
        assert_has!(said, part);
    }
}

#[test]
#[ignore = "needs root"]
fn the_viewer_answers_only_the_user_who_started_it() {
    let lab = lab();
    lab.text_as(ADA, &format!("umask 022; {RUN} --attempts 1"));
    let mut viewer = Running(lab.shell_as(BOB, "exec ./rsilab view study").stderr(Stdio::piped()).spawn().unwrap());
    let mut said = BufReader::new(viewer.0.stderr.take().unwrap()).lines();
    let line = said.next().unwrap().unwrap();
    let port = line.split([':', '/']).find(|part| part.parse::<u16>().is_ok()).unwrap();
    let request = r"printf 'GET / HTTP/1.0\r\nHost: localhost\r\n\r\n' >&3; cat <&3";
    let get = |user| lab.text_as(user, &format!("exec 3<>/dev/tcp/127.0.0.1/{port}; {request}"));
    assert!(get(BOB).starts_with("HTTP/1.0 200"));
    for other in [ADA, 0] {
        let reply = get(other);
        assert!(reply.starts_with("HTTP/1.0 403"), "{reply}");
        assert_has!(reply, "only the user who started it");
    }
}
