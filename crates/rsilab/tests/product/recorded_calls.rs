//! Replay reads replies back, and checks everything about a call that can be recomputed.

use rsilab_record::{Body, Callee, ContentId};
use serde_json::{Value, json};

use crate::assert_has;
use crate::forgery::forge;
use crate::lab::{Lab, finish, repository};
use crate::server::{Server, says};

/// Exports the study afresh, and changes the record of the first such call in an attempt.
fn forge_call(lab: &Lab, callee: Callee, change: impl FnOnce(&mut Value)) {
    lab.json("export study --format bundle --out bundle --force");
    forge(lab, |events| {
        let mut calls = events.iter_mut().filter_map(|event| match &mut event.body {
            Body::Called(called) if called.callee == callee && called.attempt.is_some() => Some(called),
            _ => None,
        });
        let called = calls.next().unwrap();
        let file = |id: ContentId| format!("bundle/artifacts/{}", id.hex());
        let mut record: Value = serde_json::from_str(&lab.read(&file(called.record))).unwrap();
        std::fs::remove_file(lab.path(&file(called.record))).unwrap();
        change(&mut record);
        called.record = ContentId::of(record.to_string().as_bytes());
        lab.write(&file(called.record), &record.to_string());
    });
    lab.json("verify bundle");
}

#[test]
fn a_prompt_that_was_never_sent_is_caught() {
    let lab = Lab::with_improver("def improve(ctx):\n    ctx.model('Hello')");
    let server = Server::start(|_, _| says("yes"));
    lab.json(&format!("run scenario --out study --arms recursive --lineages 1 --attempts 1 {}", server.flags()));
    for (key, forged) in [("messages", json!([{"role": "user", "content": "Other"}])), ("model", json!("other"))] {
        forge_call(&lab, Callee::Model, |record| record["request"][key] = forged);
        assert_has!(lab.json_with(1, "verify bundle --replay")["findings"], "the recorded prompt is not");
    }
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn a_judges_forged_feedback_is_reported_and_forged_queries_are_caught() {
    let lab = Lab::empty();
    let ported = finish(lab.program(repository().join("examples/ported.sh")).args(["command", "scenario"]));
    assert_eq!(ported.code, Some(0), "{}", ported.stderr);
    lab.write("scenario/improver.py", "def improve(ctx):\n    ctx.evaluate(ctx.program, ctx.cases[:1], seed=5)\n");
    lab.develop(1);
    assert_eq!(lab.json("verify study --replay")["replay"]["differing_texts"]["count"], 0);

    forge_call(&lab, Callee::Judge, |results| results[0]["feedback"] = json!("A FORGED HINT"));
    assert_has!(lab.json("verify bundle --replay")["not_checked"], "A FORGED HINT");

    forge_call(&lab, Callee::Judge, |results| results[0]["steps"] = json!(0));
    assert_has!(lab.json_with(1, "verify bundle --replay")["findings"], "recorded queries or costs");
}
