use std::fs;
use std::path::{Path, PathBuf};

use rsilab_scenario::*;
use rsilab_tasks::command::{CommandCase, Commands};
use rsilab_tasks::leakage::ledger_fingerprints;
use serde_json::json;

use crate::fixture::*;

const CONFIG: &str = r#"
max_iterations: 500
random_seed: 7
diff_based_evolution: false
allow_full_rewrites: true
early_stopping_patience: 9
llm:
  api_base: "http://127.0.0.1:1/v1/"
  api_key: "private-4711"
  temperature: 1.0
  timeout: 30
  models:
    - {name: quick, weight: 0.8}
    - {name: "007", api_key: "${SLOW_KEY}", temperature: 0.2, retry_delay: 1}
prompt:
  system_message: |
    Guess: the "number".

      # Indented, and no comment.
  num_top_programs: 4
database: {num_islands: 3, population_size: 50, exploration_ratio: 0.3}
evaluator:
  timeout: 12
  cascade_thresholds: [1.3]
  use_llm_feedback: false
  evaluator_args: {scale: 2.0, label: "1", deep: {on: [true, null]}}
"#;

fn task(lab: &Lab, name: &str, target: u32, seed: &str) -> PathBuf {
    lab.write(&format!("{name}/initial_program.py"), seed);
    let evaluator = format!("def evaluate(path):\n    return {{'combined_score': -abs(load(path) - {target})}}\n");
    lab.write(&format!("{name}/evaluator.py"), evaluator).parent().unwrap().into()
}

fn run(lab: &Lab, tool: Tool, sources: &[PathBuf], options: ImportOptions) -> Result<Imported, Error> {
    import(tool, sources, &lab.dir(), &options, &starter("py").improver)
}

/// One task for OpenEvolve, with a plain evaluator unless `files` have their own. Returns what was said, too.
fn imported(files: &[(&str, &str)], options: ImportOptions) -> (String, Package) {
    let lab = Lab::new();
    let folder = lab.write("task/evaluator.py", "def evaluate(path): ...\n").parent().unwrap().into();
    for (path, text) in files {
        lab.write(&format!("task/{path}"), text);
    }
    (run(&lab, Tool::Openevolve, &[folder], options).unwrap().lines.concat(), lab.load().unwrap())
}

fn first_case(package: &Package) -> &CommandCase {
    let Commands(cases) = package.development.downcast().expect("not a command");
    &cases[0]
}

fn all_text(folder: &Path) -> String {
    let text = |path: PathBuf| {
        if path.is_dir() { all_text(&path) } else { String::from_utf8_lossy(&fs::read(path).unwrap()).into() }
    };
    fs::read_dir(folder).unwrap().map(|entry| text(entry.unwrap().path())).collect()
}

#[test]
fn an_openevolve_configuration_is_carried_over_or_named() {
    let lab = Lab::new();
    lab.write("guess/config.yaml", CONFIG);
    let imported = run(&lab, Tool::Openevolve, &[task(&lab, "guess", 3, "X = 0\n")], Default::default()).unwrap();
    let named: Vec<_> = imported.not_honoured.iter().filter_map(|setting| setting.split(' ').next()).collect();
    assert_eq!(
        named,
        ["early_stopping_patience", "llm.models.1.retry_delay", "database.population_size", "llm.api_key"]
    );
    assert!(["not the task's 500", "cannot claim"].iter().all(|part| imported.lines.concat().contains(part)));

    let package = lab.load().unwrap();
    let (plan, evaluator) = (&package.plan, first_case(&package).driver.evaluator().unwrap());
    assert_eq!(plan.task.description, "Guess: the \"number\".\n\n  # Indented, and no comment.");
    assert_eq!(
        json!(first_case(&package).case.features),
        json!({"description": plan.task.description, "program": "initial_program.py"})
    );
    assert_eq!((plan.budget.attempts, plan.lineages, plan.seed, plan.limits.seconds_per_case), (200, 8, 7, 12.0));
    assert_eq!(
        (plan.task.failure_score, plan.analysis.margin, plan.analysis.replay_tolerance),
        (-1e12, None, Some(0.0))
    );
    assert_eq!(plan.unknowns, []);
    let mut settings = plan.task.settings.clone();
    assert_eq!(settings.remove("openevolve").unwrap()["database"]["population_size"], 50);
    assert_eq!(json!(settings), json!({"islands": 3, "exploration": 0.3, "shown_programs": 6, "rewrite_chance": 1.0}));
    assert_eq!(
        (&evaluator.cascade_thresholds, evaluator.together, evaluator.text_feedback),
        (&Some(vec![1.3]), false, true)
    );
    assert_eq!(json!(evaluator.arguments), json!({"scale": 2.0, "label": "1", "deep": {"on": [true, null]}}));
    let models = plan.models.iter().flat_map(|models| &models.choices).zip(&package.access.endpoints);
    let models: Vec<_> = models
        .map(|(own, at)| json!([own.name, own.weight, own.parameters, at.key_variable, at.timeout_seconds]))
        .collect();
    assert_eq!(
        json!(models),
        json!([["quick", 0.8, {"temperature": 1.0}, "OPENAI_API_KEY", 30.0], ["007", 1.0, {"temperature": 0.2}, "SLOW_KEY", 30.0]])
    );
    assert!(assert_finds(&lab.dir(), &[], &[]).runnable && plan.held_out.cases.is_empty());
}

