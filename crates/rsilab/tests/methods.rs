//! `rsilab methods`, through the real program.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;

use rsilab_methods::identity::Identity;
use rsilab_methods::node::save;
use rsilab_methods::proposal::{Budget, HumanContribution, Language};
use rsilab_methods::research::{Author, Source};
use rsilab_methods::task::{Split, Suite};
use rsilab_methods::{Id, Node, Remote};
use rsilab_record::Seed;
use serde_json::{Value, json};
use tempfile::TempDir;

struct Desk(TempDir);

/// A server that ends with its test.
struct Running {
    child: Child,
    url: String,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}

impl Desk {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// Words are split at spaces; `~` stands for a space within one.
    fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rsilab"));
        command.current_dir(self.0.path()).env_clear().env("RSILAB_HOME", "home").arg("methods");
        command.args(words.split(' ').map(|word| word.replace('~', " ")));
        command
    }

    #[track_caller]
    fn run(&self, words: &str, code: i32) -> String {
        let output = self.command(words).output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(code), "{words}\n{out}{err}");
        if code == 2 { err } else { out }
    }

    #[track_caller]
    fn json(&self, words: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{words} --json"), 0)).unwrap()
    }

    /// A command that makes something prints its id first.
    #[track_caller]
    fn id(&self, words: &str) -> String {
        self.run(words, 0).split_whitespace().next().unwrap().into()
    }

    fn serve(&self) -> Running {
        let mut child =
            self.command("serve --listen 127.0.0.1:0 --data served").stderr(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(child.stderr.take().unwrap()).lines().next().unwrap().unwrap();
        Running { child, url: line.strip_prefix("listening on ").expect(&line).into() }
    }
}

#[test]
fn the_loop_runs_against_a_folder_and_against_a_url() {
    let desk = Desk::new();
    let (server, mut lasts) = (desk.serve(), Vec::new());
    assert_eq!(desk.id("key"), desk.id("key"));
    for node in ["local", &server.url] {
        let id = |words: &str| desk.id(&format!("{words} --node {node}"));
        let task = id("tasks --suite partition --count 2");
        id(&format!("record --task {task}"));
        let texts = "--question Is~it~low? --hypothesis It~is~very\nlow. --summary Plain~descent.";
        let proposal = id(&format!("propose --task {task} --program descent --expect 1 {texts}"));
        let evaluation = id(&format!("evaluate --proposal {proposal}"));
        let objection = "--concern Far~too~bold. --test Expect~less. --recommend revise";
        id(&format!("critique --proposal {proposal} --evidence {evaluation} {objection}"));
        id(&format!("revise --parent {proposal} --expect 999999 --hypothesis It~is~not~so~low."));
        let graph = desk.run(&format!("show {task} --node {node}"), 0);
        for part in
            ["lowest possible", "prediction missed", r"very\nlow", "Far too bold.", &format!("revises    {proposal}")]
        {
            assert!(graph.contains(part), "{part} is not in {graph}");
        }

        let lineage = |language: &str| {
            id(&format!("sample --language {language} --count 3"));
            let m1 = id(&format!("train --language {language}"));
            id(&format!("sample --model {m1} --count 2"));
            [id(&format!("train --parent {m1}")), m1]
        };
        let ([policy, _], [m2, m1]) = (lineage("search"), lineage("traversal"));
        let held_out = id("tasks --suite partition --split test --count 1");
        let [baseline, m1, m2] = ["--language traversal".into(), format!("--model {m1}"), format!("--model {m2}")]
            .map(|source: String| id(&format!("sample {source} --count 1 --task {held_out}")));
        let comparison = desk.json(&format!("compare --baseline {baseline} --m1 {m1} --m2 {m2} --node {node}"));
        assert_eq!(comparison["held_out_task_id"], held_out);
        lasts.push((policy, comparison));
    }
    assert_eq!(lasts[0], lasts[1]);
    assert_eq!(desk.json(&format!("pull --from {} --node local", server.url)), json!({ "stored": 0, "refused": {} }));
    desk.run(&format!("pull --from {} --node copy", server.url), 0);
    assert_eq!(desk.json("export --node copy --out a"), desk.json("export --node local --out b"));
    let study = desk.json(&format!("study --suite partition --split validation --node copy --model {}", lasts[0].0));
    assert!(study["scope"].as_str().unwrap().contains("not recursive") && study["means"]["stored"].is_number());
}

