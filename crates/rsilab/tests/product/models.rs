//! The model gateway, from Starlark.

use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::assert_has;
use crate::lab::{Lab, codes, finish, list, status};
use crate::server::{INPUT_TOKENS, OUTPUT_TOKENS, Response, Server, fails, says};

const ASKER: &str = "def improve(ctx):\n    return {'remember': [ctx.model('Attempt %d?' % ctx.attempt)['text']]}";
const CALL: u64 = INPUT_TOKENS + OUTPUT_TOKENS;

fn run(server: &Server, attempts: u32) -> String {
    format!("run scenario --out study --arms recursive --lineages 1 --attempts {attempts} {}", server.flags())
}

fn hanging_at(request: usize) -> Server {
    Server::start(move |number, _| {
        if number == request {
            std::thread::sleep(Duration::from_secs(3600));
        }
        says(format!("reply {number}"))
    })
}

#[test]
fn a_call_that_hangs_does_not_keep_the_command_alive() {
    for signal in ["INT", "TERM"] {
        let (lab, server) = (Lab::with_improver(ASKER), hanging_at(2));
        let mut child = lab.command(&run(&server, 3)).stderr(Stdio::null()).spawn().unwrap();
        server.wait_for(2);
        finish(lab.program("bash").args(["-c", &format!("kill -{signal} {}", child.id())]));
        assert_eq!(child.wait().unwrap().code(), Some(130));
        lab.json(&run(&server, 3));
        lab.json("export study --format bundle --out bundle");
        assert_has!(lab.read("bundle/side-log.jsonl"), "\"resumed\":true");
    }
}

