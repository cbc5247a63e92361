//! Programs and improvers in Python and C, and the command judge.

use serde_json::Value;

use crate::assert_has;
use crate::lab::{Lab, TABLE, codes, finish, number, repository, status};
use crate::server::Server;

const PROGRAM: &str =
    "DOSE = 6\n\ndef solve(ctx):\n    return [candidate['dose'] for candidate in ctx.candidates].index(DOSE)\n";
const IMPROVER: &str = r#"import helpers

class Picker:
    def pick(self, scores):
        return scores.index(max(scores))

def improve(ctx):
    text = ctx.program["program.py"]
    dose = int(text.split()[2])
    programs = [{"program.py": text.replace(str(dose), str(other), 1)} for other in helpers.proposals(dose)]
    scores = [ctx.evaluate(program)["mean"] for program in programs]
    return {"program": programs[Picker().pick(scores)], "improver": ctx.history[0] if ctx.attempt == 1 else None}
"#;
const HELPERS: &str = "def proposals(dose):\n    return [dose, dose + 1]\n";

fn python_lab() -> Lab {
    let lab = Lab::empty();
    lab.write("table.csv", TABLE);
    lab.json(
        "init scenario --pool table.csv --group plate --candidate dose --outcome yield --queries 2 --language python",
    );
    lab.set("repeats", "1");
    lab
}

