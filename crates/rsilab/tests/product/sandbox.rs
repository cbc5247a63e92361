//! What a sandboxed run is charged, what it may hold, and what it finds around it.

use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;

use crate::lab::{Lab, finish, list};
use crate::server::{Server, says};

const TINY: &str = "--arms frozen --lineages 1 --attempts 1 --jobs 1";

/// One question, on which the program's `solve` must return "yes".
pub fn one_question(program: &str) -> Lab {
    let lab = Lab::empty();
    lab.write("items.csv", "id,question,answer\nq,Well?,yes\n");
    lab.json("init scenario --answers items.csv --language python");
    lab.write("scenario/program.py", program);
    lab.write("scenario/improver.py", "def improve(ctx):\n    return None\n");
    lab
}

/// The message of the start's first failure, or else its score.
pub fn outcome(lab: &Lab, options: &str) -> Value {
    lab.json(&format!("run scenario --out study {TINY} {options}"));
    start_outcome(lab)
}

pub fn start_outcome(lab: &Lab) -> Value {
    let scored = lab.events("baseline/0", "scored").remove(0);
    list(&scored["failures"])
        .first()
        .map_or(scored["scores"][0].clone(), |first| first[1]["failure"]["message"].clone())
}

fn limited(key: &str, value: &str, body: &str) -> Value {
    let indented: String = body.lines().map(|line| format!("    {line}\n")).collect();
    let lab = one_question(&format!("import mmap, os, signal, time\ndef solve(ctx):\n{indented}    return 'yes'\n"));
    lab.set(key, value);
    outcome(&lab, "")
}

fn descendants(pid: u32) -> Vec<u32> {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists = threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok());
    let children: Vec<u32> =
        lists.flat_map(|list| list.split_whitespace().map(|pid| pid.parse().unwrap()).collect::<Vec<_>>()).collect();
    [pid].into_iter().chain(children.into_iter().flat_map(descendants)).collect()
}

/// Runs the command, and suspends all its processes once one of them has the name `working`.
pub fn suspend_once(lab: &Lab, line: &str, seconds: u64) {
    let mut child = lab.command(line).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let is_working = |pid: &u32| std::fs::read(format!("/proc/{pid}/comm")).is_ok_and(|name| name == b"working\n");
    while !descendants(child.id()).iter().any(is_working) {
        assert!(child.try_wait().unwrap().is_none(), "it was never seen at work");
        std::thread::sleep(Duration::from_millis(5));
    }
    let processes: Vec<String> = descendants(child.id()).iter().map(u32::to_string).collect();
    finish(lab.program("kill").arg("-STOP").args(&processes));
    std::thread::sleep(Duration::from_secs(seconds));
    finish(lab.program("kill").arg("-CONT").args(&processes));
    assert!(child.wait().unwrap().success());
}