#[test]
fn mistakes_get_a_cause_and_a_cure() {
    let desk = Desk::new();
    let check = |words: &str, expected: &str| {
        let message = desk.run(words, 2);
        assert!(message.contains(expected), "{words}: {message}");
    };
    check("show", "`methods-node` holds no node; `rsilab methods tasks`");
    let task = desk.id("tasks --count 1");
    check("sample", "make one with `rsilab methods key`");
    desk.run("key", 0);
    check("train", "make some with `rsilab methods sample`");
    check("sample --budget 63", "outside the range 64 to 4096");
    check("sample --language traversal", "tasks --suite partition");
    check(&format!("evaluate --proposal {task}"), "holds no proposal");
    check(r#"propose --program {"seed":0,"stages":[{"share":0}]}"#, "stages[0].share");
    check("show --node ftp://node", "a node's URL looks like");
    // Refused before anything listens.
    check("serve --listen 0.0.0.0:0 --data open", "set RSILAB_METHODS_TOKEN");
    assert!(!desk.0.path().join("open").exists());
}

#[test]
fn the_verbs_are_mcp_tools() {
    let desk = Desk::new();
    let mut child = desk.command("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut replies) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    let mut send = |line: String| {
        writeln!(input, "{line}").unwrap();
        serde_json::from_str::<Value>(&replies.next().unwrap().unwrap()).unwrap()
    };
    assert_eq!(
        send("{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n{".into())["error"]["code"],
        -32700
    );
    assert_eq!(send("x".repeat(2 << 20))["error"]["code"], -32600);
    let mut ask = |method: &str, params: Value| {
        send(json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }).to_string())["result"].take()
    };
    assert_eq!(ask("initialize", json!({ "protocolVersion": "2025-06-18" }))["protocolVersion"], "2025-06-18");
    let tools = ask("tools/list", json!({}))["tools"].take();
    let names: Vec<&str> = tools.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()).collect();
    let verbs = "key tasks record propose evaluate critique revise sample train compare study show pull export";
    assert_eq!(names.join(" "), verbs);
    assert_eq!(tools[3]["inputSchema"]["properties"]["budget"]["type"], "integer");

    let mut call = |name: &str, arguments: Value| ask("tools/call", json!({ "name": name, "arguments": arguments }));
    assert_eq!(call("key", json!({}))["isError"], false);
    let task = call("tasks", json!({ "suite": "partition", "count": 1 }))["structuredContent"]["tasks"][0]["id"].take();
    let proposal = json!({
        "task": task, "program": { "traversal": "gray", "start_mask": 0, "stride": 1 }, "expect": 1,
        "question": "--node=elsewhere", "hypothesis": "It is very low.", "summary": "Gray order.",
    });
    let proposal = call("propose", proposal)["structuredContent"]["id"].take();
    assert_eq!(call("evaluate", json!({ "proposal": proposal }))["structuredContent"]["prediction_met"], false);
    let graph = call("show", json!({ "id": task }))["structuredContent"].take();
    assert_eq!(graph["proposals"][0]["proposal"]["question"], "--node=elsewhere");
    for arguments in [json!({ "node": "elsewhere" }), json!({ "count": 0 }), json!([1])] {
        assert_eq!(call("tasks", arguments)["isError"], true);
    }
    drop(input);
    assert!(child.wait().unwrap().success() && replies.next().is_none());
}

#[test]
fn every_acknowledged_write_survives_a_kill_under_64_clients() {
    const WRITES_BEFORE_THE_KILL: usize = 400;
    let desk = Desk::new();
    let server = desk.serve();
    let (url, task) = (server.url.clone(), Suite::Open.draw(Seed::new(1), Split::Train, 1).unwrap().remove(0));
    let reader = Remote::new(&url, None).unwrap();
    save(&reader, &task).unwrap();
    let (acknowledge, acknowledged) = mpsc::channel::<Id>();
    let mut ids = Vec::new();
    std::thread::scope(|scope| {
        for client in 0..64 {
            let (acknowledge, url, task) = (acknowledge.clone(), &url, &task);
            scope.spawn(move || {
                let identity = Identity::from_secret(&[client; 32]);
                let author = Author::new(identity, "test".parse().unwrap(), HumanContribution::None).unwrap();
                let node = Remote::new(url, None).unwrap();
                let draft = |seed| Source::Uniform(Language::Search).draft(task, seed, Budget::clamped(64)).unwrap();
                let stored = (0..1000).map_while(|seed| author.propose(&node, draft(seed)).ok());
                stored.for_each(|id| acknowledge.send(id).unwrap());
            });
        }
        drop(acknowledge);
        for id in acknowledged.iter().take(WRITES_BEFORE_THE_KILL) {
            assert!(ids.len() % 20 != 0 || reader.get(id).unwrap().is_some());
            ids.push(id);
        }
        // SIGKILL, while all clients are still writing.
        drop(server);
    });
    ids.extend(acknowledged);
    assert!((WRITES_BEFORE_THE_KILL..64_000).contains(&ids.len()));
    let server = desk.serve();
    let node = Remote::new(&server.url, None).unwrap();
    assert!(ids.into_iter().all(|id| node.get(id).unwrap().is_some()));
}