#[test]
fn only_the_evaluators_code_and_data_are_copied_and_never_a_key() {
    let lab = Lab::new();
    for (path, text) in [
        ("config.yaml", CONFIG),
        ("config_other.yaml", "llm:\n  api_key: private-4712"),
        ("start.sh", "export OPENAI_API_KEY=private-4711"),
        (".env", "KEY=private-4713"),
        ("helper.py", "open('photo.png')"),
        ("photo.png", "read"),
        ("plot.png", "not read"),
        ("data/points.csv", "1,2"),
        ("best_program.py", "X = 3"),
        ("openevolve_output/checkpoints/program.json", "{}"),
        ("results_old/metrics.json", "{}"),
    ] {
        lab.write(&format!("guess/{path}"), text);
    }
    let imported = run(&lab, Tool::Openevolve, &[task(&lab, "guess", 3, "X = 0\n")], Default::default()).unwrap();
    let package = lab.load().unwrap();
    assert_eq!(
        first_case(&package).files.keys().collect::<Vec<_>>(),
        ["data/points.csv", "evaluator.py", "helper.py", "photo.png"]
    );
    assert!(lab.dir().join("evaluators/guess/data/points.csv").is_file());
    assert!(!(all_text(&lab.dir()) + &json!(imported).to_string()).contains("private-"));
}

#[test]
fn an_executable_file_is_copied_as_one() {
    let lab = Lab::new();
    let folder = task(&lab, "fit", 3, "x = 1\n");
    make_executable(&lab.write("fit/measure.sh", "echo 1\n"));
    run(&lab, Tool::Openevolve, &[folder], ImportOptions::default()).unwrap();
    let package = lab.load().unwrap();
    let files = &first_case(&package).files;
    assert_eq!((files["measure.sh"].is_executable, files["evaluator.py"].is_executable), (true, false));
}

#[test]
fn a_shinka_task_is_read_with_its_launch_script() {
    let lab = Lab::new();
    lab.write("pack/initial.py", "X = 0\n");
    lab.write("pack/evaluate.py", "from shinka.core import run_shinka_eval\n");
    lab.write(
        "pack/go.py",
        "task_sys_msg = '''Pack \\\nthem.'''\nEvolutionConfig('shinka_b.yaml')\nJob(time=\"00:02:00\")",
    );
    lab.write("pack/shinka_a.yaml", "evo_config: {num_generations: 1}");
    let config = "evo_config:\n  num_generations: 20\n  patch_types: [diff, full]\n  patch_type_probs: [0.75, 0.25]\n  \
        max_api_costs: 5\n  llm_models: ['local/tiny@http://127.0.0.1:1/v1?api_key_env=TINY', mystery]\n\
        job_config: {extra_cmd_args: {size: 4}}";
    let folder = lab.write("pack/shinka_b.yaml", config).parent().unwrap().into();
    let imported = run(&lab, Tool::Shinka, &[folder], Default::default()).unwrap();
    for part in ["max_api_costs", "mystery", "go.py"] {
        assert!(imported.not_honoured.iter().any(|setting| setting.contains(part)), "{part}");
    }
    let package = lab.load().unwrap();
    let Package { plan, access, .. } = &package;
    assert_eq!(
        (&*plan.task.description, plan.budget.attempts, plan.limits.seconds_per_case),
        ("Pack them.", 20, 120.0)
    );
    assert_eq!((&plan.task.settings["rewrite_chance"], &*access.endpoints[0].key_variable), (&json!(0.25), "TINY"));
    assert_eq!(plan.task.settings["shinka"]["evo_config"]["patch_types"], json!(["diff", "full"]));
    assert_eq!(first_case(&package).driver.evaluator().unwrap().arguments["size"], 4);
    assert_eq!(first_case(&package).files.len(), 1);
}