pub const NAMED_WORKING: &str = "__import__('ctypes').CDLL(None).prctl(15, b'working', 0, 0, 0)";

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn a_suspension_is_not_charged() {
    // The call comes first, so that the case cannot simply start again.
    let lab = one_question(&format!(
        "import time\ndef solve(ctx):\n    reply = ctx.model('?')['text']\n    {NAMED_WORKING}\n    \
         while time.process_time() < 0.6: pass\n    return reply\n"
    ));
    lab.set("seconds_per_case", "2");
    let server = Server::start(|_, _| says("yes"));
    suspend_once(&lab, &format!("run scenario --out study {TINY} {}", server.flags()), 3);
    assert_eq!(start_outcome(&lab), 1.0);
    lab.json("verify study --replay");
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn waiting_for_a_core_is_not_charged() {
    let lab = one_question(
        "import time\ndef solve(ctx):\n    while time.process_time() < 0.15: ctx.log(0)\n    return 'yes'\n",
    );
    lab.set("seconds_per_case", "0.5");
    // Each rival has a session of its own, as the sandbox has, since the kernel may share a core out by session.
    let rival =
        || lab.program("setsid").args(["taskset", "-c", "0", "sh", "-c", "while :; do :; done"]).spawn().unwrap();
    let rivals: Vec<_> = (0..8).map(|_| rival()).collect();
    let line = format!("-c 0 rsilab run scenario --out study {TINY}");
    let ran = finish(lab.program("taskset").args(line.split(' ')));
    for mut rival in rivals {
        rival.kill().unwrap();
        rival.wait().unwrap();
    }
    assert_eq!((ran.code, start_outcome(&lab)), (Some(0), 1.0.into()));
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn working_sleeping_and_hanging_all_run_out_of_time() {
    for body in [
        "while True: pass",
        "time.sleep(600)",
        "os.kill(os.getpid(), signal.SIGSTOP)",
        "while True: time.sleep(0.01); ctx.log(0)",
        "while True:\n    if os.fork() == 0: sum(range(1_000_000)); os._exit(0)\n    os.wait()",
    ] {
        assert_eq!(limited("seconds_per_case", "0.4", body), "ran out of time", "{body}");
    }
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn the_limit_on_memory_holds_for_the_sum_and_counts_shared_pages_once() {
    let children = |work: &str| {
        format!(
            "reader, writer = os.pipe()\nfor _ in range(4):\n    if os.fork() == 0:\n        {work}\n        \
             os.write(writer, b'.'); signal.pause()\nfor _ in range(4): os.read(reader, 1)"
        )
    };
    for body in [
        children("held = b'x' * (40 << 20)"),
        children("held = mmap.mmap(-1, 40 << 20); held[::4096] = b'x' * (10 << 10)"),
        "len(b'x' * (110 << 20))".to_owned(),
    ] {
        assert_eq!(limited("memory_megabytes", "100", &body), "passed the limit of 100 MB of memory", "{body}");
    }
    assert_eq!(limited("memory_megabytes", "100", &format!("held = b'x' * (50 << 20)\n{}", children("pass"))), 1.0);
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn a_run_has_a_name_a_localhost_and_threads_for_many_cores() {
    let program = "import getpass, os, pathlib, pwd, socket, threading
def solve(ctx):
    assert getpass.getuser() == pwd.getpwuid(os.getuid()).pw_name and pathlib.Path.home().is_dir()
    listener = socket.create_server(('localhost', 0))
    socket.create_connection(('localhost', listener.getsockname()[1]))
    socket.gethostbyname(socket.gethostname())
    barrier = threading.Barrier(601)
    for _ in range(600): threading.Thread(target=barrier.wait).start()
    barrier.wait()
    return 'yes'
";
    assert_eq!(outcome(&one_question(program), ""), 1.0);
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn threads_and_processes_each_get_their_own_replies() {
    let lab = one_question(
        "import multiprocessing, signal, time
from concurrent.futures import ThreadPoolExecutor
def ask(prompt):
    CTX.log(prompt)
    return CTX.model(prompt)['text']
def interrupt(*_): raise TimeoutError
def solve(ctx):
    global CTX
    CTX, prompts = ctx, [f'prompt {n}' for n in range(24)]
    assert list(ThreadPoolExecutor(8).map(ask, prompts)) == prompts
    waiting = ThreadPoolExecutor().submit(ask, 'slow')
    time.sleep(0.1)
    assert multiprocessing.get_context('fork').Pool(4).map(ask, prompts) == prompts and waiting.result() == 'slow'
    signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    try: ask('slow')
    except TimeoutError: return ask('yes')
",
    );
    let server = Server::start(|_, request| {
        std::thread::sleep(Duration::from_millis(if request.prompt() == "slow" { 600 } else { 0 }));
        says(request.prompt())
    });
    assert_eq!(outcome(&lab, &server.flags()), 1.0);
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn a_value_that_could_not_be_stored_fails_its_run_and_not_the_study() {
    let server = Server::start(|_, _| says("yes"));
    let deep = "__import__('json').loads('[' * 123 + ']' * 123)";
    for (call, message) in [
        ("ctx.model('Hello', seed=10**400)".to_owned(), "a number is too large to store"),
        (format!("ctx.model({deep})"), "a value is nested more than 64 levels deep"),
        (format!("ctx.log({deep})"), "a value is nested more than 64 levels deep"),
    ] {
        let lab = one_question(&format!("def solve(ctx):\n    {call}\n    return 'yes'\n"));
        assert_eq!(outcome(&lab, &server.flags()), message);
    }
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn a_repository_finds_its_own_packages_and_binary_files() {
    let lab = one_question("");
    std::fs::create_dir_all(lab.path("scenario/repo/words")).unwrap();
    std::fs::write(lab.path("scenario/repo/words/data.bin"), b"\xff\0yes").unwrap();
    lab.write("scenario/repo/words/__init__.py", "WORD = open(__path__[0] + '/data.bin', 'rb').read()[2:].decode()\n");
    lab.write("scenario/repo/main.py", "import words\ndef solve(ctx):\n    return words.WORD\n");
    lab.set("scientific_program_ref", "[repo]");
    assert_eq!(outcome(&lab, ""), 1.0);
}
