//! Damaged files give a report or a message, never a panic.

use rsilab_record::{Random, Seed};
use rsilab_scenario::*;
use rsilab_tasks::pool::PoolRequest;

use crate::fixture::*;

fn damaged(text: &str, random: &mut Random) -> String {
    const PIECES: [&str; 22] = [
        "", "", "\"", ",", ";", "\n", "\r", "\t", ":", "[", "]", "{", "}", "é", "-", "1e999", "1e99", "null",
        "unknown", "%", "\u{feff}", "0",
    ];
    let mut letters: Vec<char> = text.chars().collect();
    for _ in 0..1 + random.below(3) {
        let start = random.below(letters.len() + 1);
        let end = letters.len().min(start + [0, 1, 5, 400][random.below(4)]);
        letters.splice(start..end, PIECES[random.below(PIECES.len())].chars());
    }
    letters.into_iter().collect()
}

const ROUNDS: usize = 150;

#[test]
fn whatever_init_accepts_loads_and_passes() {
    let (mut random, mut accepted) = (Seed::new(1).stream(), 0);
    let start: String = table().lines().take(20).map(|line| format!("{line}\n")).collect();
    for round in 0..ROUNDS {
        let wide = PoolRequest { wide: true, ..Default::default() };
        let (text, request) = if round % 3 == 0 { (",a,b\nx,1,2.5\ny,3,\n", wide) } else { (&*start, request()) };
        let lab = Lab::new();
        match lab.init_pool("t.csv", damaged(text, &mut random), request) {
            Ok(_) => accepted += usize::from(assert_finds(&lab.dir(), &[], &[]).runnable),
            Err(error) => assert!(error.to_string().contains("t.csv") && !lab.dir().exists(), "{error}"),
        }
    }
    assert!(accepted > ROUNDS / 10, "{accepted}");
}

#[test]
fn check_and_load_agree_on_a_damaged_scenario() {
    let (mut random, lab) = (Seed::new(2).stream(), Lab::with_pool());
    let values: String =
        lab.yaml().lines().filter(|line| !line.trim().starts_with('#')).map(|line| format!("{line}\n")).collect();
    for _ in 0..ROUNDS {
        lab.write("study/scenario.yaml", damaged(&values, &mut random));
        let runnable = check(&lab.dir()).is_ok_and(|report| report.runnable);
        assert_eq!(lab.load().is_ok(), runnable, "{}", lab.yaml());
    }
}

#[test]
fn a_damaged_run_record_is_named() {
    let (mut random, lab) = (Seed::new(3).stream(), Lab::new());
    let line = format!("{}\n", crate::runs::exported("recursive", "ipixxbp"));
    for round in 0..ROUNDS {
        let (name, text) = if round % 2 == 0 { ("runs.jsonl", &*line) } else { ("runs.yaml", crate::runs::PROSE) };
        match check(&lab.write(name, damaged(text, &mut random))) {
            Ok(report) => assert!(report.findings.iter().all(|finding| finding.evidence[0].contains(name))),
            Err(error) => assert!(error.to_string().contains(name)),
        }
    }
}
