//! The endpoint in the sandbox, as a plain HTTP client meets it.

use serde_json::{Value, json};

use crate::assert_has;
use crate::lab::{Lab, codes, list, number};
use crate::sandbox::one_question;
use crate::server::{INPUT_TOKENS, OUTPUT_TOKENS, Response, Server, fails, says};

const CALL: u64 = INPUT_TOKENS + OUTPUT_TOKENS;

pub const CLIENT: &str = r#"
import json, os, urllib.error, urllib.request

def post(url, body, **headers):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    try:
        return 200, urllib.request.urlopen(urllib.request.Request(url, data, headers)).read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()

def call(route, body, **headers):
    return post(os.environ["OPENAI_BASE_URL"] + route, body, **headers)

def chat(text, **fields):
    return {"model": "any", "messages": [{"role": "user", "content": text}], **fields}

def ask(text):
    return json.loads(call("/chat/completions", chat(text))[1])["choices"][0]["message"]["content"]
"#;

fn improving(body: &str) -> Lab {
    let lab = one_question("def solve(ctx):\n    return 'yes'\n");
    lab.write("scenario/improver.py", &format!("{CLIENT}\ndef improve(ctx):\n    {}\n", body.replace('\n', "\n    ")));
    lab
}

fn run(lab: &Lab, server: &Server, flags: &str) -> Value {
    lab.json(&format!("run scenario --out study --arms recursive --lineages 1 --attempts 1 {} {flags}", server.flags()))
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn what_may_not_be_asked_gets_an_error_in_the_clients_api_and_is_logged() {
    let lab = improving(
        r#"for route, body in [
    ("/chat/completions", b"{"),
    ("/chat/completions", b"[" * 100 + b"]" * 100),
    ("/chat/completions", b" " * (33 << 20)),
    ("/chat/completions", chat("Hi", tools=[{"type": "web_search"}])),
    ("/messages", chat("Hi", mcp_servers=[])),
    ("/responses", {"input": "Hi", "previous_response_id": "another_runs"}),
    ("/files", {}),
]:
    ctx.log("%d %s" % call(route, body))
ctx.log("%d %s" % call("/chat/completions", chat("Hi", mine=1, n=2)))
ctx.log(os.environ["OPENAI_API_KEY"] + " " + os.environ["RSILAB_MODEL"])"#,
    );
    let server = Server::start(|_, _| says("yes"));
    let report = run(&lab, &server, "--allow-field mine");
    let expected = [
        ["400", "not JSON"],
        ["400", "nested"],
        ["413", "32 MiB"],
        ["400", "web_search"],
        ["400", r#"--allow-field mcp_servers","type":"invalid_request_error"},"type":"error"}"#],
        ["400", "no response of this run"],
        ["404", "no route"],
        ["200", "yes"],
        ["unused", "scripted"],
    ];
    assert_eq!(lab.logged().len(), expected.len(), "{}", lab.text("log study --all"));
    for (line, [start, part]) in lab.logged().iter().zip(expected) {
        assert!(line.starts_with(start) && line.contains(part), "{line}");
    }
    let [sent] = &server.requests()[..] else { panic!("only one request is passed on") };
    assert_eq!((&sent.body["model"], &sent.body["mine"], &sent.body["n"]), (&json!("scripted"), &json!(1), &json!(2)));
    assert_eq!(
        (lab.events("recursive/0", "called").len(), &report["arms"]["recursive"]["spent"]["tokens"]),
        (8, &json!(CALL))
    );
    assert_eq!(lab.json("verify study --replay")["level"], "exact");
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn a_spent_budget_is_402_and_threads_do_not_overrun_it() {
    let lab = improving(
        "from concurrent.futures import ThreadPoolExecutor
statuses = list(ThreadPoolExecutor(40).map(lambda n: call('/chat/completions', chat(f'{n:0>120}'))[0], range(40)))
ctx.log(sorted(set(statuses)))
raise RuntimeError('as a client would')",
    );
    let server = Server::start(|_, _| says("yes"));
    let report = run(&lab, &server, &format!("--tokens {}", 10 * CALL));
    assert_eq!((lab.logged(), server.requests().len()), (vec!["[200,402]".to_owned()], 10));
    let arm = &report["arms"]["recursive"];
    assert_eq!((&arm["spent"]["tokens"], &arm["failed_attempts"]), (&json!(10 * CALL), &json!(0)));
    assert_eq!(codes(&report), ["unchanged_improver"]);
    lab.json("verify study --replay");
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn a_clients_retry_is_the_same_call_and_a_missing_api_fails_only_that_call() {
    let lab = improving(
        "first = call('/chat/completions', chat('Hi'))
ctx.log(first == call('/chat/completions', chat('Hi'), x_stainless_retry_count='1'))
ctx.log(first == call('/chat/completions', chat('Hi')))
ctx.log(call('/embeddings', {'input': 'Hi'})[0])",
    );
    let server = Server::start(|number, asked| match asked.head.contains("embeddings") {
        true => fails(404, "No such route."),
        false => says(number.to_string()),
    });
    assert_eq!(run(&lab, &server, "")["arms"]["recursive"]["spent"]["tokens"], 2 * CALL);
    assert_eq!(lab.logged(), ["true", "false", "400"]);
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn hidden_reasoning_goes_back_to_the_server_and_into_no_record() {
    let lab = improving(
        "first = json.loads(call('/messages', chat('Hi', max_tokens=9))[1])
again = chat('Hi', max_tokens=9)
again['messages'] += [{'role': 'assistant', 'content': first['content']}, {'role': 'user', 'content': 'More'}]
ctx.log(json.loads(call('/messages', again)[1])['content'][1]['text'])",
    );
    let server = Server::start(|_, _| {
        let content = json!([{ "type": "thinking", "thinking": "SECRET", "signature": "SECRET" }, { "type": "text", "text": "yes" }]);
        Response {
            status: 200,
            headers: "",
            body: json!({ "content": content, "usage": { "input_tokens": 3, "output_tokens": 4 } }),
        }
    });
    run(&lab, &server, "");
    assert_eq!(lab.logged(), ["yes"]);
    assert_eq!(server.requests()[1].body["messages"][1]["content"][0]["signature"], "SECRET");
    for called in lab.events("recursive/0", "called") {
        let record = lab.text(&format!("show study {}", called["record"].as_str().unwrap()));
        assert!(record.contains("thinking") && !record.contains("SECRET"), "{record}");
    }
    lab.json("verify study --replay");
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn a_model_as_judge_is_charged_apart_and_cannot_reach_ctx() {
    let lab = Lab::empty();
    lab.program(crate::lab::repository().join("examples/ported.sh")).args(["command", "scenario"]).output().unwrap();
    let judge = "status = post(os.environ['ANTHROPIC_BASE_URL'] + '/ctx/task', {})[0]\nprint(json.dumps({'score': float(ask('Grade')) + status}))";
    lab.write("scenario/judge/score.py", &format!("{CLIENT}\n{judge}"));
    lab.write("scenario/program.py", &format!("{CLIENT}\ndef solve(ctx):\n    return ask('Answer')\n"));
    lab.write("scenario/improver.py", "def improve(ctx):\n    ctx.log(ctx.evaluate(ctx.program)['mean'])\n");
    let server = Server::start(|_, _| says("3"));
    let report = run(&lab, &server, "");
    assert_eq!(lab.logged(), ["407.0"]);
    assert_eq!(report["arms"]["recursive"]["spent"]["tokens"], 2 * CALL);
    let calls = server.requests().len() as u64;
    assert_eq!(report["judge_models"]["scripted"]["calls"], calls / 2);
    assert_eq!(report["audit_spent"]["tokens"], (calls - 2) * CALL);
    lab.json("verify study --replay");
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn code_that_does_not_repeat_is_no_forgery() {
    let lab = improving("import time\nask(f'It is {time.time()}')");
    run(&lab, &Server::start(|_, _| says("yes")), "");
    assert_eq!(codes(&lab.json_with(1, "verify study --replay")), ["not_repeatable"]);
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn a_flood_of_requests_fails_its_case() {
    let flood = "def solve(ctx):\n    while True:\n        call('/chat/completions', b'{')\n";
    let lab = one_question(&format!("{CLIENT}\n{flood}"));
    lab.set("seconds_per_case", "600");
    let report = run(&lab, &Server::start(|_, _| says("yes")), "");
    assert_eq!(number(&report["baseline"]["failure_rate"]), 1.0);
    assert_has!(list(&lab.events("baseline/0", "scored")[0]["failures"])[0], "over 5000 requests");
}
