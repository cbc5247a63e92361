//! Turns task folders written for OpenEvolve or ShinkaEvolve into a scenario that runs as it is.
//!
//! Invariant: the source is only read. A setting is carried over or named as not honoured, and no key is copied.

mod config;
mod evaluator_files;
mod measures;
mod names;
mod openevolve;
mod python;
mod remarks;
mod seed;
mod shared_state;
mod shinka;
mod task;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use rsilab_input::wording::{count, quoted, some_of};
use rsilab_input::{Error, files, secrets};
use rsilab_record::{Direction, Files, Tree};
use rsilab_tasks::command::{self, CommandSource, EvaluatorSource};
use rsilab_tasks::{Source, leakage};
use serde::Serialize;

use self::openevolve::JUDGES_WEIGHT;
use self::seed::Seed;
use self::task::Task;
use crate::format::{FILE_NAME, ModelSource, Problem, RuntimeSource, Scenario, SourceManifest};
use crate::init::split::Split;
use crate::init::{Starter, folder, template};
use crate::{defaults, load};

const UNKNOWN_MARGIN: &str = "The margin is unknown, so a study can show a gain or harm, but never that there is no \
    meaningful effect. For that, set `smallest_meaningful_effect` before you run.";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tool {
    Openevolve,
    Shinka,
}

