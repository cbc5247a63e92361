//! The invariants of docs/architecture.md that take the whole product to show. The runner's tests have the others.

use crate::assert_has;
use crate::lab::{Lab, TABLE, list, strings};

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
