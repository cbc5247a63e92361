//! Input past a stated limit is refused in words, by a process that could neither hold it nor work through it.

use std::fs;

use crate::assert_has;
use crate::lab::{LINEAGE_QUERIES, Lab, Ran, binary, finish};
use crate::terminal_tasks::scripted;

const MEGABYTE: u64 = 1 << 20;
const MEMORY_MEGABYTES: u64 = 600;
const CPU_SECONDS: u64 = 20;
const POOL: &str = "init new --group g --candidate c --outcome y --pool";

/// The limits are soft, since a worker sets its own.
fn capped(lab: &Lab, line: &str) -> Ran {
    let script = format!("ulimit -S -d {} && ulimit -S -t {CPU_SECONDS} && exec \"$@\"", MEMORY_MEGABYTES << 10);
    finish(lab.program("sh").args(["-c", &script, "sh"]).arg(binary()).args(line.split_whitespace()).arg("--json"))
}

#[track_caller]
fn assert_refused(lab: &Lab, line: &str, parts: &[&str]) {
    let ran = capped(lab, line);
    assert!(matches!(ran.code, Some(1 | 2)), "{line} ended with {:?}\n{}{}", ran.code, ran.stdout, ran.stderr);
    parts.iter().for_each(|part| assert_has!(ran.stdout, part));
}

/// With zeros, which take no room on the disk.
fn lengthen(lab: &Lab, name: &str, bytes: u64) {
    fs::create_dir_all(lab.path(name).with_file_name("")).unwrap();
    fs::File::options().create(true).append(true).open(lab.path(name)).unwrap().set_len(bytes).unwrap();
}

#[test]
fn a_file_is_refused_by_its_size() {
    let lab = Lab::empty();
    lab.write("questions.csv", "question,answer\nWhy?,So\n");
    lab.write("task/initial_program.py", "x = 1\n");
    for (command, name, megabytes, cure) in [
        (POOL, "a.csv", 1024, "Use a smaller"),
        (POOL, "a.xlsx", 128, "as CSV"),
        (POOL, "a.yaml", 64, "JSON Lines"),
        ("check", "b.xlsx", 128, "as CSV"),
        ("check", "scenario.yaml", 64, "JSON Lines"),
        ("check", "a.jsonl", 64, "one record a line"),
        ("init new --answers questions.csv --final", "c.xlsx", 128, "as CSV"),
        ("init new --job-shop", "a.txt", 256, "Use a smaller"),
        ("import openevolve task new --evaluator", "task/evaluator.py", 64, "Use a smaller"),
        ("labs search --length 9 --checkpoint", "saved.json", 1, "name a new file"),
    ] {
        for bytes in [megabytes * MEGABYTE + 1, (megabytes + MEMORY_MEGABYTES) * MEGABYTE] {
            lengthen(&lab, name, bytes);
            assert_refused(&lab, &format!("{command} {name}"), &[name, &format!("larger than {megabytes} MB"), cure]);
        }
    }
}

#[test]
fn a_file_is_refused_for_what_it_holds() {
    let lab = Lab::empty();
    let nested = |levels| "[".repeat(levels) + &"]".repeat(levels);
    let aliases = (1..30).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9)));
    let machines = (0..1001).map(|machine| format!("{machine} 1 ")).collect::<String>();
    let shop = "init new --job-shop";
    for (command, name, text, cause) in [
        ("check", "a.json", nested(65), "a.json:1:65: values nest more than 64 deep here. Flatten"),
        ("check", "a.json", nested(1_000_000), "a.json:1:65: values nest more than 64 deep here. Flatten"),
        ("check", "a.yaml", nested(65), "a.yaml:1:65: values nest more than 64 deep here. Flatten"),
        ("check", "a.yaml", nested(1_000_000), "values nest more than 64 deep here. Flatten"),
        ("check", "a.yaml", format!("a0: &a0 [x]\n{}", aliases.collect::<String>()), "past 32 MB. Write"),
        (POOL, "a.csv", "g,c,y\na,b,1\na,c,1e101\n".into(), "the limit of 1e100 in size. Use a larger unit"),
        (shop, "a.txt", "1 1\n0 1000000001\n".into(), "the limit is 1000000000. Use a larger unit"),
        (shop, "a.txt", format!("1 1001\n{machines}"), "over 1000 machines"),
        (shop, "a.txt", format!("15000 1\n{}", "0 1\n".repeat(15_000)), "pass 200000000. Leave it out"),
        (
            shop,
            "a.txt",
            format!("999999 9\n{}", "0 1 0 1 0 1 0 1 0 1\n".repeat(999_999)),
            "pass 200000000. Leave it out",
        ),
    ] {
        lab.write(name, &text);
        assert_refused(&lab, &format!("{command} {name}"), &[name, cause]);
    }
}

#[test]
fn a_number_is_refused_with_its_range() {
    let lab = Lab::new();
    for (line, range) in [
        ("run scenario --out study --lineages 100001", "from 1 to 100000."),
        ("run scenario --out study --attempts 1000001", "from 1 to 1000000."),
        ("labs search --length 4097", "from 2 to 4096"),
        ("labs search --length 99999999999", "from 2 to 4096"),
        (&format!("labs energy {}", "+".repeat(4097)), "2 to 4096 signs"),
    ] {
        assert_refused(&lab, line, &[range]);
    }
}

