//! Waits for a model overlap, and no result depends on how many do.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use serde_json::{Value, json};

use crate::assert_has;
use crate::lab::{Lab, number};
use crate::sandbox::one_question;
use crate::server::{INPUT_TOKENS, OUTPUT_TOKENS, Server, fails, says};

const CALL: u64 = INPUT_TOKENS + OUTPUT_TOKENS;

/// It refuses a request while more than `capacity` wait. The number is the most that waited at once.
fn slow_server(milliseconds: u64, capacity: usize) -> (Server, Arc<AtomicUsize>) {
    let (waiting, peak) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let own_peak = peak.clone();
    let server = Server::start(move |_, asked| {
        let others = waiting.fetch_add(1, SeqCst);
        if others < capacity {
            own_peak.fetch_max(others + 1, SeqCst);
            std::thread::sleep(Duration::from_millis(milliseconds));
        }
        waiting.fetch_sub(1, SeqCst);
        if others < capacity { says((asked.prompt().len() % 2).to_string()) } else { fails(429, "Slow down.") }
    });
    (server, peak)
}

fn questions() -> Lab {
    let lab = Lab::empty();
    let word = |n: u8| rsilab_record::ContentId::of(&[n]).hex()[..20 + usize::from(n % 2)].to_owned();
    lab.write(
        "items.csv",
        &(0..24).fold("id,question,answer\n".to_owned(), |text, n| text + &format!("q{n},{},1\n", word(n))),
    );
    lab.json("init scenario --answers items.csv --language starlark");
    lab.write(
        "scenario/program.star",
        "def solve(ctx):\n    return ctx.model(ctx.case['features']['question'])['text']\n",
    );
    lab.write("scenario/improver.star", "def improve(ctx):\n    ctx.evaluate(ctx.program)\n");
    lab.set("repeats", "1");
    lab
}

fn run(lab: &Lab, server: &Server, flags: &str) -> Value {
    lab.json(&format!("run scenario --arms frozen --lineages 1 {} {flags}", server.flags()))
}

#[test]
fn cases_wait_side_by_side_and_a_budget_cuts_them_where_it_would_in_turn() {
    let lab = questions();
    let budget = format!("--tokens {}", 30 * CALL + 5);
    let [alone, together] = [1, 32].map(|concurrency| {
        let (server, peak) = slow_server(if concurrency > 1 { 200 } else { 0 }, usize::MAX);
        let report = run(&lab, &server, &format!("--out study{concurrency} {budget} --concurrency {concurrency}"));
        assert_eq!(report["models"]["scripted"]["calls"], server.requests().len());
        (report["arms"].clone(), peak.load(SeqCst))
    });
    assert_eq!((&alone.0, alone.1), (&together.0, 1));
    assert_eq!(alone.0["frozen"]["spent"]["tokens"], 31 * CALL);
    assert!(together.1 >= 4, "{}", together.1);
    lab.json("verify study32 --replay");
}

