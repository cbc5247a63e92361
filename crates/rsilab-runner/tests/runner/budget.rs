//! What is charged, and when a lineage ends.

use crate::fixture::Scenario;

#[test]
fn everything_is_charged_and_a_lineage_runs_until_a_resource_is_spent() {
    let scenario = Scenario::new(
        r#"
BODIES = ["return 0", "ctx.query(0); return 0", "ctx.query(0); return 1", "[ctx.query(0) for _ in range(9)]"]

def cost(ctx, body):
    before = ctx.remaining()["queries"]
    ctx.evaluate({"program.star": "def solve(ctx):\n    " + body}, ctx.cases[:1])
    return before - ctx.remaining()["queries"]

def improve(ctx):
    if ctx.attempt == 1:
        ctx.log([cost(ctx, body) for body in BODIES])
        trial = ctx.trial({"improver.star": "def improve(ctx): ctx.evaluate(ctx.program)"}, {"attempts": 2})
        ctx.log(trial["spent"]["queries"])
    else:
        ctx.evaluate(ctx.program)
    return {"remember": [ctx.attempt]}
"#,
    );
    scenario.edit("\n    queries: auto", "\n    queries: 40");
    let study = scenario.develop(50);
    assert_eq!(study.logged(), ["[1,1,2,3]", "18"]);
    let queries: Vec<_> = study.attempts("recursive/0", "cost").iter().map(|cost| cost["queries"].clone()).collect();
    assert_eq!(queries, [25, 6, 6, 3]);
    assert_eq!(study.attempts("recursive/0", "decision")[3]["failed"]["kind"], "over_budget");
    let ending = &study.events("recursive/0", "ended")[0];
    assert_eq!((&ending["exhausted"], &ending["spent"]["queries"]), (&"queries".into(), &40.into()));
    // The runner's own scoring is paid for apart.
    assert!(study.events("recursive/0", "scored")[0]["audit_cost"]["queries"].as_u64().unwrap() > 0);
    study.assert_replays();
}