#[test]
fn no_reply_is_paid_for_twice_after_a_crash() {
    let lab = Lab::with_improver("def improve(ctx):\n    ctx.log([ctx.model('Again?')['text'] for _ in range(2)])");
    let server = hanging_at(4);
    let mut child = lab.command(&run(&server, 3)).stderr(Stdio::null()).spawn().unwrap();
    server.wait_for(4);
    child.kill().unwrap();
    child.wait().unwrap();
    let report = lab.json(&run(&server, 3));
    assert_eq!(lab.logged(), [r#"["reply 1","reply 2"]"#, r#"["reply 3","reply 5"]"#, r#"["reply 6","reply 7"]"#]);
    assert_eq!(report["arms"]["recursive"]["spent"]["tokens"], 6 * CALL);

    assert_eq!(lab.json("verify study --replay")["replay"]["replies_read_back"], 6);
    assert_eq!(server.requests().len(), 7);
}

#[test]
fn tokens_are_counted_and_missing_counts_are_estimates() {
    let server = Server::start(|number, _| {
        let mut response = says("yes");
        response.body["usage"] = if number == 3 { json!(null) } else { response.body["usage"].take() };
        response
    });
    let lab = Lab::with_improver(ASKER);
    let used = &lab.json(&run(&server, 4))["models"]["scripted"];
    assert_eq!((&used["calls"], &used["estimated_calls"]), (&json!(4), &json!(1)));
    assert!(used["input_tokens"].as_u64().unwrap() > 3 * INPUT_TOKENS);
    assert_has!(lab.text("report study"), "1 calls are estimates");
    assert_eq!(
        server.requests()[0].body,
        json!({"model": "scripted", "messages": [{"role": "user", "content": "Attempt 1?"}]})
    );
}

#[test]
fn there_is_one_layer_of_retries_and_an_outage_pauses_the_study() {
    let is_down = Arc::new(AtomicBool::new(true));
    let down = is_down.clone();
    let server = Server::start(move |number, _| match number {
        _ if down.load(Ordering::Relaxed) => fails(500, "on fire"),
        5 => Response { headers: "Retry-After: 2\r\n", ..fails(429, "slow down") },
        _ => says("yes"),
    });
    let lab = Lab::with_improver(ASKER);
    assert_has!(lab.refusal(&run(&server, 1)), "on fire, after 4 requests. The study is paused");
    assert_eq!(
        (server.requests().len(), lab.json("report study")["arms"]["recursive"]["attempts"].as_u64()),
        (4, Some(0))
    );

    is_down.store(false, Ordering::Relaxed);
    let began = Instant::now();
    assert_eq!(lab.json(&run(&server, 1))["arms"]["recursive"]["failed_attempts"], 0);
    assert!(began.elapsed() >= Duration::from_secs(2), "Retry-After was not waited for");
    lab.json("export study --format bundle --out bundle");
    assert_has!(lab.read("bundle/side-log.jsonl"), r#"["HTTP 500","HTTP 500","HTTP 500","HTTP 500"]"#);
}

#[test]
fn a_wrong_setting_fails_at_once_in_the_servers_words_and_without_the_key() {
    for (code, words, requests) in
        [(401, "bad key sk-planted-123", 1), (404, "no such model", 1), (400, "unknown model", 2)]
    {
        let (lab, server) = (Lab::with_improver(ASKER), Server::start(move |_, _| fails(code, words)));
        let ran = finish(
            lab.command(&run(&server, 2))
                .args(["--key-variable", "OPENAI_API_KEY"])
                .env("OPENAI_API_KEY", "sk-planted-123"),
        );
        assert_eq!((ran.code, server.requests().len()), (Some(2), requests));
        assert_has!(server.requests()[0].head, "authorization: bearer sk-planted-123");
        assert_has!(ran.stderr, &words.replace("sk-planted-123", "[key]"));
        assert_eq!(lab.json("report study")["arms"]["recursive"]["attempts"], 0);
    }
}

#[test]
fn a_prompt_that_a_working_server_rejects_fails_its_attempt_only() {
    let (lab, server) = (
        Lab::with_improver(ASKER),
        Server::start(|number, _| if number == 2 { fails(400, "the prompt is too long") } else { says("yes") }),
    );
    assert_eq!(lab.json(&run(&server, 3))["arms"]["recursive"]["failed_attempts"], 1);
    lab.json("verify study --replay");
}

#[test]
fn tokens_and_money_are_capped_and_models_are_drawn_by_weight() {
    let (lab, server) = (Lab::with_improver(ASKER), Server::start(|_, _| says("yes")));
    let model = |name, weight| {
        format!(
            "{{name: {name}, weight: {weight}, url: '{}', input_price: 1000, output_price: 1000, parameters: {{top_p: 0.5}}}}",
            server.url
        )
    };
    lab.set("models", &format!("[{}, {}]\n  model_calls: {{most_cost: 1.5}}", model("often", 9), model("seldom", 1)));
    let ran = lab.run("run scenario --out study --arms recursive --lineages 1 --attempts 100");
    assert_has!(ran.stderr, "at most 1.50 in money");
    let report = lab.json("report study");
    assert_eq!((&report["arms"]["recursive"]["spent"]["tokens"], server.requests().len()), (&json!(41 * CALL), 41));
    assert!((1..12).contains(&report["models"]["seldom"]["calls"].as_u64().unwrap()));
    assert_eq!(
        (&server.requests()[0].body["top_p"], codes(&report).contains(&"record_mismatch")),
        (&json!(0.5), false)
    );
}

#[test]
fn a_program_can_call_a_model_and_the_runners_own_scoring_is_counted_apart() {
    let (lab, server) =
        (Lab::with_improver("def improve(ctx):\n    ctx.evaluate(ctx.program)"), Server::start(|_, _| says("3")));
    lab.write("scenario/program.star", "def solve(ctx):\n    return int(ctx.model('Which?')['text'])");
    lab.set("repeats", "1");
    lab.json(&run(&server, 2));
    let report = lab.json("assess study");
    assert_eq!(report["arms"]["recursive"]["spent"]["tokens"], 12 * CALL);
    assert_eq!(report["audit_spent"]["tokens"], (server.requests().len() as u64 - 12) * CALL);
    lab.json("verify study --replay");
}

#[test]
fn text_is_more_than_a_constant_when_it_is_sent_to_a_model_and_not_otherwise() {
    let improver = "def improve(ctx):\n    ctx.log(ctx.attempt)\n    text = ctx.improver['improver.star'].replace(ctx.history[0], 'other', 1) if ctx.attempt == 1 else None\n    answer = ctx.model('Be brief.')['text']\n    program = ctx.initial['program.star'].replace('6', str(ctx.attempt))\n    return {'program': {'program.star': program}, 'improver': text and {'improver.star': text}, 'remember': [answer, 'label']}";
    for (word, rung, claim) in
        [("brief", "only_prompt_changed", "inconclusive"), ("label", "only_constants_changed", "not_supported")]
    {
        let (lab, server) = (Lab::with_improver(improver), Server::start(|_, _| says("yes")));
        lab.write("scenario/word.json", &json!([word]).to_string());
        lab.set("history", "word.json");
        let report = lab.json(&run(&server, 3));
        assert_eq!((report["generations"][0]["rung"].as_str(), status(&report, "recursive_use")), (Some(rung), claim));
        assert_eq!((server.requests().len(), list(&report["generations"]).len()), (3, 1));
    }
}

#[test]
fn a_prompt_calls_for_a_review_only_when_its_words_change() {
    let server = Server::start(|_, _| says("1"));
    for (new, expected) in [("Give  a NUMBER! ", "not_supported"), ("Give an odd number.", "inconclusive")] {
        let lab = Lab::with_improver(&format!(
            "def improve(ctx):\n    index = ctx.model('Give a number.')['text']\n    own = ctx.improver['improver.star'].replace('Give a' + ' number.', {new:?}, 1)\n    return {{'program': {{'program.star': 'def solve(ctx): return %s + %d' % (index, ctx.attempt)}}, 'improver': {{'improver.star': own}}}}"
        ));
        assert_eq!(status(&lab.json(&run(&server, 3)), "recursive_use"), expected, "{new}");
    }
}

#[test]
fn an_evaluation_that_runs_out_of_tokens_gives_no_score_and_installs_nothing() {
    let lab = Lab::with_improver(
        "def improve(ctx):
    ctx.log(ctx.evaluate(ctx.program)['mean'])
    ctx.log(ctx.evaluate(ctx.program, seed = 1)['mean'])
    return {'program': {'program.star': 'def solve(ctx): return 0'}}",
    );
    lab.write("scenario/program.star", "def solve(ctx):\n    return int(ctx.model('Which?')['text'])");
    lab.set("controls_and_total_resources.budget.tokens", &(8 * CALL - 1).to_string());
    let server = Server::start(|_, _| says("3"));
    let report = lab.json(&run(&server, 5));
    assert_eq!((lab.logged().len(), &report["arms"]["recursive"]["spent"]["tokens"]), (1, &json!(8 * CALL)));
    assert_eq!(lab.events("recursive/0", "attempted")[0]["decision"]["failed"]["kind"], "over_budget");
    lab.json("verify study --replay");
}

#[test]
fn every_arm_draws_the_same_models_for_the_same_prompts() {
    // The arms' chains grow to different lengths.
    let lab = Lab::with_improver("def improve(ctx):\n    [ctx.evaluate(ctx.program) for _ in ctx.editable]");
    lab.write("scenario/program.star", "def solve(ctx):\n    return int(ctx.model('Which?')['model'])");
    let server = Server::start(|_, _| says("yes"));
    lab.set("models", &format!("[{{name: '2', url: '{0}'}}, {{name: '9', url: '{0}'}}]", server.url));
    lab.json("run scenario --out study --arms recursive,frozen --lineages 1 --attempts 1");
    let scores = |chain| lab.events(chain, "scored")[0]["scores"].clone();
    assert_eq!(scores("recursive/0"), scores("frozen/0"));
    assert_eq!(lab.json("report study")["models"].as_object().unwrap().len(), 2);
}
