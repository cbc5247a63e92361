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
    lab.write("pack/evaluate.py", "from shinka.core import run_shinka_eval\nfrom shinka.llm import LLMClient\n");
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
    for part in ["max_api_costs", "mystery", "shinka.llm", "go.py"] {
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
fn a_seed_in_another_language_needs_together() {
    let lab = Lab::new();
    let sources = [task(&lab, "sort", 1, "")];
    lab.write("sort/main.rs", "fn main() {}");
    let options = ImportOptions { program: Some("main.rs".into()), ..Default::default() };
    assert_says(run(&lab, Tool::Openevolve, &sources, options.clone()), &["main.rs", "--together"]);
    run(&lab, Tool::Openevolve, &sources, ImportOptions { together: true, ..options }).unwrap();
    assert!(lab.load().unwrap().plan.task.is_unisolated);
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
