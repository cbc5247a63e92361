//! Bundles that were changed: by someone without the key, and by someone with it.

use std::collections::BTreeMap;
use std::fs;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use rsilab_record::*;
use rsilab_store::{Layout, StoredEvent};
use serde_json::Value;

use crate::assert_has;
use crate::lab::{Lab, codes};

fn bundled() -> Lab {
    let lab = Lab::new();
    lab.edit(
        "scenario/improver.star",
        "    text = ctx",
        "    if ctx.attempt == 4:\n        fail('a bad day')\n    text = ctx",
    );
    lab.study("--arms recursive,frozen --lineages 2 --attempts 4");
    lab.json("export study --format bundle --out bundle");
    lab
}

/// Runs `check` with one file changed, added (`before` is `None`) or gone (`after` is), then puts it back.
fn with_file<T>(lab: &Lab, name: &str, after: Option<Vec<u8>>, check: impl FnOnce() -> T) -> T {
    let (path, before) = (lab.path(name), fs::read(lab.path(name)).ok());
    let put =
        |bytes: Option<Vec<u8>>| bytes.map_or_else(|| fs::remove_file(&path), |bytes| fs::write(&path, bytes)).unwrap();
    put(after);
    let result = check();
    put(before);
    result
}

#[test]
fn any_change_to_a_bundle_fails_verification() {
    let lab = bundled();
    // The store's own tests change each byte of the compressed files.
    lab.repack("bundle", Layout::Plain);
    let listed = fs::read_dir(lab.path("bundle/artifacts"))
        .unwrap()
        .map(|file| format!("bundle/artifacts/{}", file.unwrap().file_name().display()));
    let mut artifacts: Vec<String> = listed.collect();
    artifacts.sort();
    let config = Config { cases: 120, max_shrink_iters: 20, failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let outcome = runner.run(&(0..10, 0..4, any::<Index>(), any::<Index>(), 0..7u8), |(change, file, a, b, bit)| {
        let log = if file == 0 { "bundle/side-log.jsonl" } else { "bundle/events.jsonl" };
        let mut lines: Vec<String> = lab.read(log).split_inclusive('\n').map(str::to_owned).collect();
        let (first, second) = (a.index(lines.len()), b.index(lines.len()));
        let flipped = |name: &str| {
            let mut bytes = fs::read(lab.path(name)).unwrap();
            // The root's last byte is its line feed.
            let at = b.index(bytes.len() - 1);
            bytes[at] ^= 1u8 << bit;
            (name.to_owned(), Some(bytes))
        };
        let extra = format!("[{first}]").into_bytes();
        let (name, after) = match change {
            0 | 1 => flipped(log),
            2 => flipped(a.get::<String>(&artifacts)),
            3 => flipped("bundle/root.json"),
            4 => (a.get(&artifacts).clone(), None),
            5 => (format!("bundle/artifacts/{}", ContentId::of(&extra).hex()), Some(extra)),
            _ => {
                match change {
                    6 => drop(lines.remove(first)),
                    7 => lines.insert(first, lines[second].clone()),
                    8 => lines.swap(first, second),
                    _ => lines.truncate(first),
                }
                (log.to_owned(), Some(lines.concat().into_bytes()))
            }
        };
        prop_assume!(after != fs::read(lab.path(&name)).ok());
        let ran = with_file(&lab, &name, after, || lab.run("verify bundle"));
        // A root that no longer names this format or version is refused as unreadable.
        prop_assert!(
            ran.code == Some(1) || (change == 3 && ran.code == Some(2)),
            "{name}: {}{}",
            ran.stdout,
            ran.stderr
        );
        Ok(())
    });
    outcome.unwrap();
    lab.json("verify bundle --replay");
}

#[test]
fn foreign_newer_truncated_and_linked_bundles_are_refused_clearly() {
    let lab = bundled();
    assert_has!(lab.refusal("verify scenario"), "neither a study nor a bundle");
    let root = lab.read("bundle/root.json");
    let refusal =
        |root: String| with_file(&lab, "bundle/root.json", Some(root.into_bytes()), || lab.refusal("verify bundle"));
    let version = |number| format!("\"version\":{number}");
    assert_has!(refusal(root.replace(&version(FORMAT_VERSION), &version(FORMAT_VERSION + 1))), "newer rsilab");
    assert_has!(refusal("{\"name\": \"other\"}".to_owned()), "neither a study nor a bundle");

    for name in ["bundle/events.jsonl.zst", "bundle/artifacts.pack", "bundle/side-log.jsonl"] {
        let bytes = fs::read(lab.path(name)).unwrap();
        let cut = with_file(&lab, name, Some(bytes[..bytes.len() - 9].into()), || lab.json_with(1, "verify bundle"));
        assert_has!(cut["findings"], "cut off");
    }

    fs::rename(lab.path("bundle/events.jsonl.zst"), lab.path("outside")).unwrap();
    std::os::unix::fs::symlink("../outside", lab.path("bundle/events.jsonl.zst")).unwrap();
    assert_has!(lab.json_with(1, "verify bundle")["findings"], "not a plain file inside the bundle");
}

#[test]
fn a_changed_study_is_not_signed_again() {
    let lab = Lab::new();
    lab.develop(3);
    let mut bytes = fs::read(lab.path("study/study.db")).unwrap();
    let id: ContentId =
        lab.json("report study")["arms"]["recursive"]["lineage_hashes"][0].as_str().unwrap().parse().unwrap();
    // Free space in the file may hold an earlier copy of the row.
    while let Some(at) = bytes.windows(32).position(|window| window == id.0) {
        bytes[at] ^= 1;
    }
    fs::write(lab.path("study/study.db"), bytes).unwrap();
    assert_has!(lab.refusal("assess study"), "damaged");
    assert_has!(lab.refusal("export study --format bundle --out bundle"), "damaged");
    assert!(lab.text("report study").starts_with("DAMAGED"));
}

/// Changes the events, then links, freezes and signs the bundle again, as the key's holder could.
pub fn forge(lab: &Lab, change: impl FnOnce(&mut Vec<Event>)) {
    let plan = rsilab_store::open_evidence(&lab.path("bundle")).unwrap().plan().unwrap().1;
    lab.repack("bundle", Layout::Plain);
    let parse =
        |line: &str| serde_json::from_str(&serde_json::from_str::<Value>(line).unwrap()["event"].to_string()).unwrap();
    let mut events: Vec<Event> = lab.read("bundle/events.jsonl").lines().map(parse).collect();
    change(&mut events);
    let (mut side_log, mut heads, mut text) =
        (lab.read("bundle/side-log.jsonl"), BTreeMap::<Chain, Head>::new(), String::new());
    // Twice, since the freeze comes before the lineages that it commits to.
    for _ in 0..2 {
        let digest =
            plan.digest_of_lineages(std::mem::take(&mut heads).into_iter().map(|(chain, head)| (chain, head.id)));
        text.clear();
        for event in &mut events {
            if let Body::Frozen { lineages } = &mut event.body {
                side_log = side_log.replace(&lineages.to_string(), &digest.to_string());
                *lineages = digest;
            }
            let head = heads.get(&event.chain);
            (event.prev, event.seq) = (head.map(|head| head.id), head.map_or(0, |head| head.length));
            let StoredEvent { id, json } = StoredEvent::new(event).unwrap();
            heads.insert(event.chain, Head { id, length: event.seq + 1 });
            text += &format!("{{\"event\":{},\"id\":\"{id}\"}}\n", String::from_utf8(json).unwrap());
        }
    }
    let root: Signed<Root> = serde_json::from_str(&lab.read("bundle/root.json")).unwrap();
    let root = Root { chains: heads, side_log: ContentId::of(side_log.as_bytes()), ..root.body };
    let key = rsilab_store::Home { folder: lab.path("home"), user: "tester".to_owned() }.key().unwrap();
    lab.write("bundle/root.json", &serde_json::to_string(&Signed::new(root, &key).unwrap()).unwrap());
    lab.write("bundle/events.jsonl", &text);
    lab.write("bundle/side-log.jsonl", &side_log);
    lab.repack("bundle", Layout::Compressed);
}

/// The chain's `nth` event of a kind.
fn body<'a>(events: &'a mut [Event], chain: &str, kind: &str, nth: usize) -> &'a mut Body {
    let mut found = events.iter_mut().filter(|event| event.chain.to_string() == chain && event.body.kind() == kind);
    &mut found.nth(nth).unwrap().body
}