#[test]
fn several_tasks_are_the_families_of_one_scenario() {
    for seeds_differ in [false, true] {
        let lab = Lab::new();
        for (name, target) in [("a", 1), ("b", 2), ("c", 3), ("d", 4), ("twin", 4)] {
            task(&lab, &format!("tasks/{name}"), target, &format!("X = {}\n", target * u32::from(seeds_differ)));
        }
        let imported = run(&lab, Tool::Openevolve, &[lab.dir().with_file_name("tasks")], Default::default()).unwrap();
        assert_eq!((imported.tasks.len(), imported.development.len(), imported.held_out.len()), (5, 2, 2));
        let lines = imported.lines.concat();
        assert!(lines.contains("--model and --model-url") && lines.contains("\"d\", \"twin\" have one evaluator"));
        assert_eq!(lines.contains("never developed"), seeds_differ);
        let package = lab.load().unwrap();
        let case = first_case(&package);
        let folder = if seeds_differ { format!("{}/", case.case.id) } else { String::new() };
        assert_eq!(case.driver.evaluator().unwrap().program, folder + "initial_program.py");
        assert_finds(&lab.dir(), &[], &[]);
    }
}

#[test]
fn a_file_that_no_evaluator_names_makes_no_other_problem() {
    let imported = |targets: [u32; 4], strays: &[&str]| {
        let lab = Lab::new();
        let folders = [0, 1, 2, 3].map(|number| task(&lab, &format!("t{number}"), targets[number], "X = 0\n"));
        for (number, stray) in (0..4).flat_map(|number| strays.iter().map(move |stray| (number, stray))) {
            lab.write(&format!("t{number}/{stray}"), format!("[{number}]\n"));
        }
        run(&lab, Tool::Openevolve, &folders, ImportOptions::default()).unwrap();
        let package = lab.load().unwrap();
        Vec::from_iter([&package.development, &package.held_out].into_iter().flat_map(ledger_fingerprints))
    };
    let [plain, cluttered] = [&[][..], &["plot.py", "notes.json"]].map(|strays| imported([1, 2, 3, 4], strays));
    for ((name, own), (other_name, other)) in plain.iter().flat_map(|a| cluttered.iter().map(move |b| (a, b))) {
        assert_eq!(own.iter().any(|it| other.contains(it)), name == other_name);
    }
    assert_eq!([imported([1; 4], &["plot.py"]).len(), imported([1; 4], &["points.json"]).len()], [1, 4]);
}

#[test]
fn a_seed_in_another_language_is_kept_apart_unless_together() {
    for together in [false, true] {
        let (_, package) =
            imported(&[("initial_program.rs", "fn main() {}")], ImportOptions { together, ..Default::default() });
        assert_eq!(package.plan.task.is_unisolated, together);
    }
}

#[test]
fn files_under_other_names_are_found() {
    const MARKED: &str = "# EVOLVE-BLOCK-START\nX = 0\n# EVOLVE-BLOCK-END\n";
    const SCRIPT: &str = "def evaluate(path): ...\n";
    for (files, seed, attempts) in [
        (&[("init_program.py", ""), ("configs/small.yaml", "max_iterations: 3")][..], "init_program.py", 3),
        (
            &[("initial_prompt.txt", ""), ("initial_prompt_data.yaml", ""), ("config.yml", "max_iterations: 4")],
            "initial_prompt.txt",
            4,
        ),
        (&[("solver.py", MARKED), ("best_program.py", MARKED), ("run.yaml", "max_iterations: 5")], "solver.py", 5),
        (&[("seed.c", ""), ("a.yaml", "max_iterations: 6"), ("b.yaml", "max_iterations: 7")], "seed.c", 200),
    ] {
        let lab = Lab::new();
        for (path, text) in files.iter().chain(&[("my_eval.py", SCRIPT), ("test_eval.py", SCRIPT)]) {
            lab.write(&format!("all/set/task/{path}"), text);
        }
        run(&lab, Tool::Openevolve, &[lab.dir().with_file_name("all")], Default::default()).unwrap();
        let package = lab.load().unwrap();
        let evaluator = first_case(&package).driver.evaluator().unwrap();
        assert_eq!(
            (&*evaluator.script, &*evaluator.program, package.plan.budget.attempts),
            ("my_eval.py", seed, attempts)
        );
    }
}

