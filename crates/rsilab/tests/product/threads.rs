//! Code whose calls arrive in another order each time that it runs.

use std::process::Stdio;
use std::time::Duration;

use crate::lab::Lab;
use crate::sandbox::one_question;
use crate::server::{Server, says};

/// Makes its calls from threads, in an order that the system's entropy decides.
const SHUFFLED: &str = "
import random, time
from concurrent.futures import ThreadPoolExecutor

def shuffled(calls):
    def later(call):
        time.sleep(random.SystemRandom().random() / 20)
        return call()
    return list(ThreadPoolExecutor(len(calls)).map(later, calls))

def questions(ctx, count):
    return [lambda n=n: ctx.model(f'Question {n}')['text'] for n in range(count)]
";

fn threaded(program: &str, improver: &str) -> Lab {
    let lab = one_question(&format!("{SHUFFLED}\ndef solve(ctx):\n    {program}\n"));
    lab.write("scenario/improver.py", &format!("{SHUFFLED}\ndef improve(ctx):\n    {improver}\n"));
    lab
}

fn run(server: &Server) -> String {
    format!("run scenario --out study --arms recursive --lineages 1 --attempts 1 {}", server.flags())
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn model_calls_and_evaluations_replay_in_any_order() {
    let lab = threaded(
        "return ' '.join(shuffled(questions(ctx, 4)))",
        "evaluations = [lambda n=n: ctx.evaluate(ctx.program, seed=n, trace=True) for n in range(3)]
    return {'remember': shuffled(questions(ctx, 6) + evaluations)}",
    );
    let server = Server::start(|number, _| says(format!("reply {number}")));
    assert_eq!(lab.json(&run(&server))["arms"]["recursive"]["failed_attempts"], 0);
    let asked = server.requests().len();
    for _ in 0..2 {
        lab.json("verify study --replay");
    }
    assert_eq!(server.requests().len(), asked);
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn a_resumed_attempt_pays_only_for_the_replies_that_it_lacks() {
    const CALLS: usize = 12;
    let lab = threaded("return 'yes'", &format!("ctx.log(shuffled(questions(ctx, {CALLS})))"));
    let server = Server::start(|number, request| {
        if number == CALLS - 1 {
            std::thread::sleep(Duration::from_secs(3600));
        }
        says(request.prompt().replace("Question ", ""))
    });
    let mut child = lab.command(&format!("{} --concurrency 1", run(&server))).stderr(Stdio::null()).spawn().unwrap();
    server.wait_for(CALLS - 1);
    // The reply before it is stored by another thread.
    std::thread::sleep(Duration::from_secs(1));
    child.kill().unwrap();
    child.wait().unwrap();

    lab.json(&run(&server));
    assert_eq!(server.requests().len(), CALLS + 1);
    let in_order: Vec<String> = (0..CALLS).map(|number| number.to_string()).collect();
    assert_eq!(lab.logged(), [serde_json::to_string(&in_order).unwrap()]);
}
