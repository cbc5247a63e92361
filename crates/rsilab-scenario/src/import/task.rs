//! Finds task folders, and in each the seed, the evaluator and the configuration.

use std::path::{Path, PathBuf};

use rsilab_input::table::tidy;
use rsilab_input::wording::{quoted, some_of};
use rsilab_input::{Error, bounds, files, secrets};
use rsilab_record::Tree;
use rsilab_tasks::command;

use super::config::{Config, Settings};
use super::{ImportOptions, Tool, evaluator_files, openevolve, shinka};

pub struct Task {
    pub name: String,
    pub folder: PathBuf,
    pub seed_name: String,
    pub seed: String,
    /// The evaluator's path among the files.
    pub script: String,
    pub files: Tree,
    pub settings: Settings,
    pub lines: Vec<String>,
}

impl Task {
    /// Where its evaluator lies in the scenario.
    pub fn home(&self) -> String {
        format!("evaluators/{}", self.name)
    }
}

/// A tool's usual file names.
struct UsualNames {
    evaluator: &'static str,
    seed_stem: &'static str,
    config_stem: &'static str,
}

fn usual_names(tool: Tool) -> UsualNames {
    match tool {
        Tool::Openevolve => {
            UsualNames { evaluator: "evaluator.py", seed_stem: "initial_program", config_stem: "config" }
        }
        Tool::Shinka => UsualNames { evaluator: "evaluate.py", seed_stem: "initial", config_stem: "shinka" },
    }
}

/// At least one task, in the order of their names.
pub fn read_all(tool: Tool, sources: &[PathBuf], options: &ImportOptions) -> Result<Vec<Task>, Error> {
    let mut folders = Vec::new();
    for source in sources {
        folders.extend(task_folders(tool, source, options)?);
    }
    let mut tasks = Vec::<Task>::new();
    let mut faults = Error::default();
    let mut bytes = 0;
    for folder in folders {
        let Some(task) = faults.keep(read(tool, &folder, options)) else { continue };
        if tasks.iter().any(|other| other.name == task.name) {
            faults.add(folder.display(), format!("two tasks are named {}. Rename one folder.", quoted(&task.name)));
        }
        bytes += task.files.values().map(|file| file.bytes().len() as u64).sum::<u64>();
        command::refuse_too_much(bytes, &folder.display().to_string())?;
        tasks.push(task);
    }
    if sources.is_empty() {
        faults.add("import", "there is nothing to import. Give a task's folder.");
    }
    tasks.sort_by(|a, b| a.name.cmp(&b.name));
    faults.or(tasks)
}

fn task_folders(tool: Tool, source: &Path, options: &ImportOptions) -> Result<Vec<PathBuf>, Error> {
    if source.is_file() {
        return Err(Error::unreadable(source.display(), "this is a file. Give the folder that holds the task."));
    }
    let evaluator = options.evaluator.as_deref().unwrap_or(Path::new(usual_names(tool).evaluator));
    let is_task = |folder: &PathBuf| folder.join(evaluator).is_file();
    let inner: Vec<PathBuf> = files::names_in(source)?
        .iter()
        .map(|name| source.join(name))
        .filter(|path| path.is_dir())
        .filter(is_task)
        .collect();
    Ok(if inner.is_empty() || is_task(&source.into()) { vec![source.into()] } else { inner })
}

