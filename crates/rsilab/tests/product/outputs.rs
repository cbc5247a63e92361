//! What commands write: a failure is reported, nothing of the user's is replaced, and no draft is left.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::assert_has;
use crate::lab::{Lab, binary, finish};

const FILE_WRITERS: [&str; 5] = [
    "export INPUT --format csv --out",
    "export INPUT --format parquet --out",
    "export INPUT --format runs --out",
    "export INPUT --format training --out",
    "report INPUT --html",
];

fn developed() -> Lab {
    let lab = Lab::new();
    lab.develop(2);
    lab
}

/// Every path under the folder, with each file's bytes.
fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            found.extend(contents(&path));
        }
        found.insert(path.clone(), fs::read(path).unwrap_or_default());
    }
    found
}

#[test]
fn a_failure_to_print_is_an_error() {
    let lab = developed();
    let lines = [
        "report study",
        "report study --json",
        "log study",
        "verify study",
        "completions bash",
        "--help",
        "--version",
        "labs energy +++--+-",
        "methods key",
    ];
    for line in lines {
        let full = File::options().write(true).open("/dev/full").unwrap();
        let read_only = File::open("/dev/null").unwrap();
        for stdout in [full, read_only] {
            let ran = finish(lab.command(line).stdout(stdout));
            assert_eq!(ran.code, Some(2), "{line}");
            assert_has!(ran.stderr, "cannot write to standard output");
        }
    }
}

#[test]
fn a_reader_that_has_gone_is_no_fault() {
    let lab = Lab::empty();
    lab.write("ping", "{\"id\": 1, \"method\": \"ping\"}\n");
    for line in ["completions bash", "--help", "methods mcp"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran = finish(lab.command(line).stdin(File::open(lab.path("ping")).unwrap()).stdout(writer));
        assert_eq!((ran.code, ran.stderr.as_str()), (Some(0), ""), "{line}");
    }
}

#[test]
fn only_unchanged_output_is_replaced_without_force() {
    let lab = developed();
    let writers = FILE_WRITERS.map(|writer| writer.replace("INPUT", "study"));
    for writer in &writers {
        lab.write("out", "mine");
        assert_has!(lab.refusal(&format!("{writer} out")), "--force");
        assert_eq!(lab.read("out"), "mine");

        lab.json(&format!("{writer} out --force"));
        lab.json("export study --format csv --table attempts --out out");
        lab.json(&format!("{writer} out"));

        File::options().append(true).open(lab.path("out")).unwrap().write_all(b"my note").unwrap();
        assert_has!(lab.refusal(&format!("{writer} out")), "--force");
        assert!(fs::read(lab.path("out")).unwrap().ends_with(b"my note"));
    }
}

#[test]
fn a_bundle_replaces_only_an_earlier_state_of_itself_without_force() {
    let lab = developed();
    let export = "export study --format bundle --out bundle";
    lab.json(export);
    lab.json("assess study");
    lab.json(export);
    assert_eq!(lab.json("report bundle")["standing"], "confirmatory");
    assert_has!(lab.refusal(&format!("{export} --withhold")), "--force");

    lab.edit("bundle/side-log.jsonl", "tester", "nobody");
    assert_has!(lab.refusal(export), "--force");
    lab.json(&format!("{export} --force"));
    lab.json("verify bundle");

    lab.write("bundle/notes.txt", "mine");
    assert_has!(lab.refusal(&format!("{export} --force")), "already exists");
    assert_has!(lab.refusal("export study --format bundle --out scenario --force"), "already exists");
    assert_eq!(lab.read("bundle/notes.txt"), "mine");
}