#[test]
fn shinkas_settings_name_its_files_and_fit_each_model() {
    let lab = Lab::new();
    for name in ["start.py", "score.py", "initial.py", "evaluate.py"] {
        lab.write(&format!("task/{name}"), "");
    }
    let config = "job_config: {eval_program_path: score.py}\nevo_config:\n  init_program_path: start.py\n  \
        llm_models: [o4-mini, gpt-4.1, claude-sonnet-4-6, openrouter/openai/gpt-5]\n  \
        llm_kwargs: {temperatures: [0.5], max_tokens: 900, reasoning_efforts: [max]}";
    let folder = lab.write("task/shinka.yaml", config).parent().unwrap().into();
    assert_eq!(run(&lab, Tool::Shinka, &[folder], Default::default()).unwrap().not_honoured, [""; 0]);
    let package = lab.load().unwrap();
    let evaluator = first_case(&package).driver.evaluator().unwrap();
    assert_eq!([&evaluator.script, &evaluator.program], ["score.py", "start.py"]);
    let reasoning = json!({"max_completion_tokens": 900, "reasoning_effort": "high"});
    let plain = json!({"max_tokens": 900, "temperature": 0.5});
    let parameters: Vec<_> = package.plan.models.unwrap().choices.into_iter().map(|model| model.parameters).collect();
    assert_eq!(json!(parameters), json!([reasoning, plain, plain, reasoning]));
}

#[test]
fn a_candidate_shares_only_what_its_seed_needs() {
    let seed = "import rules\nfrom lib import shapes\nopen('points.csv')\nif __name__ == '__main__':\n    import answers, evaluator\n";
    let files = [
        ("initial_program.py", seed),
        ("evaluator.py", "import rules, answers\n"),
        ("rules.py", "def test_set(): return open('labels.csv')\n"),
        ("lib/shapes.py", "from . import units\nopen('table.json')\n"),
        ("lib/units.py", ""),
        ("lib/optimum.py", ""),
        ("answers.py", ""),
        ("points.csv", ""),
        ("labels.csv", ""),
        ("table.json", ""),
    ];
    let (_, package) = imported(&files, Default::default());
    let shared = &first_case(&package).driver.evaluator().unwrap().shared;
    assert_eq!(shared, &["lib/shapes.py", "lib/units.py", "points.csv", "rules.py", "table.json"]);
}

#[test]
fn a_file_is_not_shared_for_its_name_alone_or_for_a_remark() {
    for (seed, code, expected) in [
        ("initial_program.py", "open('train/y.csv'), 'test'", "train/y.csv"),
        ("initial_program.py", "open(HERE / 'train' / 'y.csv')", "train/y.csv"),
        ("initial_program.py", "print('#', open('y.csv'))  # Not 'test/y.csv'.", "y.csv"),
        ("initial_program.py", "\"\"\"Scored on 'y.csv', after\nimport answers\n\"\"\"", ""),
        ("initial_program.c", "#include \"grid.h\" // \"y.csv\"\n/* \"test/y.csv\" */", "grid.h"),
    ] {
        let others = ["y.csv", "train/y.csv", "test/y.csv", "answers.py", "grid.h"].map(|path| (path, ""));
        let (_, package) = imported(&[&others[..], &[(seed, code)]].concat(), Default::default());
        assert_eq!(first_case(&package).driver.evaluator().unwrap().shared.join(" "), expected, "{code}");
    }
}

#[test]
fn an_evaluator_that_measures_its_own_process_needs_together_and_a_stopwatch_is_noted() {
    let lab = Lab::new();
    let folder = [task(&lab, "task", 3, "X = 0\n")];
    lab.write("task/evaluator.py", "import costs\n");
    lab.write("task/costs.py", "from time import process_time\n");
    let refusal = run(&lab, Tool::Openevolve, &folder, Default::default()).unwrap_err().to_string();
    assert!(refusal.contains("process_time") && refusal.contains("--together"), "{refusal}");
    run(&lab, Tool::Openevolve, &folder, ImportOptions { together: true, ..Default::default() }).unwrap();

    let files = [("initial_program.py", ""), ("evaluator.py", "# No process_time.\ntime.perf_counter()\n")];
    assert!(imported(&files, Default::default()).0.contains("takes times"));
}

