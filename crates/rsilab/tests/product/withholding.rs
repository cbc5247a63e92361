//! Withheld bundles, and the exports of restricted data.

use std::collections::BTreeSet;
use std::fs;

use rsilab_record::{Body, Root, Signed};
use rsilab_store::Layout;
use serde_json::Value;

use crate::assert_has;
use crate::forgery::forge;
use crate::lab::{Lab, list, status};

/// Every outcome holds these digits.
const DIGITS: &str = "7719337";
const SIZE: &str = "--arms recursive,frozen --lineages 2 --attempts 4";

/// Copies a score into everything that an improver can write.
const COPYING_IMPROVER: &str = r##"
def improve(ctx):
    score = str(ctx.evaluate(ctx.program, seed = 7719337)["results"][0]["score"])
    ctx.log(score)
    if ctx.attempt == 3:
        fail(score)
    ctx.evaluate({"program.star": "def solve(ctx):\n    fail('%s')\n" % score})
    answer = {"hypothesis": score}
    if "history" in ctx.editable:
        answer["remember"] = [score]
    if "program" in ctx.editable:
        answer["program"] = {"program.star": ctx.program["program.star"] + "\n# " + score}
    if "improver" in ctx.editable:
        answer["improver"] = {"improver.star": ctx.improver["improver.star"], score + ".star": "BEST = " + score}
    return answer
"##;

fn copying_lab() -> Lab {
    let mut table = "plate,dose,yield\n".to_owned();
    for plate in 1..=12 {
        table.extend(
            (1..=14).map(|dose| format!("p{plate},{dose},{}.{DIGITS}\n", (plate * dose * dose + plate * plate) % 89)),
        );
    }
    let lab = Lab::with_table(&table);
    lab.write("scenario/improver.star", COPYING_IMPROVER);
    for key in ["description", "origin"] {
        lab.set(key, &format!("The best is 88.{DIGITS}"));
    }
    lab.set("failure_score", &format!("0.{DIGITS}"));
    lab
}

fn withheld() -> Lab {
    let lab = copying_lab();
    lab.json(&format!("run scenario --out study {SIZE}"));
    lab.json(&format!("exposure record saw scenario --note best-is-88.{DIGITS}"));
    lab.json("assess study");
    lab.json(&format!("review study recursive/0 1 --verdict inert --reason copies-88.{DIGITS}"));
    lab.json("export study --format bundle --withhold --out bundle");
    lab
}

fn ids(text: &str) -> BTreeSet<&str> {
    text.split("sha256:").skip(1).filter_map(|rest| rest.get(..64)).collect()
}

/// Whole ids are taken out first, since any digits may turn up in one.
fn holds_outcome(text: &str) -> bool {
    let mut words = text.split(|letter: char| !letter.is_ascii_alphanumeric());
    words.any(|word| word.len() < 64 && word.contains(DIGITS))
}

#[test]
fn a_withheld_bundle_holds_no_outcome_and_no_hash_of_one() {
    let lab = withheld();
    lab.json("export study --format bundle --out whole");
    let whole = lab.stored_text("whole");
    let bundle = lab.stored_text("bundle");
    for place in ["hypothesis", "message", "log\":["] {
        let mut values = whole.split(place).skip(1).map(|rest| &rest[..rest.len().min(80)]);
        assert!(values.any(holds_outcome), "the study has no outcome in {place}");
    }
    assert!(!holds_outcome(&bundle));
    assert!(ids(&whole).is_disjoint(&ids(&bundle)));

    lab.json("export whole --format bundle --withhold --out again");
    lab.json("export bundle --format bundle --out copy");
    assert_eq!(lab.stored_text("again"), bundle);
    assert_eq!(lab.stored_text("copy"), bundle);
}

