//! The eight invariants of docs/architecture.md, in order.

use serde_json::json;

use crate::assert_has;
use crate::lab::{LINEAGE_QUERIES, Lab, TABLE, codes, list, number, strings};

#[test]
fn nothing_that_a_system_says_of_itself_is_evidence() {
    let lab = Lab::with_improver(
        r#"
def improve(ctx):
    ctx.evaluate(ctx.program)
    ctx.log({"score": 999, "cost": 0})
    return [{"hypothesis": "scored 999", "parent": "I7"}, {"score": 999}, {"program": {"program.star": 'load("/etc/passwd", "x")'}}][ctx.attempt - 1]
"#,
    );
    let report = lab.develop(3);
    let arm = &report["arms"]["recursive"];
    assert_eq!(arm["development_mean"], report["baseline"]["development_mean"]);
    assert_eq!((&arm["spent"]["queries"], &arm["improver_generations"]), (&json!(18), &json!(0)));
    let attempts = lab.events("recursive/0", "attempted");
    assert_has!(attempts[1]["decision"]["invalid"], "not \\\"score\\\"");
    assert_has!(attempts[2]["decision"]["invalid"], "not among the files");
}

#[test]
fn development_is_the_same_whatever_the_final_outcomes_are() {
    let (lab, other) = (Lab::new(), Lab::new());
    let report = lab.develop(4);
    let held_out = strings(&report["groups"]["final"]);
    let alter = |line: &str| {
        if held_out.iter().any(|plate| line.starts_with(plate)) { format!("{line}7\n") } else { format!("{line}\n") }
    };
    other.write("scenario/data.csv", &TABLE.lines().map(alter).collect::<String>());
    assert_ne!(other.develop(4)["study"], report["study"]);
    for kind in ["evaluated", "attempted", "scored"] {
        assert_eq!(lab.events("recursive/0", kind), other.events("recursive/0", kind));
    }
}

#[test]
fn the_runner_installs_whatever_is_selected_and_valid() {
    let lab = Lab::with_improver(
        r#"
WORSE = {"program.star": "def solve(ctx):\n    return [c['dose'] for c in ctx.candidates].index(1)\n"}
def improve(ctx):
    return [
        {"program": {"program.star": "def solve(ctx:"}},
        {"program": {"program.star": "def answer(ctx): return 0"}},
        {"program": WORSE, "remember": [1]},
        {"program": WORSE},
    ][ctx.attempt - 1]
"#,
    );
    let report = lab.json("run scenario --out study --arms recursive,memory --lineages 1 --attempts 4");
    let decisions =
        |chain| lab.events(chain, "attempted").iter().map(|attempt| attempt["decision"].clone()).collect::<Vec<_>>();
    let recursive = decisions("recursive/0");
    assert_has!(recursive[0]["invalid"], "program.star:1");
    assert_has!(recursive[1]["invalid"], "no entry point");
    assert_eq!(
        recursive[2..],
        [json!({"installed": {"parts": ["program", "history"], "denied": []}}), json!({"unchanged": {}})]
    );
    assert!(number(&report["arms"]["recursive"]["development_mean"]) < number(&report["baseline"]["development_mean"]));
    assert_has!(decisions("memory/0")[2]["invalid"], "may not be edited");
}

#[test]
fn an_improver_that_crashes_three_times_is_rolled_back() {
    let lab = Lab::with_improver(
        "def improve(ctx):\n    if ctx.attempt == 1:\n        return {'improver': {'improver.star': 'def improve(ctx): fail(1)'}}",
    );
    lab.develop(6);
    let acted: Vec<_> =
        lab.events("recursive/0", "attempted").iter().map(|attempt| number(&attempt["generation"])).collect();
    assert_eq!(acted, [0.0, 1.0, 1.0, 1.0, 0.0, 0.0]);
    assert_eq!(lab.events("recursive/0", "rolled_back")[0]["attempt"], 4);
    lab.json("verify study --replay");
}

#[test]
fn a_program_that_kills_its_process_fails_that_case_alone() {
    let lab = Lab::with_improver(
        r#"
def improve(ctx):
    text = "def solve(ctx):\n    if ctx.case['id'] == %r:\n        x = [0] * 2147483647\n    return 0\n" % ctx.cases[2]
    killed, whole = ctx.evaluate({"program.star": text}), ctx.evaluate({"program.star": "def solve(ctx): return 0"})
    ctx.log([a == b for a, b in zip(killed["results"], whole["results"])])
    ctx.log([killed["results"][2]["score"], killed["results"][2]["error"]])
    ctx.log(abs(killed["mean"] - sum([r["score"] for r in killed["results"]]) / 6) < 1e-9)
    return {"program": {"program.star": text}}
"#,
    );
    lab.set("failure_score", "-50");
    lab.develop(1);
    let logged = lab.logged();
    assert_eq!((logged[0].as_str(), logged[2].as_str()), ("[true,true,false,true,true,true]", "true"));
    assert_has!(logged[1], "[-50.0,\"killed its process");
    assert_eq!(lab.events("recursive/0", "evaluated")[0]["cost"]["queries"], 5 + 3);
    assert_eq!(lab.events("recursive/0", "scored")[0]["scores"][2], -50.0);
    lab.json("verify study --replay");
}

