//! A model server's trouble pauses a study, and only a refusal of one prompt is that prompt's failure.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::assert_has;
use crate::lab::{Lab, number};
use crate::server::{Received, Response, Server, block, fails, says};

/// Four questions on each side, to which the answer is "yes".
fn questions(language: &str) -> Lab {
    let lab = Lab::empty();
    lab.write(
        "items.csv",
        &(0..8).fold("id,question,answer\n".to_owned(), |rows, n| rows + &format!("q{n},Item {n},yes\n")),
    );
    lab.json(&format!("init scenario --answers items.csv --language {language}"));
    if language == "starlark" {
        lab.write(
            "scenario/program.star",
            "def solve(ctx):\n    return ctx.model(ctx.case['features']['question'])['text']",
        );
        lab.write("scenario/improver.star", "def improve(ctx):\n    return None");
    }
    lab
}

fn run(server: &Server) -> String {
    format!("run scenario --out study --arms frozen --lineages 1 --attempts 1 --jobs 1 {}", server.flags())
}

fn body(status: u16, body: Value) -> Response {
    Response { body, ..fails(status, "") }
}

fn choice(finish: &str) -> Response {
    body(200, json!({ "choices": [{ "message": { "content": "ye" }, "finish_reason": finish }] }))
}

#[test]
fn trouble_during_an_assessment_pauses_it_and_changes_no_score() {
    let troubles: [fn() -> Response; 9] = [
        || fails(400, "This model's maximum context length is 4096 tokens, and you asked for 8192 in the completion."),
        || fails(400, "Your credit balance is too low."),
        || fails(400, "Words that nobody has listed."),
        || fails(402, "Insufficient balance."),
        || fails(403, "Key limit exceeded."),
        || body(200, json!({ "error": { "code": 502, "message": "The provider is down." } })),
        || choice("error"),
        || choice("insufficient_system_resource"),
        || body(200, json!({ "choices": [{ "message": { "content": "no" } }], "usage": { "prompt_tokens": -1 } })),
    ];
    for trouble in troubles {
        let is_troubled = Arc::new(AtomicBool::new(false));
        let seen = is_troubled.clone();
        let server = Server::start(move |_, _| if seen.load(Ordering::Relaxed) { trouble() } else { says("yes") });
        let lab = questions("starlark");
        lab.json(&run(&server));

        is_troubled.store(true, Ordering::Relaxed);
        assert_has!(lab.refusal("assess study"), "The study is paused");
        is_troubled.store(false, Ordering::Relaxed);
        let report = lab.json("assess study");
        assert_eq!(report["standing"], "confirmatory");
        assert_eq!([&report["baseline"]["final_mean"], &report["arms"]["frozen"]["final_mean"]], [1.0, 1.0]);
    }
}

#[test]
fn an_account_that_can_pay_only_for_short_prompts_pauses_the_study() {
    let script = |_, request: &Received| match request.prompt().starts_with("Item") {
        true => fails(400, "Your credit balance is too low."),
        false => says("{}"),
    };
    assert_has!(questions("starlark").refusal(&run(&Server::start(script))), "The study is paused");
}

#[test]
fn trouble_that_ends_at_once_fails_nothing() {
    let server = Server::start(|number, _| if number == 2 { fails(400, "Not now.") } else { says("yes") });
    assert_eq!(questions("starlark").json(&run(&server))["baseline"]["development_mean"], 1.0);
}

#[test]
fn a_refused_prompt_fails_its_case_alone_even_as_the_first_call() {
    let refusals: [(fn() -> Response, bool); 3] = [
        (|| body(400, json!({ "error": { "message": "No.", "code": "content_filter" } })), true),
        (|| fails(403, "This model requires moderation, and your input was flagged."), true),
        (|| fails(400, "Words that nobody has listed."), false),
    ];
    for (refusal, is_recognised) in refusals {
        let first = std::sync::OnceLock::new();
        let server = Server::start(move |_, request| {
            if first.get_or_init(|| request.prompt().to_owned()) == request.prompt() { refusal() } else { says("yes") }
        });
        let lab = questions("starlark");
        assert_eq!(lab.json(&run(&server))["baseline"]["development_mean"], 0.75);
        assert_has!(lab.events("baseline/0", "scored")[0]["failures"], "rejected the request: HTTP 40");
        let requests = server.requests();
        assert_eq!(requests[2].prompt() == requests[0].prompt(), !is_recognised);
        lab.json("verify study --replay");
    }
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn a_child_that_fails_only_where_its_parent_does_is_installed() {
    let lab = questions("python");
    let first = std::sync::OnceLock::new();
    let script = move |_, request: &Received| match request.prompt().get(..6).filter(|start| start.starts_with("Item"))
    {
        Some(item) if first.get_or_init(|| item.to_owned()) == item => fails(400, "This prompt was filtered."),
        Some(_) => says(if request.body.to_string().contains("Think.") { "yes" } else { "no" }),
        None => says(block("Answer the question.", "Think. Answer the question.")),
    };
    let report = lab.json(&run(&Server::start(script)));
    assert_eq!(number(&report["arms"]["frozen"]["development_mean"]), 0.75);
}