#[test]
fn files_that_are_too_much_together_are_refused_before_all_are_read() {
    let lab = Lab::new();
    lab.write("task/evaluator.py", "def evaluate(path):\n    return {'combined_score': 1}\n");
    let names = Vec::from_iter((0..20).map(|number| format!("large/{number}")));
    names.iter().for_each(|name| lengthen(&lab, &format!("scenario/{name}"), 60 * MEGABYTE));
    assert_refused(&lab, "import openevolve task new --program scenario/large", &["large", "128 MiB. Keep only"]);
    lab.set("scientific_program_ref", &format!("[program.star, {}]", names.join(", ")));
    assert_refused(&lab, "check scenario", &["scenario.yaml:", "large/2", "128 MiB. List only"]);

    lab.write("scenario/many/0", "");
    (1..=10_000).for_each(|number| {
        fs::hard_link(lab.path("scenario/many/0"), lab.path(&format!("scenario/many/{number}"))).unwrap()
    });
    lab.set("scientific_program_ref", "[program.star, many]");
    assert_refused(&lab, "check scenario", &["many", "over 10000 files. Keep only"]);
}

#[test]
fn a_bundle_that_ends_in_endless_zeros_is_damaged() {
    let lab = Lab::new();
    lab.develop(1);
    lab.json("export study --format bundle --out bundle");
    for (name, cause) in [
        ("bundle/side-log.jsonl", "a line of over 256 MiB"),
        ("bundle/root.json", "over 268435456 bytes"),
        ("bundle/artifacts.pack", "an entry with nothing in it"),
    ] {
        let length = fs::metadata(lab.path(name)).unwrap().len();
        lengthen(&lab, name, 50_000 * MEGABYTE);
        assert_refused(&lab, "verify bundle", &[name, cause, "copy the bundle again"]);
        lengthen(&lab, name, length);
    }
}

/// Each line is one attempt of an improver, which must fail with these words.
#[track_caller]
fn assert_attempts_fail(lab: &Lab, asked: &[(&str, &str)]) {
    let branch = |((line, _), number)| format!("    if ctx.attempt == {number}:\n        {line}\n");
    let branches: String = asked.iter().copied().zip(1..).map(branch).collect();
    lab.write("scenario/improver.star", &format!("def improve(ctx):\n{branches}"));
    let ran =
        capped(lab, &format!("run scenario --out study --arms recursive --lineages 1 --attempts {}", asked.len()));
    assert_eq!(ran.code, Some(0), "{}{}", ran.stdout, ran.stderr);
    let attempts = lab.events("recursive/0", "attempted");
    assert_eq!(attempts.len(), asked.len());
    attempts.iter().zip(asked).for_each(|(attempt, (_, cause))| assert_has!(attempt["decision"], *cause));
}

#[test]
fn an_improver_that_asks_for_too_much_fails_its_attempt() {
    assert_attempts_fail(
        &Lab::new(),
        &[
            // In a trial too, the first attempt takes this line.
            ("fail(ctx.trial(ctx.improver, {'attempts': 1})['error'])", "trials may nest 3 deep"),
            ("ctx.trial(ctx.improver, {'attempts': 1001})", "1000 attempts each"),
            ("return {'program': {str(n): '' for n in range(10001)}}", "limit of 10000 files"),
            ("ctx.evaluate(ctx.program, ['x' * 1000000] * 1000000)", "passes 32 MiB"),
        ],
    );
}

#[test]
#[ignore = "takes long"]
fn an_improver_that_asks_too_often_fails_its_attempt() {
    let lab = Lab::new();
    lab.write("scenario/program.star", "def solve(ctx):\n    return 0\n");
    lab.set(LINEAGE_QUERIES, "1000000");
    assert_attempts_fail(
        &lab,
        &[("for _ in range(20001): ctx.evaluate(ctx.program, ctx.cases[:1])", "may make 20000 evaluations")],
    );
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn a_machine_takes_no_snapshot_past_its_limit() {
    let asked = ("for _ in range(101): ctx.snapshot()", "holds 100 snapshots");
    assert_attempts_fail(&scripted(&[], "", "    pass", "    pass"), &[asked]);
}

#[test]
fn a_reply_full_of_vast_numbers_is_judged_within_the_caps() {
    let lab = Lab::empty();
    lab.write("questions.csv", "question,answer\nHow many?,42\n");
    lab.json("init scenario --answers questions.csv --language starlark");
    let reply = "'1e4999, 1e-4999, ' * 300 + '1.234567890123456' + ' million' * 4000";
    lab.write("scenario/program.star", &format!("def solve(ctx):\n    return {reply}\n"));
    lab.write("scenario/improver.star", "def improve(ctx):\n    pass\n");
    lab.set("seconds_per_case", "5");
    lab.set("repeats", "1");
    let ran = capped(&lab, "run scenario --out study --arms memory --lineages 1 --attempts 1");
    assert_eq!(ran.code, Some(0), "{}{}", ran.stdout, ran.stderr);
    assert_eq!(ran.stdout.parse::<serde_json::Value>().unwrap()["baseline"]["failure_rate"], 0.0);
}
