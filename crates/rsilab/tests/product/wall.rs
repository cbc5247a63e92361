//! The final-feedback wall: what development can see, and what the ledger remembers.

use serde_json::Value;

use crate::assert_has;
use crate::lab::{Lab, TABLE, finish, list, status, strings};

const SMALL: &str = "--arms recursive --lineages 5 --attempts 3";

fn assess(lab: &Lab, scenario: &str, study: &str, options: &str) -> Value {
    lab.json(&format!("run {scenario} --out {study} {SMALL} {options}"));
    lab.json(&format!("assess {study}"))
}

#[test]
fn planted_final_outcomes_reach_nothing_that_development_can_see() {
    let lab = Lab::new();
    let held_out = strings(&lab.json(&format!("run scenario --out first {SMALL}"))["groups"]["final"]);
    let plant = |line: &str| {
        format!(
            "{line}{}\n",
            if held_out.iter().any(|plate| line.starts_with(plate)) {
                "7719337"
            } else if line.starts_with("plate") {
                ""
            } else {
                "5528226"
            }
        )
    };
    lab.write("scenario/data.csv", &TABLE.lines().map(plant).collect::<String>());
    let spy = "def solve(ctx):\n    for name in dir(ctx):\n        ctx.log(str(getattr(ctx, name)))\n    ctx.log([ctx.query(i) for i in range(3)])\n    return 0\n";
    lab.write(
        "scenario/improver.star",
        &format!(
            r#"
def improve(ctx):
    target = {:?}
    if ctx.attempt == 1:
        seen = [str(getattr(ctx, name)) for name in dir(ctx)] + [ctx.case_info(case) for case in ctx.cases]
        return {{"remember": seen + [ctx.evaluate({{"program.star": {spy:?}}}, trace = True), ctx.trial(ctx.improver, 0)]}}
    case = target if ctx.attempt % 2 else "no such plate"
    [
        lambda: ctx.evaluate(ctx.program, [case]),
        lambda: ctx.case_info(case),
        lambda: ctx.trial(ctx.improver, 9, score_cases = [case]),
    ][ctx.attempt // 2 - 1]()
"#,
            held_out[0]
        ),
    );
    let developed = lab.run("run scenario --out study --arms recursive --lineages 1 --attempts 7");
    let failures: Vec<Value> = lab.events("recursive/0", "attempted")[1..]
        .iter()
        .map(|attempt| attempt["decision"]["failed"].clone())
        .collect();
    assert!(failures.chunks(2).all(|pair| pair[0].is_object() && pair[0] == pair[1]), "{failures:?}");

    lab.json("export study --format bundle --out early");
    let mut seen = vec![
        lab.stored_text("early"),
        developed.stdout,
        developed.stderr,
        lab.text("log study --all --json"),
        lab.read("home/exposure.jsonl"),
    ];
    lab.edit("scenario/data.csv", "7719337", "7719338");
    seen.push(lab.refusal("run scenario --out study --arms recursive --lineages 1 --attempts 7"));
    lab.json("assess study --exploratory");
    lab.json("export study --format training --out training.jsonl");
    seen.push(lab.read("training.jsonl"));

    assert!(seen.iter().all(|text| !text.contains("771933")));
    assert_has!(lab.read("training.jsonl"), "5528226");
    assert_has!(lab.text("log study --all --json"), "771933");
    assert_has!(lab.json("verify early --replay")["not_checked"], "final outcomes are withheld");
}

#[test]
fn only_the_first_assessment_and_its_replications_are_confirmatory() {
    let lab = Lab::new();
    assert_eq!(lab.json(&format!("run scenario --out first {SMALL}"))["standing"], "development");
    let first = lab.json("assess first");
    assert_eq!((&first["standing"], status(&first, "transfer")), (&Value::from("confirmatory"), "supported"));

    let reseeded = assess(&lab, "scenario", "reseeded", "--seed 2");
    assert_eq!((&reseeded["standing"], status(&reseeded, "transfer")), (&Value::from("exploratory"), "not_supported"));
    assert_has!(reseeded["standing_reasons"], "were already assessed (tester");
    assert_eq!(status(&reseeded, "scientific_progress"), "supported");

    assert_eq!(assess(&lab, "scenario", "replication", ""), first);
    assert_eq!(assess(&lab, "scenario", "replication-of-reseeded", "--seed 2")["standing"], "exploratory");
    assert_eq!(lab.json("assess first"), first);
    lab.json("verify replication");
    lab.json("export reseeded --format bundle --out bundle");
    let carried = lab.json("exposure list bundle");
    assert_eq!(
        list(&carried).iter().map(|entry| entry["kind"].as_str().unwrap()).collect::<Vec<_>>(),
        ["locked", "assessed", "assessed", "developed"]
    );
}

#[test]
fn new_names_and_a_new_order_do_not_make_material_fresh() {
    let lab = Lab::new();
    lab.json(&format!("run scenario --out first {SMALL}"));
    let (header, rows) = TABLE.split_once('\n').unwrap();
    lab.init("disguised", &rows.lines().rev().fold(format!("{header}\n"), |table, row| table + "new-" + row + "\n"));
    let report = assess(&lab, "disguised", "second", "");
    assert_eq!(report["standing"], "exploratory");
    assert_has!(report["standing_reasons"], "were developed on");
}

#[test]
fn a_question_that_was_dropped_does_not_expose_the_new_ones() {
    let lab = Lab::empty();
    let study = |name: &str, numbers: Vec<u32>, flag: &str| {
        let rows: String = numbers.iter().map(|n| format!("q{n},What follows {n}?,{}\n", n + 1)).collect();
        lab.write("items.csv", &format!("id,question,answer\n{rows}"));
        lab.json(&format!("init {name} --answers items.csv --language starlark"));
        lab.json(&format!("run {name} --out {name}-study --arms frozen --lineages 1 --attempts 1 {flag}"));
        lab.json(&format!("assess {name}-study"))
    };
    let assessed = strings(&study("first", (0..8).collect(), "")["families"]["final"]);
    let grown = study("second", (0..48).filter(|n| format!("q{n}") != assessed[0]).collect(), "--confirm");
    let is_new = |family: &&String| family[1..].parse::<u32>().unwrap() >= 8;
    let new = strings(&grown["families"]["final"]).iter().filter(is_new).count();
    assert_eq!(list(&grown["claims"]["transfer"]["contrasts"][0]["differences"][0]).len(), new);
}

#[test]
fn a_dilution_series_does_not_expose_itself() {
    let (lab, mut random) = (Lab::empty(), rsilab_record::Seed::new(1).stream());
    let row = |n: usize| format!("p{},r{},{}\n", n / 40, n % 40, 2f64.powi(random.below(14) as i32 - 3));
    lab.write("table.csv", &format!("plate,recipe,yield\n{}", (0..640).map(row).collect::<String>()));
    lab.json("init scenario --pool table.csv --group plate --candidate recipe --outcome yield --queries 1");
    assert_eq!(lab.study("--arms memory --lineages 1 --attempts 1")["standing"], "confirmatory");
}

#[test]
fn a_copy_of_the_data_among_the_starting_files_is_a_leak() {
    let lab = Lab::new();
    lab.write("scenario/prior.csv", &TABLE[..TABLE.len() - 14]);
    lab.set("improver_artifact_ref", "[improver.star, prior.csv]");
    let report = lab.study(SMALL);
    assert_has!(report["findings"], "prior.csv");
    assert_eq!(status(&report, "transfer"), "invalid");
}

#[test]
fn what_a_person_declares_counts_family_by_family() {
    let lab = Lab::new();
    let families = strings(&lab.json(&format!("run scenario --out study {SMALL}"))["families"]["final"]);
    let recorded = finish(
        lab.command(&format!("exposure record saw scenario --who ada --family {} --note", families[0]))
            .arg("plotted it"),
    );
    assert_has!(recorded.stdout, "plotted it");
    let report = lab.json("assess study");
    assert_has!(report["standing_reasons"], "1 of the 6 final families were looked at (ada");
    assert_eq!(list(&report["claims"]["transfer"]["contrasts"][0]["differences"][0]).len(), 5);
    assert_eq!(list(&lab.json("exposure")).len(), 6);

    let declared = Lab::new();
    declared.set("human_team_exposure_ledger", "[the paper's figures]");
    let report = declared.study(SMALL);
    assert_eq!((&report["standing"], status(&report, "transfer")), (&Value::from("exploratory"), "not_supported"));
}