#[test]
fn even_force_spares_the_input_the_ledger_and_the_keys() {
    let lab = developed();
    lab.json("export study --format bundle --out bundle");
    lab.json("methods key");
    symlink("bundle", lab.path("linked")).unwrap();
    symlink("bundle/root.json", lab.path("linked-root")).unwrap();
    symlink("home/exposure.jsonl", lab.path("linked-ledger")).unwrap();
    fs::hard_link(lab.path("bundle/events.jsonl.zst"), lab.path("same-events")).unwrap();
    let before = contents(&lab.path(""));
    let key = before.keys().find(|path| path.to_string_lossy().contains("/key-")).unwrap().to_str().unwrap();
    let paths = [
        "bundle",
        "bundle/events.jsonl.zst",
        "bundle/new",
        "bundle/new/file",
        "missing/../bundle/root.json",
        "linked/side-log.jsonl",
        "linked-root",
        "same-events",
        ".",
        "study/study.db",
        "home/exposure.jsonl",
        "home/agent.key",
        "linked-ledger",
        key,
    ];
    for writer in ["export bundle --format csv --out", "export linked --format bundle --out", "report bundle --html"] {
        for path in paths {
            lab.refusal(&format!("{writer} {path} --force"));
        }
    }
    assert!(contents(&lab.path("")) == before);

    lab.json("methods tasks --count 1 --node node");
    assert_has!(lab.refusal("methods export --node node --out node/data"), "which this command reads");
}

#[test]
fn a_failed_write_leaves_nothing() {
    let lab = developed();
    lab.json("export study --format bundle --out bundle");
    fs::create_dir(lab.path("out")).unwrap();
    let others = ["export INPUT --format bundle --out", "init --labs", "explore init"];
    for writer in FILE_WRITERS.iter().chain(&others) {
        let line = format!("{} out/new/name", writer.replace("INPUT", "bundle"));
        // With the signal ignored, a write past the limit fails as on a full disk.
        let script = format!("trap '' XFSZ; ulimit -f 0; exec \"$0\" {line}");
        let ran = finish(lab.program("sh").args(["-c", &script]).arg(binary()));
        assert_eq!(ran.code, Some(2), "{line}");
        assert_has!(ran.stderr, "File too large");
        assert!(contents(&lab.path("out")).is_empty(), "{line}");
    }
}

/// The key is read while the draft is open, so a pipe in its place holds the export at that point.
fn export_held_midway(lab: &Lab, key: &Path) -> (Child, File) {
    // Under `nohup` the export would inherit an ignored signal, and wait for ever.
    let mut command = lab.program("env");
    command.arg("--default-signal").arg(binary());
    command.args("export study --format bundle --withhold --out out/new/bundle".split(' '));
    let child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    (child, File::options().write(true).open(key).unwrap())
}

#[test]
fn a_killed_export_leaves_nothing() {
    let lab = developed();
    fs::create_dir(lab.path("out")).unwrap();
    let key = contents(&lab.path("home")).into_keys().find(|path| path.to_string_lossy().contains("/key-")).unwrap();
    fs::remove_file(&key).unwrap();
    assert_eq!(finish(lab.program("mkfifo").args(["-m", "600"]).arg(&key)).code, Some(0));
    for (signal, code) in [(Signal::KILL, None), (Signal::INT, Some(130)), (Signal::HUP, None)] {
        let (mut child, _pipe) = export_held_midway(&lab, &key);
        assert!(!contents(&lab.path("out")).is_empty());
        kill_process(Pid::from_child(&child), signal).unwrap();
        // This ends once the shell that clears up has ended too.
        child.stderr.take().unwrap().read_to_end(&mut Vec::new()).unwrap();
        assert_eq!(child.wait().unwrap().code(), code);
        assert!(contents(&lab.path("out")).is_empty(), "{signal:?}");
    }
}

#[test]
fn a_search_that_cannot_save_its_end_prints_it_and_fails() {
    let lab = Lab::empty();
    fs::create_dir(lab.path("saves")).unwrap();
    let mut command = lab.command("labs search --length 200 --target 1 --jobs 1 --checkpoint saves/search --json");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // The first line of progress says that the search is under way.
    child.stderr.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    fs::rename(lab.path("saves"), lab.path("moved")).unwrap();
    lab.write("saves", "");
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    let ended = child.wait_with_output().unwrap();
    let result: serde_json::Value = serde_json::from_slice(&ended.stdout).unwrap();
    assert_eq!(ended.status.code(), Some(2));
    assert_eq!(result["sequence"].as_str().unwrap().len(), 200);
    assert_has!(result["error"], "cannot save");
}