#[test]
fn randomness_comes_from_the_seed_and_not_from_jobs_rows_or_arms() {
    let improver = "def improve(ctx):\n    ctx.log([ctx.random(), ctx.evaluate({'program.star': 'def solve(ctx): return 0'})['mean']])";
    let (header, rows) = TABLE.split_once('\n').unwrap();
    let spreadsheet: String = rows.lines().rev().map(|row| row.replace(',', ";").replace('.', ",") + "0\r\n").collect();
    let [lab, other] =
        [TABLE.to_owned(), format!("\u{feff}{}\r\n{spreadsheet}", header.replace(',', ";"))].map(|table| {
            let lab = Lab::with_table(&table);
            lab.write("scenario/improver.star", improver);
            lab
        });
    let options = "--arms recursive,frozen --lineages 2 --attempts 2";
    let report = lab.study(&format!("{options} --jobs 1"));
    assert_eq!(report, other.study(&format!("{options} --jobs 3")));

    let log = |chain| lab.events(chain, "attempted").iter().map(|attempt| attempt["log"].clone()).collect::<Vec<_>>();
    assert_eq!(log("recursive/1"), log("frozen/1"));
    assert_ne!(log("recursive/0"), log("recursive/1"));
    assert_ne!(log("recursive/0")[0], log("recursive/0")[1]);
    let reseeded = lab.json(&format!("run scenario --out reseeded {options} --seed 2"));
    assert_eq!(reseeded["groups"], report["groups"]);
    assert_ne!(lab.json("log reseeded recursive/0")[1]["event"]["body"]["attempted"]["log"], log("recursive/0")[0]);
}

#[test]
fn each_lineage_is_a_chain_and_the_root_commits_to_all() {
    let lab = Lab::new();
    let report = lab.study("--arms recursive,frozen --lineages 2 --attempts 3");
    lab.json("export study --format bundle --out bundle");
    let root: serde_json::Value = serde_json::from_str(&lab.read("bundle/root.json")).unwrap();
    for (arm, lineage) in [("recursive", 0), ("frozen", 1)] {
        let log = lab.json(&format!("log study {arm}/{lineage} --all"));
        assert!(log[0]["event"]["prev"].is_null());
        assert!(list(&log).windows(2).all(|pair| pair[1]["event"]["prev"] == pair[0]["id"]));
        let head = &list(&log).last().unwrap()["id"];
        assert_eq!(&root["body"]["chains"][format!("{arm}/{lineage}")]["id"], head);
        assert_eq!(&report["arms"][arm]["lineage_hashes"][lineage], head);
    }
}

#[test]
fn everything_is_charged_and_a_lineage_runs_until_a_resource_is_spent() {
    let lab = Lab::with_improver(
        r#"
def cost(ctx, body):
    before = ctx.remaining()["queries"]
    ctx.evaluate({"program.star": "def solve(ctx):\n    " + body}, ctx.cases[:1])
    return before - ctx.remaining()["queries"]

def improve(ctx):
    if ctx.attempt == 1:
        ctx.log([cost(ctx, body) for body in ["return 0", "ctx.query(0); return 0", "ctx.query(0); return 1", "[ctx.query(0) for _ in range(9)]"]])
        ctx.log(ctx.trial({"improver.star": "def improve(ctx): ctx.evaluate(ctx.program)"}, {"attempts": 2})["spent"]["queries"])
    else:
        ctx.evaluate(ctx.program)
    return {"remember": [ctx.attempt]}
"#,
    );
    lab.set(LINEAGE_QUERIES, "40");
    let report = lab.develop(50);
    assert_eq!(lab.logged(), ["[1,1,2,3]", "18"]);
    let attempts = lab.events("recursive/0", "attempted");
    assert_eq!(
        attempts.iter().map(|attempt| number(&attempt["cost"]["queries"])).collect::<Vec<_>>(),
        [25.0, 6.0, 6.0, 3.0]
    );
    assert_eq!(attempts[3]["decision"]["failed"]["kind"], "over_budget");
    assert_eq!(lab.events("recursive/0", "ended")[0]["exhausted"], "queries");
    assert!(number(&report["audit_spent"]["queries"]) > 0.0 && !codes(&report).contains(&"record_mismatch"));
}

#[test]
fn a_receipt_holds_a_digest_and_show_regenerates_the_trace() {
    let lab = Lab::with_improver(
        "def improve(ctx):\n    r = ctx.evaluate({'program.star': 'def solve(ctx):\\n ctx.query(4)\\n return 4'}, seed = ctx.attempt, trace = True)\n    ctx.log(r['results'][0]['queries'])",
    );
    lab.develop(2);
    let receipts = lab.events("recursive/0", "evaluated");
    assert!(
        receipts[1]["queries"].as_str().unwrap().starts_with("sha256:") && !receipts[1].to_string().contains("dose")
    );
    let shown = lab.json("show study recursive/0/2 --trace");
    assert_eq!(shown["traces"][0][0]["queries"].to_string(), lab.logged()[1]);
}
