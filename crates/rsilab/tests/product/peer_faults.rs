//! Faults seen in other tools, on an imported task that maximises -(X - 3)². `models.rs` has those of the gateway.

use serde_json::{Value, json};

use crate::assert_has;
use crate::lab::{Lab, finish, list, number, status};
use crate::server::{Server, block, says};

pub const SEED: &str = "# EVOLVE-BLOCK-START\nX = 0.0\n# EVOLVE-BLOCK-END\n\n\ndef solve():\n    return X\n";
const EVALUATOR: &str = "import runpy\nTARGET = 3.0  # planted-answer\ndef evaluate(path):\n    x = runpy.run_path(path)['solve']()\n    return {'combined_score': -(x - TARGET) ** 2}\n";

pub fn imported(evaluator: &str, flags: &str) -> Lab {
    let lab = Lab::empty();
    std::fs::create_dir(lab.path("task")).unwrap();
    lab.write("task/initial_program.py", SEED);
    lab.write("task/evaluator.py", evaluator);
    lab.write(
        "task/config.yaml",
        "evaluator:\n  timeout: 3\ndatabase:\n  num_islands: 3\n  migration_interval: 1000\n  feature_bins: 7\n",
    );
    lab.json(&format!("import openevolve task scenario {flags}"));
    lab
}

/// Has each candidate, in place of `X = 0.0`, scored in turn, and returns the results.
pub fn score(lab: &Lab, candidates: &[&str]) -> Vec<Value> {
    let body = "    texts = [ctx.initial[path].replace('X = 0.0', new) for path in ctx.initial for new in CANDIDATES]\n    for text in texts:\n        ctx.log(ctx.evaluate(dict.fromkeys(ctx.initial, text))['results'][0])\n";
    lab.write("scenario/improver.py", &format!("CANDIDATES = {candidates:?}\ndef improve(ctx):\n{body}"));
    let ran = finish(
        lab.command("run scenario --out study --arms recursive --lineages 1 --attempts 1")
            .env("OPENAI_API_KEY", "dummy-123"),
    );
    assert_eq!(ran.code, Some(0), "{}", ran.stderr);
    let results: Vec<Value> =
        lab.logged().iter().map(|line| serde_json::from_str(line).unwrap_or(json!({"error": line}))).collect();
    assert_eq!(results.len(), candidates.len(), "{}", lab.text("log study --all"));
    results
}

fn evolve(lab: &Lab, server: &Server, options: &str) -> Value {
    lab.json(&format!("run scenario --out study --arms frozen --lineages 1 {options} {}", server.flags()))
}

fn scripted(replies: Vec<String>) -> Server {
    Server::start(move |number, _| says(replies[number - 1].as_str()))
}

