//! What the commands print and write.

use serde_json::{Value, json};

use crate::assert_has;
use crate::lab::{Lab, TABLE, list, number, status};

#[test]
fn log_show_and_diff_lead_from_a_claim_to_its_code() {
    let lab = Lab::new();
    let report = lab.develop(3);
    let event = &report["claims"]["recursive_use"]["evidence"][0].as_str().unwrap()[7..17];
    assert_has!(
        lab.text("log study"),
        &format!("{event}  recursive/0/2       revised      I1 takes over, with changed logic")
    );
    assert_has!(lab.text(&format!("diff study {event}")), "+    return [dose, dose + 1 + ctx.attempt % 2, dose - 1]");
    assert_has!(lab.text("show study recursive/0/1"), "-DOSE = 6\n+DOSE = 7");
    assert_has!(lab.text("diff study recursive/0"), "-DOSE = 6\n+DOSE = 10");
    assert_has!(lab.text("diff study recursive/0/1 recursive/0/2"), "-DOSE = 7\n+DOSE = 8");
    assert_has!(lab.refusal("show study recursive/0/9"), "nothing called");

    let plan = lab.json(&format!("show study {}", report["study"].as_str().unwrap()));
    assert_has!(
        lab.refusal(&format!("show study {}", plan["final"]["dataset"].as_str().unwrap())),
        "only `rsilab assess` opens"
    );
}

#[test]
fn run_records_have_the_contracts_fields_and_pass_the_checker() {
    let lab = Lab::new();
    lab.study("--lineages 2 --attempts 4");
    lab.json("export study --format runs --out runs.jsonl");
    let runs: Vec<Value> = lab.read("runs.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!((runs.len(), &runs[0]["run_id"]), (12, &json!("recursive/0")));
    let [first, revising, later, _] = &list(&runs[0]["attempts"])[..] else { panic!() };
    assert_eq!(revising["parent_system_version"], first["system_version"]);
    assert_eq!(
        (&revising["parent_improver_ref"], &first["parent_improver_ref"]),
        (&first["improver_artifact_ref"], &json!("none"))
    );
    assert_eq!(
        (&later["acting_improver_ref"], &later["selection_rule_version"]),
        (&revising["improver_artifact_ref"], &revising["improver_hash"])
    );
    assert_eq!(revising["later_calls"], json!({"count": 2, "first": "recursive/0/3", "last": "recursive/0/4"}));
    assert_has!(lab.text("check runs.jsonl"), "certifies no execution or benefit");

    lab.edit("runs.jsonl", later["system_version"].as_str().unwrap(), "another version");
    assert_has!(lab.json_with(1, "check runs.jsonl")["findings"], "record_mismatch");
}

#[test]
fn training_traces_keep_failures_and_terms_and_nothing_of_the_assessment() {
    let lab = Lab::new();
    lab.edit(
        "scenario/improver.star",
        "    text = ctx",
        "    if ctx.attempt == 3:\n        fail('a bad day')\n    text = ctx",
    );
    lab.set("rights", "CC BY 4.0");
    let report = lab.study("--arms recursive --lineages 1 --attempts 3");
    assert_eq!(lab.json("export study --format training --out training.jsonl")["attempts"], 3);
    let text = lab.read("training.jsonl");
    assert!(
        text.lines()
            .all(|line| line.contains("\"rights\":\"CC BY 4.0\"") && line.contains("\"partition\":\"development\""))
    );
    assert_has!(text.lines().last().unwrap(), "a bad day");
    assert!(
        list(&report["groups"]["final"]).iter().all(|case| !text.contains(&case.to_string()))
            && !text.contains("\"scored\"")
    );
}

#[test]
fn names_and_messages_stay_text() {
    let lab = Lab::with_table(&TABLE.replace("\np0", "\n=cmd0"));
    lab.write(
        "scenario/improver.star",
        "def improve(ctx):\n    ctx.log('\\x1b[2J')\n    fail('\\x1b]0;title\\x07\\nYou may claim')",
    );
    lab.study("--arms recursive --lineages 1 --attempts 1");
    for command in ["log study", "show study recursive/0/1"] {
        let text = lab.text(command);
        assert!(text.contains("\\u{1b}") && !text.contains('\u{1b}') && !text.contains("\nYou may"), "{text}");
    }
    assert_eq!(lab.json("export study --format csv --out scores.csv")["rows"], 24);
    assert!(lab.read("scores.csv").contains(",'=cmd01,") && !lab.read("scores.csv").contains(",=cmd"));
}

#[test]
fn check_warns_of_an_underpowered_plan_and_opens_no_final_family() {
    let lab = Lab::with_improver(
        "def improve(ctx):\n    return {'program': {'program.star': ctx.initial['program.star'].replace('6', str(1 + int(14 * ctx.random())))}}",
    );
    let planning = &lab.json("check scenario")["planning"];
    assert_eq!(planning["underpowered"], true);
    assert!(number(&planning["recommended"]["lineages"]) > 8.0 && number(&planning["detectable_effect"]) > 2.0);
    assert_has!(lab.text("check scenario"), "Underpowered");
    assert!(list(&lab.json("exposure")).iter().all(|entry| entry["kind"] == "developed"));

    lab.set("smallest_meaningful_effect", "90");
    assert_eq!(lab.json("check scenario")["planning"]["underpowered"], false);
}

#[test]
fn one_family_can_be_developed_on_and_is_told_what_it_cannot_claim() {
    let lab = Lab::empty();
    lab.write("table.csv", TABLE);
    lab.json("init scenario --pool table.csv --group plate --one-family --candidate dose --outcome yield");
    let report = lab.study("--arms recursive,frozen --lineages 1 --attempts 1");
    assert_eq!((&report["standing"], status(&report, "transfer")), (&json!("development"), "not_tested"));
    assert_has!(report["claims"]["transfer"]["reasons"], "No family was held out");
}