fn revised(from: &str, to: &str) -> (Lab, Value) {
    let lab = python_lab();
    assert!(IMPROVER.contains(from) || HELPERS.contains(from));
    let successor =
        serde_json::json!([{ "improver.py": IMPROVER.replace(from, to), "helpers.py": HELPERS.replace(from, to) }])
            .to_string();
    for (name, text) in
        [("program.py", PROGRAM), ("improver.py", IMPROVER), ("helpers.py", HELPERS), ("successor.json", &successor)]
    {
        lab.write(&format!("scenario/{name}"), text);
    }
    lab.set("improver_artifact_ref", "[improver.py, helpers.py]");
    lab.set("history", "successor.json");
    let report = lab.develop(3);
    (lab, report)
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn the_ladder_works_for_python() {
    for (from, to, rung) in [
        ("scores", "marks", "same_after_normalising"),
        (
            "import helpers\n",
            "import os\nimport helpers  # Better.\n\ndef unused(x):\n    while x:\n        x.pop()\n",
            "same_after_normalising",
        ),
        ("    return {", "    spare = sorted(scores)\n    ctx.log(f'{spare}')\n    return {", "same_after_normalising"),
        ("    return {", "    if len(scores) > 9:\n        scores.reverse()\n    return {", "changed_code_never_ran"),
        ("dose + 1", "dose + 2", "only_constants_changed"),
        ("def improve(ctx):\n", "def improve(ctx):\n    'Be bold.'\n", "same_after_normalising"),
        ("def improve(ctx):\n", "def improve(ctx):\n    'Be bold.'  # Read as __doc__.\n", "only_constants_changed"),
    ] {
        let (_, report) = revised(from, to);
        assert_eq!(
            (report["generations"][0]["rung"].as_str(), status(&report, "recursive_use")),
            (Some(rung), "not_supported"),
            "{to}"
        );
    }
    for (from, to) in [("dose + 1]", "dose + 1, dose + dose // 3]"), ("max(scores)", "sorted(scores + scores)[-1]")] {
        let (lab, report) = revised(from, to);
        let expected = if from == "max(scores)" { "inconclusive" } else { "supported" };
        assert_eq!(
            (report["generations"][0]["rung"].as_str(), status(&report, "recursive_use")),
            (Some("changed_logic_ran"), expected)
        );
        lab.json("verify study --replay");
    }
}

/// The first generation of an improver whose `pick` comes from the given files. Its revision makes one edit in them.
fn generation_with(entry: &str, import: &str, files: &[(&str, &str)], (from, to): (&str, &str)) -> Value {
    let lab = python_lab();
    let improver = format!(
        "{import}\ndef improve(ctx):\n    text = ctx.initial['program.py'].replace('6', str(pick(ctx)), 1)\n    \
         ctx.evaluate({{'program.py': text}})\n    edit = lambda text: text if 'def improve' in text else text.replace({from:?}, {to:?})\n    \
         return {{'program': {{'program.py': text}}, 'improver': {{path: edit(text) for path, text in ctx.improver.items()}}}}\n"
    );
    lab.write("scenario/program.py", PROGRAM);
    std::fs::create_dir(lab.path("scenario/agent")).unwrap();
    let files = [&[(entry, improver.as_str())], files].concat();
    files.iter().for_each(|(path, text)| lab.write(&format!("scenario/{path}"), text));
    lab.set("improver_artifact_ref", &format!("{:?}", Vec::from_iter(files.iter().map(|(path, _)| path))));
    lab.develop(2)["generations"][0].clone()
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn changed_python_is_seen_to_run_however_it_is_reached() {
    const PICK: &str = "def pick(ctx):\n    dose = 8\n    dose //= 2\n    return dose\n";
    const REGISTERED: &str = "ALL = []\n@ALL.append\nclass Rule:\n    def go(self):\n        dose = 8\n        dose //= 2\n        return dose\ndef pick(ctx):\n    return ALL[0]().go()\n";
    const THREADED: &str = "import concurrent.futures, rules\npick = lambda ctx: concurrent.futures.ThreadPoolExecutor().submit(rules.pick, ctx).result()";
    let package = [("agent/__init__.py", "from .rules import pick\n"), ("agent/rules.py", PICK)];
    for (entry, import, files) in [
        ("agent/improver.py", "from rules import pick", &package[1..]),
        ("improver.py", "from agent import pick", &package),
        ("improver.py", "from agent import rules\npick = rules.pick", &[("agent/__init__.py", ""), package[1]]),
        ("improver.py", "import importlib\npick = importlib.import_module('rules').pick", &[("rules.py", PICK)]),
        ("improver.py", "from rules import pick", &[("rules.py", REGISTERED)]),
        ("improver.py", THREADED, &[("rules.py", PICK)]),
    ] {
        // Deleting the line changes the first request, at which the probe stops the predecessor.
        let generation = generation_with(entry, import, files, ("dose //= 2", "pass"));
        assert_eq!(
            (&generation["rung"], &generation["probes"]),
            (&"changed_logic_ran".into(), &"differ".into()),
            "{import}"
        );
    }
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn a_call_that_is_there_for_its_exception_is_logic() {
    let rules =
        "import ast\ndef pick(ctx):\n    try:\n        pass\n    except SyntaxError:\n        return 7\n    return 1\n";
    for check in ["ast.parse('(')", "if ctx: tree = ast.parse('(')"] {
        let generation =
            generation_with("improver.py", "from rules import pick", &[("rules.py", rules)], ("pass", check));
        assert_eq!(generation["shows_recursion"], true, "{check}");
    }
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn a_revision_that_reads_the_same_and_acts_differently_is_left_to_a_review() {
    let rules = "def low():\n    pass\ndef pick(ctx):\n    return len(low.__name__)\n";
    for (name, rung) in [("lower", "not_examined"), ("top", "same_after_normalising")] {
        let generation =
            generation_with("improver.py", "from rules import pick", &[("rules.py", rules)], ("low", name));
        assert_eq!(generation["rung"], rung);
    }
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn the_side_of_a_slice_and_the_format_of_a_number_are_changes() {
    let rules = "def pick(ctx):\n    return len(f'{[1, 2, 3][:ctx.attempt][0] ** 4:.0f}')\n";
    for (edit, rung) in
        [((":ctx.attempt", "ctx.attempt:"), "changed_logic_ran"), ((".0f", ".2f"), "only_constants_changed")]
    {
        let generation = generation_with("improver.py", "from rules import pick", &[("rules.py", rules)], edit);
        assert_eq!(generation["rung"], rung);
    }
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn data_in_sets_classes_and_lists_of_objects_is_no_logic() {
    for (rules, edit) in [
        ("SEEN = {1}\ndef pick(ctx):\n    return max(SEEN)\n", ("{1}", "{1, 7}")),
        ("SEEN = set()\ndef pick(ctx):\n    return len(SEEN)\n", ("set()", "{1, 7}")),
        ("class A:\n    w = 1\nclass B(A):\n    pass\ndef pick(ctx):\n    return B.w\n", ("pass", "w = 7")),
        (
            "from fractions import Fraction\nN = [Fraction(1)]\ndef pick(ctx):\n    return N[-1]\n",
            ("(1)]", "(1), Fraction(7)]"),
        ),
    ] {
        let generation = generation_with("improver.py", "from rules import pick", &[("rules.py", rules)], edit);
        assert_eq!(generation["rung"], "only_constants_changed", "{rules}");
    }
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn the_python_starter_runs_without_a_model_and_learns_from_history() {
    let lab = python_lab();
    let report = lab.study("--lineages 1 --attempts 6");
    assert!(
        report["arms"].as_object().unwrap().values().all(|arm| arm["failed_runs"] == 0),
        "{}",
        lab.text("log study")
    );
    assert!(number(&report["arms"]["memory"]["final_mean"]) > number(&report["baseline"]["final_mean"]));
    assert!(!lab.text("log study").contains("failed:"), "{}", lab.text("log study"));
    assert_has!(lab.json(&format!("show study {}", report["study"].as_str().unwrap()))["sandbox"]["python"], "3.");
    lab.json("verify study --replay");
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn the_ported_examples_run_and_replay_with_no_server() {
    for example in ["compiled", "stop"] {
        let (lab, server) = (Lab::empty(), Server::start(|_, request| request.step()));
        let ran = finish(lab.program(repository().join("examples/ported.sh")).args([example, "scenario"]));
        assert_eq!(ran.code, Some(0), "{}", ran.stderr);
        lab.set("repeats", "1");
        let report = lab.json(&format!(
            "run scenario --out study --arms recursive,frozen --lineages 1 --attempts 6 {}",
            server.flags()
        ));
        assert!(
            number(&report["arms"]["frozen"]["development_mean"]) > number(&report["baseline"]["development_mean"]),
            "{example}: {}",
            lab.text("log study --all")
        );
        assert!(
            example == "compiled" || number(&report["arms"]["recursive"]["improver_generations"]) > 0.0,
            "{example}"
        );
        let asked = server.requests().len();
        lab.json("verify study --replay");
        assert_eq!(server.requests().len(), asked);
    }
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn a_command_judge_is_run_again_in_replay_and_held_to_its_tolerance() {
    for (tolerance, code) in [("0.5", 0), ("0", 1), ("unknown", 1)] {
        let lab = Lab::new();
        let yaml = lab.read("scenario/scenario.yaml");
        let (before, rest) = yaml.split_once("  pool:").unwrap();
        let case = |plate: u32| {
            format!(
                "    - {{id: p{plate:02}, features: {{target: {plate}}}, files: [judge.py], run: python3 judge.py}}\n"
            )
        };
        let cases: String = (1..=12).map(case).collect();
        lab.write(
            "scenario/scenario.yaml",
            &format!("{before}  command:\n{cases}{}", &rest[rest.find("  same_family").unwrap()..]),
        );
        lab.write(
            "scenario/judge.py",
            "import json, random, sys\nasked = json.load(sys.stdin)\nprint('Working.')\ngap = asked['answer']['x'] - asked['case']['features']['target']\nprint(json.dumps({'score': random.random() / 4 - gap * gap, 'feedback': 'high' if gap > 0 else 'low'}))",
        );
        lab.write("scenario/program.star", "def solve(ctx):\n    return {'x': 9 if ctx.query({'x': 9}) > -4 else 4}");
        lab.write(
            "scenario/improver.star",
            "def improve(ctx):\n    return {'remember': ctx.evaluate(ctx.program, ctx.cases[:2])['results']}",
        );
        for (key, value) in [("failure_score", "-1000"), ("repeats", "1"), ("replay_tolerance", tolerance)] {
            lab.set(key, value);
        }
        let report = lab.develop(1);
        assert_eq!(
            (&report["arms"]["recursive"]["spent"]["queries"], &report["arms"]["recursive"]["failed_runs"]),
            (&4.into(), &0.into()),
            "{}",
            lab.text("log study --all")
        );
        assert_eq!(status(&report, "scientific_replay"), if code == 0 { "supported" } else { "not_supported" });
        assert_eq!(codes(&lab.json_with(code, "verify study --replay")).len(), code as usize);
    }
}

#[test]
fn without_a_sandbox_outside_code_is_refused_and_doctor_says_why() {
    let lab = python_lab();
    let without = |line: &str| finish(lab.command(line).env("PATH", lab.path("nothing")));
    let (run, doctor) = (without("run scenario --out study"), without("doctor"));
    assert_eq!((run.code, doctor.code), (Some(2), Some(1)));
    assert_has!(run.stderr, "code outside Starlark is refused");
    assert_has!(doctor.stdout, "bubblewrap");
    assert!(!lab.path("study").exists());
}

#[test]
#[cfg_attr(not(bubblewrap), ignore = "needs bubblewrap")]
fn an_improver_that_reads_the_clock_does_not_pass_the_probe() {
    let lab = python_lab();
    let improver = "import time\ndef improve(ctx):\n    n = 1\n    own = ctx.improver['improver.py'].replace('n =' + ' 1', 'n = len(ctx.editable) // len(ctx.editable)')\n    return {'program': {'program.py': f'def solve(ctx): return {n + time.time_ns()} % 3'}, 'improver': {'improver.py': own}}";
    lab.write("scenario/improver.py", improver);
    lab.set("improver_artifact_ref", "[improver.py]");
    lab.write("scenario/program.py", "def solve(ctx): return 0");
    let report = lab.develop(3);
    assert_eq!(report["generations"][0]["rung"], "changed_logic_ran", "{}", lab.text("log study"));
    assert_eq!(status(&report, "recursive_use"), "inconclusive");
    assert_has!(lab.text("log study --all"), "differs from itself");
}