#[test]
fn cases_still_wait_side_by_side_after_some_that_asked_nothing() {
    let (lab, (server, peak)) = (questions(), slow_server(200, usize::MAX));
    lab.write("scenario/program.star", "def solve(ctx):\n    return '0'\n");
    let asking = "def solve(ctx):\n    return '0' if ctx.case['id'] == FIRST else ctx.model(ctx.case['id'])['text']\n";
    lab.write(
        "scenario/improver.star",
        &format!(
            "def improve(ctx):\n    ctx.evaluate(ctx.program)\n    \
             ctx.evaluate({{'program.star': {asking:?}.replace('FIRST', repr(ctx.cases[0]))}})\n"
        ),
    );
    run(&lab, &server, "--out study --attempts 1");
    assert!(peak.load(SeqCst) >= 4, "{peak:?}");
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn cases_that_wait_side_by_side_cannot_reach_each_other() {
    // Each leaves every trace that it can, waits while the others do, and then looks for theirs.
    let program = "import ctypes, os, signal, socket
def solve(ctx):
    libc = ctypes.CDLL(None)
    signal.signal(signal.SIGUSR1, lambda *_: signals.append(1))
    signals, listener, terminal = [], socket.create_server(('127.0.0.1', 9000)), os.openpty()
    for folder in ['/tmp', '/dev/shm']: os.mkdir(folder + '/mine')
    shared = libc.shmget(1, 1, 0o3600)
    os.killpg(0, signal.SIGUSR1)
    ctx.model(ctx.case['id'])
    assert shared >= 0 and libc.shmctl(shared, 0, None) == 0
    assert (signals, sorted(os.listdir('/dev/pts'))) == ([1], ['0', 'ptmx'])
    assert sorted(int(name) for name in os.listdir('/proc') if name.isdigit()) == [1, os.getpid()]
    status = dict(line.split(':') for line in open('/proc/1/status'))
    assert [int(status[name], 16) for name in ['CapEff', 'CapPrm', 'CapAmb', 'NoNewPrivs']] == [0, 0, 0, 1]
    assert os.getuid() != 0 and os.statvfs('/proc').f_flag & os.ST_RDONLY and os.statvfs('/').f_flag & os.ST_RDONLY
    assert libc.umount2(b'/tmp', 2) != 0
    assert libc.unshare(1 << 28) != 0
    return '1'
";
    let (lab, (server, peak)) = (questions(), slow_server(300, usize::MAX));
    lab.write("scenario/program.py", program);
    lab.set("scientific_program_ref", "[program.py]");
    let report = run(&lab, &server, "--out study --attempts 1");
    assert_eq!(crate::sandbox::start_outcome(&lab), 1.0, "{report}");
    assert!(peak.load(SeqCst) >= 4, "{peak:?}");
}

#[test]
fn a_server_that_pushes_back_gets_fewer_at_once() {
    let (server, peak) = slow_server(30, 2);
    let report = run(&questions(), &server, "--out study --attempts 2");
    let answered = number(&report["models"]["scripted"]["calls"]);
    assert_eq!((peak.load(SeqCst), &report["baseline"]["failed_runs"]), (2, &json!(0)));
    assert!((server.requests().len() as f64) < 2.0 * answered, "{} for {answered}", server.requests().len());
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn a_programs_threads_wait_together_and_are_not_charged_the_time() {
    let lab = one_question(
        "from concurrent.futures import ThreadPoolExecutor\n\ndef solve(ctx):\n    \
         return max(reply['text'] for reply in ThreadPoolExecutor(6).map(ctx.model, 'abcdef'))\n",
    );
    lab.set("seconds_per_case", "1");
    let (server, peak) = slow_server(1200, usize::MAX);
    let report = run(&lab, &server, "--out study --attempts 1");
    assert_eq!((peak.load(SeqCst), &report["baseline"]["failed_runs"]), (6, &json!(0)));
    let instant = run(&lab, &slow_server(0, usize::MAX).0, "--out other --attempts 1 --concurrency 1");
    assert_eq!(report["arms"], instant["arms"]);
}

#[test]
fn the_bill_is_forecast_and_the_whole_study_can_be_capped() {
    let (lab, server) = (questions(), Server::start(|_, _| says("1")));
    lab.set(
        "models",
        &json!([{ "name": "m", "url": server.url, "input_price": 1000, "output_price": 1000 }]).to_string(),
    );
    let line = "run scenario --out study --arms frozen --lineages 2 --attempts 40 --cost 4";
    assert_has!(lab.refusal(&format!("{line} --total-cost 1")), "past its total cost of 1");
    let paid = || server.requests().len() as f64 * CALL as f64 / 1000.0;
    assert!((0.4..=1.0).contains(&paid()), "{}", paid());
    assert_has!(lab.refusal(line), "past its total cost of 1");

    let said = lab.run(&format!("{line} --total-cost 99")).stderr.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_has!(said, "The budget of money pays for only about 9 of the 40 attempts");
    let report = lab.json("assess study");
    assert!((number(&report["models"]["m"]["money"]) - paid()).abs() < 1e-9);
    assert!((8.0..8.1).contains(&number(&report["arms"]["frozen"]["spent"]["money"])));
    let forecast: f64 = said.rsplit_once("costing ").unwrap().1.split(',').next().unwrap().parse().unwrap();
    assert!((1.0..1.5).contains(&(forecast / paid())), "{said}: {}", paid());
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn calls_that_are_in_no_result_are_still_on_the_bill() {
    // The third call pauses the study, and a resumed improver that reads a clock asks anew.
    let server = Server::start(|number, _| if number == 3 { fails(402, "No credit.") } else { says("1") });
    let lab = one_question("def solve(ctx):\n    return 'yes'\n");
    lab.write(
        "scenario/improver.py",
        "import time\ndef improve(ctx):\n    for _ in range(3):\n        ctx.model(str(time.time()))\n",
    );
    let line = format!("run scenario --out study --arms frozen --lineages 1 --attempts 1 {}", server.flags());
    assert_has!(lab.refusal(&line), "paused");
    let said = lab.text(&line).split_whitespace().collect::<Vec<_>>().join(" ");
    assert_has!(said, "are in no result: 2 calls");
}
