//! The bundled systems. These check mechanisms on small budgets; what they achieve is in docs/results.md.

use crate::assert_has;
use crate::lab::{LINEAGE_QUERIES, Lab, TABLE, codes, list, number, status};

#[track_caller]
fn assert_sound(lab: &Lab, report: &serde_json::Value) {
    for (arm, summary) in report["arms"].as_object().unwrap() {
        assert_eq!(summary["failed_attempts"], 0, "{}", lab.text(&format!("log study {arm}/0")));
    }
    assert!(!codes(report).contains(&"unmetered_resources"), "{}", report["findings"]);
}

#[test]
fn the_pool_system_learns_from_history_and_revises_itself_in_its_own_way() {
    let lab = Lab::empty();
    lab.write("table.csv", TABLE);
    lab.json("init scenario --pool table.csv --group plate --candidate dose --outcome yield --queries 2");
    lab.set(LINEAGE_QUERIES, "3000");
    let report = lab.study(
        "--lineages 2 --attempts 25 --arms recursive,frozen,memory,fixed-search,reference,no-install,external-tuning",
    );
    assert_sound(&lab, &report);
    let margin = 2.0;
    for arm in ["recursive", "frozen", "memory", "reference"] {
        assert!(
            number(&report["arms"][arm]["final_mean"]) > number(&report["baseline"]["final_mean"]) + margin,
            "{arm}"
        );
    }
    let last = |chain| lab.events(chain, "revised").last().map(|revision| revision["improver_hash"].clone()).unwrap();
    assert_ne!(last("recursive/0"), last("recursive/1"));
    assert_eq!(status(&report, "recursive_use"), "supported");
}

#[test]
fn the_labs_system_runs_and_neighbours_cost_a_query_each() {
    let lab = Lab::empty();
    lab.json("init scenario --labs");
    for (key, value) in [("queries_per_case", "300"), (LINEAGE_QUERIES, "200000"), ("repeats", "2")] {
        lab.set(key, value);
    }
    let report =
        lab.json("run scenario --out study --arms recursive,frozen,memory,reference --lineages 1 --attempts 4");
    assert_sound(&lab, &report);
    lab.json("verify study --replay");
    // A random sequence has a merit factor near 1, and the starting program about 2.6 at this budget.
    let mean = |arm: &str| number(&report["arms"][arm]["development_mean"]);
    let start = number(&report["baseline"]["development_mean"]);
    assert!(start > 2.0 && mean("reference") > 2.0, "a search does little better than chance: {report}");
    let margin = 0.1;
    for arm in ["recursive", "frozen", "memory"] {
        assert!(mean(arm) > start + margin, "{arm} gained nothing from its records");
    }

    let receipt = &lab.events("frozen/0", "evaluated")[0];
    let length = |case: &serde_json::Value| case.as_str().unwrap()[1..].parse::<u64>().unwrap();
    assert_eq!(
        receipt["cost"]["queries"],
        list(&receipt["cases"]).iter().map(|case| 300 / length(case) * length(case)).sum::<u64>()
    );
}

#[test]
fn the_answers_system_runs_and_is_marked_by_the_platform() {
    let lab = Lab::empty();
    let item = |n: u32| {
        format!(
            "{{\"id\": \"q{n}\", \"question\": \"Which is less, {} or {n}?\", \"answer\": {n}, \"checker\": \"numeric\"}}\n",
            n + 7
        )
    };
    lab.write("items.jsonl", &(1..=8).map(item).collect::<String>());
    lab.json("init scenario --answers items.jsonl --language starlark");
    lab.set(LINEAGE_QUERIES, "200");
    let report = lab.study("--lineages 1 --attempts 2");
    assert_sound(&lab, &report);
    lab.json("verify study --replay");
    assert_eq!(report["baseline"]["final_mean"], 1.0);
}

#[test]
fn syntax_edits_keep_meaning_comments_and_indentation() {
    let lab = Lab::with_improver(
        r#"
TEXT = "def f(a, b):\n    # Kept.\n    if a:\n        b = 1\n    return (a + b) * g(b)\n"

def improve(ctx):
    nodes = ctx.syntax.walk(ctx.syntax.parse(TEXT))
    for old, new in [("g(b)", "a - 1"), ("a + b", "a"), ("a + b", "a if b else 2"), ("b = 1", "b = 2\na = 3"), ("a + b", "a +")]:
        edited = ctx.syntax.edit(TEXT, [node for node in nodes if node["text"] == old][-1], new)
        ctx.log(edited and edited.removeprefix("def f(a, b):\n    # Kept.\n    if a:\n"))
    ctx.log([ctx.syntax.print(node) for node in nodes if node["kind"] == "binary"])
    ctx.log([ctx.syntax.parse("def ("), ctx.syntax.functions(TEXT)])
"#,
    );
    lab.develop(1);
    let logged = lab.logged();
    assert_eq!(logged[0], "        b = 1\n    return (a + b) * (a - 1)\n");
    assert_eq!(logged[1], "        b = 1\n    return a * g(b)\n");
    assert_eq!(logged[2], "        b = 1\n    return (a if b else 2) * g(b)\n");
    assert_has!(logged[3], "        b = 2\n        a = 3\n    return");
    assert_eq!(logged[4..], ["null", r#"["((a + b) * g(b))","(a + b)"]"#, r#"[null,["f"]]"#]);
}