fn read(tool: Tool, folder: &Path, options: &ImportOptions) -> Result<Task, Error> {
    let usual_names = usual_names(tool);
    let names = files::names_in(folder)?;
    let given = |path: &PathBuf| Some(folder.join(path)).filter(|own| own.exists()).unwrap_or(path.clone());
    let evaluator = options.evaluator.as_ref().map_or(folder.join(usual_names.evaluator), given);
    if !evaluator.is_file() && options.evaluator.is_none() {
        let cause = format!(
            "there is no {} here or one folder down. Name the evaluator with --evaluator.",
            usual_names.evaluator
        );
        return Err(Error::unreadable(folder.display(), cause));
    }
    let seed_path = options.program.as_ref().map(given).map_or_else(|| find_seed(folder, &names, &usual_names), Ok)?;
    let seed = files::read_text(&seed_path, bounds::CODE_BYTES)?.replace("\r\n", "\n");
    secrets::refuse_key(&seed_path, &seed)?;
    if seed_path.extension().is_none_or(|extension| extension != "py") && !options.together {
        let cause = "this seed is not Python, so it cannot be kept apart from its evaluator. Pass --together to run \
                     both in one sandbox, which forfeits assessment_integrity.";
        return Err(Error::new(seed_path.display(), cause));
    }
    if files::same(&seed_path, &evaluator) {
        return Err(Error::new(evaluator.display(), "one file cannot be both seed and evaluator. Name two files."));
    }

    let launcher = if tool == Tool::Shinka { shinka::Launcher::find(folder, &names) } else { None };
    let is_config = |name: &&String| {
        name.starts_with(usual_names.config_stem) && ["yaml", "yml"].contains(&&*files::extension(name.as_ref()))
    };
    let configs: Vec<&String> = names.iter().filter(is_config).collect();
    let is_launched = |name: &&&String| launcher.as_ref().is_some_and(|launcher| launcher.text.contains(name.as_str()));
    // The plain name sorts first.
    let usual = configs.iter().find(is_launched).or(configs.first()).map(|name| folder.join(name));
    let config_path = options.config.as_ref().map(given).or(usual);
    let mut config = Config::read(config_path.as_deref())?;
    let settings = match tool {
        Tool::Openevolve => openevolve::settings(&mut config, folder, &seed_path),
        Tool::Shinka => shinka::settings(&mut config, launcher.as_ref()),
    };
    let mut settings = config.finish(settings)?;

    let repeats_key = |text: &String| settings.literal_keys.iter().any(|key| text.contains(key));
    if repeats_key(&seed) || settings.description.as_ref().is_some_and(repeats_key) {
        let cause = "the seed or the description repeats the configuration's API key. Remove it there.";
        return Err(Error::new(folder.display(), cause));
    }

    let mut withheld = vec![seed_path.clone()];
    withheld.extend(config_path.clone().into_iter().chain(launcher.map(|launcher| launcher.path)));
    let chosen = evaluator_files::choose(&evaluator, &withheld, &settings.literal_keys)?;
    settings.not_honoured.extend(chosen.not_honoured);

    let seed_name = file_name(&seed_path);
    let script = file_name(&evaluator);
    let config_name = config_path.as_deref().map(file_name);
    let read =
        config_name.as_deref().map_or("no configuration".into(), |name| format!("the configuration {}", quoted(name)));
    let mut lines =
        vec![format!("Read the seed {}, the evaluator {} and {read}.", quoted(&seed_name), quoted(&script))];
    let others: Vec<_> = configs.iter().filter(|name| Some(**name) != config_name.as_ref()).collect();
    if options.config.is_none() && !others.is_empty() {
        lines.push(format!("--config chooses another: {}.", some_of(others, 6)));
    }
    lines.extend(chosen.lines);
    if settings.description.is_none() {
        lines.push("The task has no description. Write one under `description`, for the model to read.".into());
    }
    if names.iter().any(|name| name == "requirements.txt") && options.python.is_none() {
        lines.push("Install the task's requirements.txt, and name that environment with --python.".into());
    }
    let name = tidy(&file_name(&folder.canonicalize().unwrap_or(folder.into()))).replace(['\\', ':'], "_");
    let name = if name.is_empty() { "task".into() } else { name };
    Ok(Task { name, folder: folder.into(), seed_name, seed, script, files: chosen.files, settings, lines })
}

fn find_seed(folder: &Path, names: &[String], usual_names: &UsualNames) -> Result<PathBuf, Error> {
    let mut seeds: Vec<_> =
        names.iter().filter(|name| name.starts_with("initial") && folder.join(name).is_file()).collect();
    let is_usual = |name: &&String| Path::new(name).file_stem().is_some_and(|stem| stem == usual_names.seed_stem);
    if seeds.iter().any(is_usual) {
        seeds.retain(is_usual);
    }
    let cause = match seeds[..] {
        [only] => return Ok(folder.join(only)),
        [] => format!("there is no {}.py or other seed here", usual_names.seed_stem),
        _ => format!("each of {} could be the seed", some_of(seeds, 6)),
    };
    Err(Error::unreadable(folder.display(), format!("{cause}. Name it with --program.")))
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