#[derive(Clone, Debug, Default)]
pub struct ImportOptions {
    /// The seed, the evaluator and the configuration, where they do not have the usual names. A relative path is
    /// looked for in the task's folder first.
    pub program: Option<PathBuf>,
    pub evaluator: Option<PathBuf>,
    pub config: Option<PathBuf>,
    /// Files and folders that the evaluator needs, besides those that are found in its own folder.
    pub included: Vec<PathBuf>,
    /// For the evaluator's environment.
    pub variables: BTreeMap<String, String>,
    /// Runs each candidate in its evaluator's sandbox.
    pub together: bool,
    pub python: Option<PathBuf>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Imported {
    /// The path of `scenario.yaml`.
    pub scenario: String,
    pub tool: Tool,
    pub tasks: Vec<String>,
    pub development: Vec<String>,
    #[serde(rename = "final")]
    pub held_out: Vec<String>,
    pub attempts: u64,
    pub models: Vec<String>,
    /// Settings and imports that have an effect in the other tool and none here.
    pub not_honoured: Vec<String>,
    /// All of this and any warnings, as sentences for the terminal.
    pub lines: Vec<String>,
}

pub fn import(
    tool: Tool,
    sources: &[PathBuf],
    dir: &Path,
    options: &ImportOptions,
    improver: &Files,
) -> Result<Imported, Error> {
    folder::refuse_existing(dir)?;
    for (name, value) in &options.variables {
        if secrets::names_a_key(name) || secrets::line_of_key(&format!("{name} {value}")).is_some() {
            return Err(Error::new(
                "--variable",
                "a scenario enters the evidence, so it cannot hold a key. Leave it out.",
            ));
        }
    }
    let tasks = task::read_all(tool, sources, options)?;
    let shares_seed = tasks.iter().all(|task| task.seed.is_like(&tasks[0].seed));
    let seeds = || tasks.iter().map(|task| (task, if shares_seed { &tasks[0].seed } else { &task.seed }));
    let program_folder = |task: &Task, seed: &Seed| {
        let folder = if shares_seed { String::new() } else { format!("{}/", task.name) };
        // A file in both lists would be shared by program and improver.
        if improver.contains_key(&format!("{folder}{}", seed.name)) { format!("seed/{folder}") } else { folder }
    };
    let cases: Vec<_> = seeds().map(|(task, seed)| case(tool, task, program_folder(task, seed) + &seed.name)).collect();
    let mut program = Files::new();
    for (task, seed) in seeds() {
        program.extend(seed.texts.iter().map(|(path, text)| (program_folder(task, seed) + path, text.clone())));
    }
    let starter = Starter::new(program, improver.clone());

    let assemble =
        |(case, task): (_, &Task)| command::assemble(case, task.files.clone(), &task.folder.display().to_string());
    let mut source = command::source(cases.iter().zip(&tasks).map(assemble).collect::<Result<_, _>>()?);
    let same_family = leakage::duplicate_families(&source.dataset);
    source.merge(&same_family);
    let split = Split::draw(&source);
    // A final task must not shape how the system develops.
    let is_developed = |task: &&Task| split.development.iter().any(|family| family == source.family(&task.name));
    let primary = tasks.iter().find(is_developed).unwrap_or(&tasks[0]);

    let mut lines = task_lines(&tasks);
    lines.extend(
        same_family.iter().map(|names| format!("{} have one evaluator, so they are one family.", some_of(names, 8))),
    );
    lines.extend(split_lines(&source, &split, shares_seed));
    let development = split.development.clone();
    let held_out = split.held_out.clone();
    let origin = Some("Computed by the task's own evaluator.".into());
    let manifest = SourceManifest { same_family, origin, ..SourceManifest::new(&source.dataset, cases) };
    let mut scenario = template::scenario(dir, problem(&tasks, primary), manifest, &source.dataset, split, &starter);
    let attempts = primary.settings.iterations.min(defaults::MAX_IMPORTED_ATTEMPTS);
    carry_over(&mut scenario, &tasks, primary, attempts, options);
    lines.extend(size_lines(primary, source.dataset.defaults().arms.len(), attempts));
    lines.extend(model_lines(primary));
    lines.push(UNKNOWN_MARGIN.into());
    let not_honoured = not_honoured(&tasks, primary);
    if !not_honoured.is_empty() {
        lines.push(format!("Not honoured: {}.", not_honoured.join("; ")));
        lines.push(
            "That is of the bundled improver. The tool itself, as a rival in `compare`, reads the task's settings."
                .into(),
        );
    }

    let mut copies = Tree::new();
    for task in &tasks {
        copies.extend(task.files.iter().map(|(path, file)| (format!("{}/{path}", task.home()), file.clone())));
    }
    folder::write(dir, &scenario, &starter, copies)?;
    Ok(Imported {
        scenario: dir.join(FILE_NAME).display().to_string(),
        tool,
        tasks: tasks.iter().map(|task| task.name.clone()).collect(),
        development,
        held_out,
        attempts,
        models: primary.settings.models.iter().map(|model| model.name.clone()).collect(),
        not_honoured,
        lines,
    })
}

fn case(tool: Tool, task: &Task, program: String) -> CommandSource {
    let description = task.settings.description.clone().unwrap_or_default();
    let features = [("description".into(), description.into()), ("program".into(), program.as_str().into())].into();
    let evaluator = EvaluatorSource { program, ..task.settings.evaluator.clone() };
    let outermost: BTreeSet<&str> = task.files.keys().filter_map(|path| path.split('/').next()).collect();
    CommandSource {
        id: task.name.clone(),
        features,
        folder: Some(task.home()),
        files: outermost.into_iter().map(String::from).collect(),
        openevolve: (tool == Tool::Openevolve).then(|| evaluator.clone()),
        shinka: (tool == Tool::Shinka).then_some(evaluator),
        ..CommandSource::default()
    }
}

fn problem(tasks: &[Task], primary: &Task) -> Problem {
    let is_shared = tasks.iter().all(|task| task.settings.description == primary.settings.description);
    let general = "Improve the program, so that each case's evaluator gives it a higher score.";
    Problem {
        description: Some(primary.settings.description.clone().filter(|_| is_shared).unwrap_or(general.into())),
        outcome: "combined_score".into(),
        unit: None,
        direction: Direction::Maximize,
        // Another tool's scores have no known range.
        failure_score: None,
        settings: primary.settings.improver.clone(),
    }
}

fn carry_over(scenario: &mut Scenario, tasks: &[Task], primary: &Task, attempts: u64, options: &ImportOptions) {
    let python = options.python.as_ref().map(|path| files::interpreter(Path::new(""), path).display().to_string());
    scenario.initial_workspace.runtime = Some(RuntimeSource { python, ..RuntimeSource::default() });
    let timeouts = tasks.iter().map(|task| task.settings.timeout.unwrap_or(defaults::IMPORTED_SECONDS_PER_CASE));
    scenario.feedback_contract.seconds_per_case = timeouts.reduce(f64::max);
    let repetitions = &mut scenario.analysis_plan.independent_group_count_and_repetitions;
    repetitions.seed = primary.settings.seed.or(repetitions.seed);
    let controls = &mut scenario.controls_and_total_resources;
    controls.budget.attempts = Some(attempts);
    controls.models.clone_from(&primary.settings.models);
    // Another task's judges must be among the study's models too.
    for task in tasks {
        let judges = task.settings.evaluator.model_judge.iter().flat_map(|judge| &judge.models);
        for judge in judges.filter_map(|name| task.settings.models.iter().find(|model| model.name == *name)) {
            if controls.models.iter().all(|model| model.name != judge.name) {
                controls.models.push(ModelSource { weight: Some(JUDGES_WEIGHT), ..judge.clone() });
            }
        }
    }
    controls.model_calls = Some(primary.settings.calls.clone());
}

/// With several tasks, each line says which it concerns.
fn labelled(tasks: &[Task], task: &Task, line: &str) -> String {
    if tasks.len() == 1 { line.into() } else { format!("{}: {line}", task.name) }
}

fn task_lines(tasks: &[Task]) -> Vec<String> {
    tasks.iter().flat_map(|task| task.lines.iter().map(|line| labelled(tasks, task, line))).collect()
}

fn split_lines(source: &Source, split: &Split, shares_seed: bool) -> Vec<String> {
    let mut lines = source.warnings.clone();
    if split.held_out.is_empty() {
        lines.push(
            "This is one family, so nothing is held back. A study can show development scores and whether a \
             revised improver took over. It cannot claim progress on unseen tasks, transfer, improvement ability or \
             an overall effect: import several different tasks for those."
                .into(),
        );
        return lines;
    }
    lines.push(load::split_sentence(split.development.len(), split.held_out.len()));
    lines.extend(split.limit(source));
    lines.push(split.workspace_sentence());
    if !shares_seed {
        lines.push(
            "The seeds differ, so each task has its own program file. A held-out task's own program is then never \
             developed: its final score is its seed's, and only the test of improvement ability can show a gain there."
                .into(),
        );
    }
    lines
}

fn size_lines(primary: &Task, arms: usize, attempts: u64) -> Vec<String> {
    let iterations = primary.settings.iterations;
    let lineages = defaults::lineages(true);
    let lowered = if iterations > attempts { format!(", not the task's {iterations}") } else { String::new() };
    let mut lines = vec![format!(
        "With a model, each of {arms} arms runs {lineages} lineages of {}{lowered}. That is {} attempts, and most \
         call the model. --arms, --lineages and --attempts change it.",
        count(attempts as usize, "attempt"),
        arms as u64 * u64::from(lineages) * attempts
    )];
    if attempts < defaults::ATTEMPTS {
        lines.push(format!(
            "In so few attempts the improver seldom revises itself. For a claim about recursion, give --attempts {}.",
            defaults::ATTEMPTS
        ));
    }
    lines
}

fn model_lines(primary: &Task) -> Vec<String> {
    if primary.settings.models.is_empty() {
        return vec!["No model was carried over. `rsilab run` takes --model and --model-url.".into()];
    }
    let line = |model: &ModelSource| {
        let url = model.url.as_deref().unwrap_or_default();
        let key = model.key_variable.as_deref().unwrap_or_default();
        format!("Model {} at {url}, with the key in {key}. `rsilab check` says if it is sent.", quoted(&model.name))
    };
    primary.settings.models.iter().map(line).collect()
}

fn not_honoured(tasks: &[Task], primary: &Task) -> Vec<String> {
    let mut named = Vec::new();
    for task in tasks {
        let own = &task.settings;
        let used = &primary.settings;
        named.extend(own.not_honoured.iter().map(|setting| labelled(tasks, task, setting)));
        let differences = [
            ("iterations", own.iterations != used.iterations),
            ("seed", own.seed != used.seed),
            ("models", own.models != used.models || own.calls != used.calls),
            ("search settings", own.improver != used.improver),
        ];
        for (what, _) in differences.into_iter().filter(|(_, differs)| *differs) {
            named.push(labelled(
                tasks,
                task,
                &format!("its {what} (a scenario has one set, here from {})", primary.name),
            ));
        }
        if tasks.iter().any(|other| other.settings.timeout > own.timeout) && own.timeout.is_some() {
            named.push(labelled(tasks, task, "its timeout (every case gets the longest)"));
        }
    }
    named
}