macro_rules! change {
    ($chain:expr, $kind:expr, $nth:expr, $pattern:pat => $change:expr) => {
        |events: &mut Vec<Event>| {
            let $pattern = body(events, $chain, $kind, $nth) else { unreachable!() };
            $change;
        }
    };
}

#[track_caller]
fn only_replay_catches(change: impl FnOnce(&mut Vec<Event>), place: &str) {
    let lab = bundled();
    forge(&lab, change);
    lab.json("verify bundle");
    let replayed = lab.json_with(1, "verify bundle --replay");
    assert_eq!(codes(&replayed), ["record_mismatch"]);
    assert_has!(replayed["findings"][0]["message"], place);
}

#[test]
fn replay_catches_a_forger_who_has_the_key() {
    only_replay_catches(
        change!("assess/recursive/1", "scored", 0, Body::Scored(scoring) => scoring.scores[3] += 0.5),
        "scored.scores[3]",
    );
    only_replay_catches(
        change!("frozen/0", "evaluated", 1, Body::Evaluated(receipt) => receipt.scores[0] -= 1.0),
        "event 2 of frozen/0",
    );
    only_replay_catches(
        change!("frozen/1", "attempted", 3, Body::Attempted(attempt) => attempt.decision = Decision::Unchanged {}),
        "attempted.decision",
    );
    only_replay_catches(
        change!("recursive/0", "probed", 0, Body::Probed(probe) => probe.outcome = ProbeOutcome::Equal {}),
        "probed.outcome",
    );
}