#[test]
fn a_withheld_bundle_verifies_and_gives_no_verdict_and_no_number() {
    let lab = withheld();
    let verified = lab.json("verify bundle --replay");
    assert!(verified["replay"].is_null());
    assert_has!(verified["not_checked"], "no score, verdict or search for leaks was recomputed");

    let report = lab.json("report bundle");
    let original = lab.json("report study");
    assert_eq!(report["scores_withheld"], true);
    for (name, claim) in report["claims"].as_object().unwrap() {
        assert_eq!(claim["status"], "inconclusive", "{name}");
        assert!(list(&claim["contrasts"]).is_empty());
    }
    assert!(report["arms"]["recursive"]["final_mean"].is_null());
    for count in ["spent", "failed_attempts", "failed_runs", "changes_installed"] {
        assert_eq!(report["arms"]["recursive"][count], original["arms"]["recursive"][count]);
    }
    assert!(lab.text("report bundle").starts_with("WITHHELD"));
    lab.json("report bundle --html page.html");
    assert_has!(lab.read("page.html"), "role=\"alert\">WITHHELD");

    for line in ["log bundle --all", "show bundle recursive/0", "show bundle recursive/0/1"] {
        let text = lab.text(line);
        assert_has!(text, "scores withheld");
        assert!(!text.contains("mean"), "{text}");
    }
    lab.json("export bundle --format csv --table attempts --out attempts.csv");
    for line in [
        "diff bundle recursive/0",
        "show bundle recursive/0/1 --trace",
        "review bundle recursive/0 1",
        "export bundle --format csv --out out",
        "export bundle --format parquet --table contrasts --out out",
        "export bundle --format runs --out out",
        "export bundle --format training --out out",
    ] {
        assert_has!(lab.refusal(line), "withholds");
    }
}

#[test]
fn a_changed_withheld_bundle_fails_verification() {
    let lab = withheld();
    lab.repack("bundle", Layout::Plain);
    let changes = [
        ("events.jsonl", "\"own_steps\":", "\"own_steps\":1"),
        ("events.jsonl", "\"scores\":[]", "\"scores\":[1]"),
        ("side-log.jsonl", "tester", "nobody"),
        ("root.json", "\"signature\":\"", "\"signature\":\"x"),
        ("root.json", "\"scores_withheld\":true", "\"scores_withheld\":false"),
    ];
    for (file, from, to) in changes {
        let file = format!("bundle/{file}");
        let before = lab.read(&file);
        lab.edit(&file, from, to);
        assert_eq!(lab.json_with(1, "verify bundle")["passed"], false, "{to}");
        lab.write(&file, &before);
    }
    forge(&lab, |events| {
        for event in events {
            if let Body::Scored(scoring) = &mut event.body {
                scoring.scores = vec![1.0; 6];
            }
        }
    });
    assert_has!(lab.json_with(1, "verify bundle")["findings"], "scores that the root calls withheld");
}

#[test]
fn verdicts_that_cannot_be_replayed_are_the_signers_word() {
    let lab = Lab::new();
    lab.study(SIZE);
    lab.json("export study --format bundle --uncompressed --out bundle");
    // Version 1 lets a signer leave out a history, which is enough to prevent a replay.
    let mut root = serde_json::from_str::<Signed<Root>>(&lab.read("bundle/root.json")).unwrap().body;
    let plan: Value = lab.json(&format!("show bundle {}", root.plan));
    let history: rsilab_record::ContentId = plan["start"]["history"].as_str().unwrap().parse().unwrap();
    fs::remove_file(lab.path("bundle/artifacts").join(history.hex())).unwrap();
    root.withheld.insert(history);
    root.artifacts -= 1;
    let signed = Signed::new(root, &rsilab_record::SecretKey::from_bytes(&[1; 32])).unwrap();
    lab.write("bundle/root.json", &serde_json::to_string(&signed).unwrap());

    assert_has!(lab.json("verify bundle")["not_checked"], "nothing can be replayed");
    let report = lab.json("report bundle");
    assert_eq!(status(&report, "actual_execution"), "supported");
    assert_has!(report["claims"]["actual_execution"]["reasons"][0], "signer's word");
    assert_has!(report["disclosures"], "signer's word");
}

#[test]
fn restricted_outcomes_stay_out_of_every_export_unless_asked_for() {
    let lab = copying_lab();
    lab.set("restricted", "true");
    lab.study(SIZE);
    lab.json("export study --format bundle --out bundle");
    assert!(!holds_outcome(&lab.stored_text("bundle")));
    lab.json("export study --format bundle --include-restricted --out whole");
    assert!(holds_outcome(&lab.stored_text("whole")));

    for format in ["csv", "parquet", "runs", "training"] {
        assert_has!(lab.refusal(&format!("export whole --format {format} --out out")), "--include-restricted");
        lab.json(&format!("export whole --format {format} --out out --include-restricted"));
    }
    for line in ["export study --format csv --table attempts --out out", "report study --html out"] {
        lab.json(line);
        assert!(!holds_outcome(&lab.read("out")), "{line}");
        assert!(!lab.read("out").contains("sha256:"), "{line}");
        lab.json(&format!("{line} --include-restricted"));
        assert!(holds_outcome(&lab.read("out")), "{line}");
    }
    lab.json("report study --html page.html");
    assert_has!(lab.read("page.html"), "verdict supported");
    assert!(!lab.read("page.html").contains("mean over"));
}