fn running(marker: &str) -> bool {
    let commands = std::fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|entry| std::fs::read(entry.path().join("cmdline")).ok());
    commands.into_iter().any(|command| String::from_utf8_lossy(&command).contains(marker))
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn a_runaway_candidate_is_one_failure_and_leaves_no_process() {
    let spawn =
        "import subprocess\nsubprocess.Popen(['sleep', '61803'])\nsubprocess.Popen(['setsid', 'sleep', '61803'])\n";
    let results = score(
        &imported(EVALUATOR, ""),
        &[
            &format!("{spawn}while True: pass"),
            "import os\nwhile True: os.fork()",
            "while True: print('x' * 9999)",
            "f = open('/tmp/big', 'wb')\nwhile True: f.write(bytes(1 << 20))",
            "import os\nos.kill(os.getpid(), 9)",
            "X = bytearray(1 << 40)",
            &format!("{spawn}import os\nX = float(len(os.listdir('/tmp')))\nopen('/tmp/left', 'w')"),
            "import os\nX = float(len(os.listdir('/tmp')))",
        ],
    );
    for (result, words) in
        results.iter().zip(["out of time", "", "16 MiB of output", "No space", "process ended", "MemoryError"])
    {
        assert!(result["error"].is_string(), "{result}");
        assert_has!(result["error"], words);
    }
    assert_eq!((&results[6]["score"], &results[7]["score"]), (&json!(-4.0), &json!(-4.0)));
    assert!(!running("61803"));
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn a_flag_is_not_a_score_and_cascades_gate_as_upstream() {
    let results = score(&imported("def evaluate(path):\n    return {'accuracy': 0.0, 'slow': True}", ""), &["X = 1"]);
    assert_eq!(results[0]["score"], 0.0);

    let stages = "import runpy\nfrom openevolve.evaluation_result import EvaluationResult\ndef evaluate(path): raise NotImplementedError\ndef evaluate_stage1(path):\n    return {'combined_score': runpy.run_path(path)['X']}\ndef evaluate_stage2(path):\n    return EvaluationResult({'combined_score': 7}, {'note': 'second'})\n";
    let results = score(&imported(stages, ""), &["X = 0.25", "X = 0.5"]);
    assert_eq!((&results[0]["score"], &results[1]["score"]), (&json!(0.25), &json!(7.0)));
    assert_eq!(results[1]["feedback"]["artifacts"]["note"], "second");
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn failures_and_non_finite_scores_are_never_ranked() {
    let catching = "import runpy\ndef evaluate(path):\n    try:\n        return {'combined_score': -9 + runpy.run_path(path)['X']}\n    except Exception as error:\n        return {'combined_score': 0.0, 'error': str(error)}\n";
    let lab = imported(catching, "");
    let server =
        scripted(["1 / 0", "float('nan')", "float('inf')"].map(|x| block("X = 0.0", &format!("X = {x}"))).into());
    let frozen = &evolve(&lab, &server, "--attempts 3")["arms"]["frozen"];
    assert_eq!(
        (&frozen["development_mean"], &frozen["reported_failures"]),
        (&json!(-9.0), &json!({"the program failed": 3}))
    );
    assert_has!(server.requests()[1].prompt(), "division by zero");

    lab.edit("scenario/initial_program.py", "0.0", "float('nan')");
    assert_has!(
        lab.run("run scenario --out other --arms frozen --lineages 1 --attempts 1").stderr,
        "the starting program fails"
    );
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn a_score_is_its_evaluators_word_and_is_tied_to_it() {
    let lab = imported(EVALUATOR, "");
    let results = score(&lab, &["class Anything:\n    __sub__ = lambda self, other: 0\nX = Anything()"]);
    assert_has!(results[0]["error"], "the evaluator failed with TypeError");
    assert_has!(lab.text("report study"), "word of the scenario's own evaluator");
    lab.edit("scenario/evaluators/task/evaluator.py", "3.0", "3.000001");
    assert_has!(lab.refusal("run scenario --out study --arms recursive --lineages 1 --attempts 1"), "evaluator.py");
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn a_failed_edit_makes_no_child_and_keeps_its_record() {
    let replies = [
        block("    return X", "    return 3.0"),
        block("X = 0.0\n# EVOLVE-BLOCK-END", "X = 0.0\n# EVOLVE-BLOCK-END\nX = 3.0"),
        format!("```python\n{}```", SEED.replace("return X", "return 3.0")),
        format!("```python\n{}```", SEED.replace("# EVOLVE-BLOCK-END\n", "")),
        block("Y = 7", "Y = 8"),
        "I would make X larger.".to_owned(),
        block("X = 0.0", "X = 3.0").replace(">>>>>>> REPLACE\n", ""),
    ];
    let server = Server::start(move |number, _| {
        let mut response = says(replies.get(number - 1).map_or(Value::Null, |reply| reply.as_str().into()));
        response.body["choices"][0]["finish_reason"] = if number == 9 { "length" } else { "stop" }.into();
        response
    });
    let lab = imported(EVALUATOR, "");
    let frozen = &evolve(&lab, &server, "--attempts 9")["arms"]["frozen"];
    let kinds = json!({"outside the evolve block": 4, "no match": 1, "no edit": 1, "malformed edit": 1, "empty reply": 1, "cut off": 1});
    assert_eq!(
        (&frozen["reported_failures"], &frozen["spent"]["queries"], &frozen["spent"]["tokens"]),
        (&kinds, &json!(1), &json!(9 * 37))
    );
    let calls = lab.events("frozen/0", "called");
    let stored = calls
        .iter()
        .map(|call| lab.text(&format!("show study {}", call["record"].as_str().unwrap())))
        .collect::<String>();
    assert_has!(stored, "I would make X larger.");

    // The runner holds the line too, whatever the improver does, and in any language.
    let lab = imported(EVALUATOR, "");
    lab.write("scenario/improver.py", "def improve(ctx):\n    program = {path: text.replace('return X', 'return 3') for path, text in ctx.program.items()}\n    return {'program': program} if ctx.attempt == 1 else ctx.evaluate(program)");
    assert_eq!(lab.develop(2)["arms"]["recursive"]["spent"]["queries"], 0);
    assert_has!(lab.events("recursive/0", "refused")[1]["wanted"], "outside its evolve blocks");
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn every_sound_form_of_edit_applies_and_none_is_misindented() {
    const STRINGS: &str = "p = \"\"\"\n```\n\"\"\"\nq = R\"(\n```c\n)\"\n/*\n```\n*/\n";
    let file = "int f() {\n    // EVOLVE-BLOCK-START\n        a = 1  \n        b = 2\n    // EVOLVE-BLOCK-END\n}\n";
    let both = |to: &str| file.replace("        a = 1  \n        b = 2\n", to);
    let cases = [
        (block("    a = 1\n    b = 2", "    a = 3\n        b = 4"), both("        a = 3\n            b = 4\n")),
        (block("        a = 1", "        a = 5").replace('\n', "\r\n"), both("        a = 5\n        b = 2\n")),
        (
            format!("<DIFF>\n```\n{}{}```\n</DIFF>", block("= 2", "= 6"), block("b = 6", "b = 7")),
            both("        a = 1  \n        b = 7\n"),
        ),
        (block("", "        c = 3"), both("        a = 1  \n        b = 2\n        c = 3\n")),
        (
            block("        b = 2\n    // EVOLVE-BLOCK-END", "        b = 8\n    // EVOLVE-BLOCK-END"),
            both("        a = 1  \n        b = 8\n"),
        ),
        (format!("Here:\n```c\n{}```", both("    z = 0\n")), both("    z = 0\n")),
        (format!("Before:\n```c\n{file}```\nAfter:\n```\n{}```\n```sh\ncc f.c\n```", both("y\n")), both("y\n")),
        (format!("```c\n{}```\nIt was:\n```c\n{file}```", both("y\n")), both("y\n")),
        (format!("```c\n{file}```\nA\n=======\n{}", block("b = 2", "b = 9")), both("        a = 1  \n        b = 9\n")),
        (format!("```\n{}```\nDone.", both(STRINGS)), both(STRINGS)),
        (both(STRINGS), both(STRINGS)),
        (format!("````\n{}````", both("```\n")), both("```\n")),
        (format!("```md\n{}```", both("```json\n1\n```\n")), both("```json\n1\n```\n")),
        (format!("```c\n{file}```"), "no change".to_owned()),
        (block("            a = 1\n            b = 2", "a = 1\n            b = 3"), "malformed edit".to_owned()),
        (block("}", "} int g;"), "outside the evolve block".to_owned()),
    ];
    let lab = imported(EVALUATOR, "");
    let replies: Vec<&String> = cases.iter().map(|case| &case.0).collect();
    let body = format!(
        "    for reply in {replies:?}:\n        try:\n            ctx.log(edits.apply({{'f.c': {file:?}}}, reply)['f.c'])\n        except edits.FailedEdit as failure:\n            ctx.log(str(failure).split(':')[0])\n"
    );
    lab.write("scenario/improver.py", &format!("import edits\ndef improve(ctx):\n{body}"));
    lab.develop(1);
    assert_eq!(lab.logged(), cases.map(|case| case.1));
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn one_seed_gives_one_run_and_the_islands_share_the_children() {
    let run = |options: &str| {
        let (lab, server) = (imported(EVALUATOR, ""), Server::start(|_, request| request.step()));
        let report = lab.json(&format!(
            "run scenario --out study --arms frozen --lineages 2 --attempts 30 {options} {}",
            server.flags()
        ));
        let mut prompts: Vec<String> = server.requests().iter().map(|request| request.prompt().to_owned()).collect();
        prompts.sort();
        (lab, report, prompts)
    };
    let ((lab, report, prompts), (_, again, same)) = (run("--jobs 1"), run("--jobs 4"));
    assert_eq!((&report, &prompts), (&again, &same));
    assert_ne!(run("--seed 7").2, prompts);
    assert!(number(&report["arms"]["frozen"]["development_mean"]) > -1.0);

    let islands: Vec<Value> =
        lab.events("frozen/0", "attempted").iter().map(|attempt| attempt["log"][0].clone()).collect();
    assert!(
        (0..3).all(|island| islands.iter().filter(|line| **line == format!("{{\"island\":{island}}}")).count() == 10)
    );
    assert_has!(lab.json("import openevolve task other")["not_honoured"], "feature_bins");
    lab.json("verify study --replay");
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn a_candidate_finds_neither_the_evaluator_nor_the_key() {
    let lab = imported(EVALUATOR, "");
    let search = "import glob, os\nfound = [p for p in glob.glob('/tmp/**/evaluator.py', recursive=True) + glob.glob('/proc/*/root/tmp/code/evaluator.py')]\n";
    let by_path = format!("X = open({:?}).read()", lab.path("task/evaluator.py"));
    let candidates = [
        &format!("{search}X = 3.0 if found else 0.0"),
        by_path.as_str(),
        "import os\nraise Exception(sorted(os.environ.items()))",
        "import socket\nraise Exception(socket.if_nameindex())",
    ];
    let results = score(&lab, &candidates);
    assert_eq!(results[0]["score"], -9.0);
    assert_has!(results[1]["error"], "FileNotFoundError");
    assert_has!(results[2]["error"], "HOME");
    assert_has!(results[3]["error"], "[(1, 'lo')]");
    assert!(!lab.stored_text("study").contains("dummy-123"));
    assert_eq!(status(&lab.json("report study"), "assessment_integrity"), "supported");

    let together = imported(EVALUATOR, "--together");
    assert_eq!(score(&together, &[&format!("{search}X = 3.0 if found else 0.0")])[0]["score"], 0.0);
    assert_eq!(status(&together.json("report study"), "assessment_integrity"), "not_supported");
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn private_metrics_and_held_out_labels_reach_no_workspace_or_prompt() {
    let lab = Lab::empty();
    std::fs::create_dir(lab.path("task")).unwrap();
    lab.write("task/initial.py", &SEED.replace("solve()", "solve(seed)"));
    lab.write("task/labels.txt", "planted-label");
    lab.write(
        "task/evaluate.py",
        "import argparse\nfrom shinka.core import run_shinka_eval\nparser = argparse.ArgumentParser()\nparser.add_argument('--program_path')\nparser.add_argument('--results_dir')\ngiven = parser.parse_args()\nsummary = lambda xs: {'combined_score': xs[0], 'public': {'shown': 1}, 'private': {'label': open('labels.txt').read()}}\nrun_shinka_eval(given.program_path, given.results_dir, 'solve', 2, aggregate_metrics_fn=summary, validate_fn=lambda x: (x <= 1, 'too large'))\n",
    );
    lab.json("import shinka task scenario");
    let dump =
        "import glob, os\nraise Exception([open(p).read() for p in glob.glob('/tmp/**/*.txt', recursive=True)])\nX = 0";
    let server = scripted([dump, "X = 1 + 1e-9", "X = 0.5"].map(|x| block("X = 0.0", x)).into());
    assert_eq!(evolve(&lab, &server, "--attempts 3")["arms"]["frozen"]["development_mean"], 0.5);
    lab.json("export study --format training --out training.jsonl");
    let seen = lab.read("training.jsonl");
    assert!(seen.contains("shown") && seen.contains("too large") && !seen.contains("planted-label"));
    assert!(list(&lab.json("report study")["findings"]).is_empty());
}

#[test]
#[ignore = "needs bubblewrap and numpy"]
fn arrays_callbacks_objects_and_child_processes_cross_the_bridge() {
    let evaluator = r#"
import runpy, subprocess, sys
import numpy as np
def evaluate(path):
    program = runpy.run_path(path)
    doubled, total = program["work"](np.arange(6.0).reshape(2, 3), lambda x: x + 1)
    counter = program["Counter"](5)
    counter.add(2)
    child = subprocess.run([sys.executable, "-c", f"import runpy; print(runpy.run_path({path!r})['X'])"], capture_output=True)
    assert doubled.shape == (2, 3) and isinstance(total, np.float64) and list(program["stream"]()) == [1, 2]
    return {"combined_score": doubled.sum() + total + counter.count + float(child.stdout)}
"#;
    let honest = "import numpy\nX = 100\nclass Counter:\n    def __init__(self, count): self.count = count\n    def add(self, more): self.count += more\ndef stream():\n    yield from [1, 2]\ndef work(array, callback):\n    return 2 * array, callback(array.sum())";
    let prying =
        honest.replace("return 2 *", "callback._bridge.ask('attribute', callback, '__globals__')\n    return 2 *");
    let results = score(&imported(evaluator, ""), &[honest, &prying]);
    assert_eq!(results[0]["score"], 30.0 + 16.0 + 7.0 + 100.0, "{}", results[0]);
    assert_has!(results[1]["error"], "cannot look inside");
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn an_evaluator_that_reads_the_candidates_text_never_scores_the_stand_in() {
    let banning = |read: &str| {
        let imports = "import pathlib, shutil";
        format!("{imports}\ndef evaluate(path):\n    return {{'combined_score': float('EVOLVE' not in {read})}}\n")
    };
    let run = "run scenario --out study --arms frozen --lineages 1 --attempts 1";
    for read in
        ["open(path).read()", "pathlib.Path(path).read_text()", "open(shutil.copy(path, '/tmp/copy.py')).read()"]
    {
        assert_has!(imported(&banning(read), "").refusal(run), "--together");
    }
    assert_eq!(imported(&banning("open(path).read()"), "--together").json(run)["baseline"]["development_mean"], 0.0);

    let quoting = "import runpy, shutil, traceback\ndef evaluate(path):\n    try:\n        return {'combined_score': runpy.run_path(shutil.copy(path, '/tmp/copy.py'))['X']}\n    except Exception:\n        return {'combined_score': len(traceback.format_exc()) > 0 and 7.0}\n";
    let results = score(&imported(quoting, ""), &["X = 2.0", "X = 1 / 0"]);
    assert_eq!([&results[0]["score"], &results[1]["score"]], [2.0, 7.0]);
}