#[test]
fn replay_does_not_believe_an_invented_time_out() {
    let invent = |scoring: &mut Scoring| {
        scoring.scores[0] = 0.0;
        let failure = Failure::new(FailureKind::TimedOut, "ran out of CPU time");
        let cases = (1..=12).map(|plate| CaseFailure { case: format!("p{plate:02}"), failure: failure.clone() });
        scoring.failures = cases.flat_map(|failed| (0..4).map(move |repeat| (repeat, failed.clone()))).collect();
    };
    only_replay_catches(
        change!("assess/frozen/0", "scored", 0, Body::Scored(scoring) => invent(scoring)),
        "assess/frozen/0",
    );
}

#[test]
fn naming_another_version_does_not_excuse_a_difference() {
    let lab = bundled();
    let side_log = lab.read("bundle/side-log.jsonl").replace(env!("CARGO_PKG_VERSION"), "0.0.1");
    lab.write("bundle/side-log.jsonl", &side_log);
    forge(&lab, change!("frozen/0", "attempted", 0, Body::Attempted(attempt) => attempt.log = vec!["other".into()]));
    assert_eq!(codes(&lab.json_with(1, "verify bundle --replay")), ["record_mismatch"]);
}

#[test]
fn a_failure_may_be_worded_otherwise_but_must_be_of_the_same_kind() {
    let with_failure = |failure: Failure| change!("frozen/0", "attempted", 3, Body::Attempted(attempt) => attempt.decision = Decision::Failed(failure));
    let lab = bundled();
    forge(&lab, with_failure(Failure::error("as an earlier rsilab put it")));
    let verified = lab.json("verify bundle --replay");
    assert_eq!(verified["replay"]["differing_texts"]["count"], 1);
    assert_has!(verified["not_checked"], "as an earlier rsilab put it");

    only_replay_catches(with_failure(Failure::limit("a bad day")), "attempted.decision.failed.kind");
}

#[test]
fn hidden_leaks_are_a_forgery_unless_another_search_made_the_record() {
    let lab = Lab::new();
    let held_out = crate::lab::strings(&Lab::new().develop(1)["groups"]["final"]);
    let rows = crate::lab::TABLE.lines().filter(|row| row.starts_with(&held_out[0]));
    let outcomes: Vec<&str> = rows.map(|row| row.rsplit(',').next().unwrap()).collect();
    lab.write("scenario/program.star", &format!("{}KNOWN = [{}]\n", crate::lab::PROGRAM, outcomes.join(", ")));
    assert!(codes(&lab.study("--arms recursive --lineages 1 --attempts 1")).contains(&"group_leakage"));
    lab.json("export study --format bundle --out bundle");

    forge(&lab, change!("study", "locked", 0, Body::Locked { leaks, .. } => leaks.clear()));
    assert_has!(lab.json_with(1, "verify bundle --replay")["findings"], "the search now finds 1");

    let other_search = Some(ContentId::of(b"another search"));
    forge(&lab, change!("study", "locked", 0, Body::Locked { leak_check, .. } => *leak_check = other_search));
    assert_has!(lab.json("verify bundle --replay")["not_checked"], &format!("the final group \\\"{}", held_out[0]));
}