#[test]
fn the_plain_configuration_comes_first() {
    let files = [("initial_program.py", ""), ("config-long.yaml", ""), ("config.yaml", "max_iterations: 3")];
    assert_eq!(imported(&files, Default::default()).1.plan.budget.attempts, 3);
}

#[test]
fn an_evaluator_gets_the_configuration_and_the_seed_only_if_it_reads_them() {
    let config = format!("{CONFIG}own: {{rate: 1.0e-7, strict: no, label: '5'}}\n");
    let with = |code: &str| {
        let files = [("initial_program.py", "X = 0\n"), ("config.yaml", &*config), ("evaluator.py", code)];
        first_case(&imported(&files, Default::default()).1).files.clone()
    };
    assert_eq!(with("# 'config.yaml'\nflag(default='initial_program.py')\n").len(), 1);
    let files = with("open(HERE / 'config.yaml'), time(HERE / 'initial_program.py')\n");
    let copy = files["config.yaml"].text().unwrap();
    assert!(files.contains_key("initial_program.py") && !copy.contains("private-"));
    for part in [r#"{"rate": 1.0e-7, "strict": no, "label": "5"}"#, r#""api_base": "http://127.0.0.1:8411/v1""#] {
        assert!(copy.contains(part), "{copy}");
    }
}

#[test]
fn what_is_included_keeps_its_place_beside_the_evaluator() {
    let files = [("initial_program.py", ""), ("../common/grid.py", ""), ("../other/unused.py", ""), ("notes.md", "")];
    let included = vec!["../common".into(), "notes.md".into()];
    let variables = [("SIZE".to_owned(), "007".to_owned())].into();
    let (_, package) = imported(&files, ImportOptions { included, variables, ..Default::default() });
    let case = first_case(&package);
    assert_eq!(Vec::from_iter(case.files.keys()), ["common/grid.py", "task/evaluator.py", "task/notes.md"]);
    assert_eq!(case.driver.evaluator().unwrap().variables["SIZE"], "007");
}

#[test]
fn judges_are_among_the_models_and_the_rival_does_not_ask_them_again() {
    let config = "llm: {primary_model: writer, evaluator_models: [{name: critic, weight: 3}, {name: writer}]}\n\
        evaluator: {use_llm_feedback: true}";
    let (lines, package) = imported(&[("initial_program.py", ""), ("config.yaml", config)], Default::default());
    let judge = first_case(&package).driver.evaluator().unwrap().model_judge.clone().unwrap();
    assert_eq!((json!(judge.models), judge.weight), (json!({"critic": 3.0, "writer": 1.0}), 0.1));
    assert_eq!(package.plan.task.settings["openevolve"]["evaluator"]["use_llm_feedback"], false);
    let weights: Vec<_> = package.plan.models.unwrap().choices.into_iter().map(|it| (it.name, it.weight)).collect();
    assert_eq!(json!(weights), json!([["writer", 1.0], ["critic", 1e-9]]));
    assert!(lines.contains("rated by") && !lines.contains("Not honoured"), "{lines}");
}

#[test]
fn a_model_behind_a_program_is_named_and_the_task_is_taken() {
    let config = "llm: {provider: claude_code, models: [{name: sonnet}]}";
    let (lines, package) = imported(&[("initial_program.py", ""), ("config.yaml", config)], Default::default());
    assert!(package.plan.models.is_none() && lines.contains("cannot meter"), "{lines}");
}

#[test]
fn a_faulty_task_is_named_and_nothing_is_written() {
    for (path, text, parts) in [
        ("config.yaml", "evaluator:\n  timeout: soon", ["config.yaml:2:", "`evaluator.timeout`"]),
        ("config.yaml", "- a list", ["config.yaml:1:", "mapping"]),
        ("config.yaml", "evaluator: {evaluator_args: {api_key: x}}", ["config.yaml:1:", "holds an API key"]),
        ("initial_program.c", "", ["could be the seed", "--program"]),
    ] {
        let lab = Lab::new();
        lab.write(&format!("guess/{path}"), text);
        assert_says(run(&lab, Tool::Openevolve, &[task(&lab, "guess", 3, "")], Default::default()), &parts);
        assert!(!lab.dir().exists());
    }
    let lab = Lab::new();
    assert_says(run(&lab, Tool::Shinka, &[task(&lab, "guess", 3, "")], Default::default()), &["no evaluate.py"]);
    assert_says(run(&lab, Tool::Shinka, &[], Default::default()), &["nothing to import"]);
}
