//! Finds task folders, and in each the evaluator, the seed and the configuration, under their usual names or others.

use std::path::{Path, PathBuf};

use rsilab_input::wording::some_of;
use rsilab_input::{Error, bounds, files};

use super::Tool;
use super::evaluator_files::{is_output, is_tools_configuration};

/// How far below the given folder a task may lie.
const DEPTH: usize = 3;

struct UsualNames {
    evaluator: &'static str,
    /// What any evaluator's text holds.
    evaluator_mark: &'static str,
    seed_stem: &'static str,
    config_stem: &'static str,
}

fn usual_names(tool: Tool) -> UsualNames {
    match tool {
        Tool::Openevolve => UsualNames {
            evaluator: "evaluator.py",
            evaluator_mark: "def evaluate(",
            seed_stem: "initial_program",
            config_stem: "config",
        },
        Tool::Shinka => UsualNames {
            evaluator: "evaluate.py",
            evaluator_mark: "--program_path",
            seed_stem: "initial",
            config_stem: "shinka",
        },
    }
}

/// A folder that may hold a task.
pub struct Folder<'p> {
    pub path: &'p Path,
    pub names: Vec<String>,
    usual: UsualNames,
}

/// The source itself, unless it only holds the folders of tasks. `evaluator` is the name that the user gave.
pub fn task_folders(tool: Tool, source: &Path, evaluator: Option<&Path>) -> Result<Vec<PathBuf>, Error> {
    if source.is_file() {
        return Err(Error::unreadable(source.display(), "this is a file. Give the folder that holds the task."));
    }
    let found = tasks_below(tool, source, evaluator, DEPTH)?;
    Ok(if found.is_empty() { vec![source.into()] } else { found })
}

fn tasks_below(tool: Tool, path: &Path, evaluator: Option<&Path>, depth: usize) -> Result<Vec<PathBuf>, Error> {
    let folder = Folder::open(tool, path)?;
    if path.join(evaluator.unwrap_or(folder.usual.evaluator.as_ref())).is_file() {
        return Ok(vec![path.into()]);
    }
    let mut found = Vec::new();
    for inner in folder.names.iter().map(|name| path.join(name)).filter(|inner| depth > 0 && inner.is_dir()) {
        // A task may have any name, but the search goes no deeper into what runs leave behind.
        found.extend(tasks_below(tool, &inner, evaluator, if is_output(&inner) { 0 } else { depth - 1 })?);
    }
    if found.is_empty() && evaluator.is_none() && folder.evaluator().is_ok_and(|own| folder.seed(&own).is_ok()) {
        found.push(path.into());
    }
    Ok(found)
}

impl<'p> Folder<'p> {
    pub fn open(tool: Tool, path: &'p Path) -> Result<Self, Error> {
        Ok(Self { path, names: files::names_in(path)?, usual: usual_names(tool) })
    }

    pub fn evaluator(&self) -> Result<PathBuf, Error> {
        let UsualNames { evaluator, evaluator_mark, .. } = self.usual;
        let has_mark = |name: &str| {
            let is_mark = |line: &str| line.contains(evaluator_mark) && !line.contains("(self");
            name.ends_with(".py") && self.text(name).lines().any(is_mark)
        };
        let is_named_so = |name: &str| name.contains("eval") && !name.starts_with("test") && has_mark(name);
        let rules: [&dyn Fn(&str) -> bool; 3] = [&|name| name == evaluator, &is_named_so, &has_mark];
        let missing = format!("there is no {evaluator} or other evaluator here or in the folders below");
        self.only(&rules, "the evaluator", &missing, "--evaluator")
    }

    /// A file or a folder.
    pub fn seed(&self, evaluator: &Path) -> Result<PathBuf, Error> {
        let seed_stem = self.usual.seed_stem;
        let is_file = |name: &str| self.path.join(name).is_file() && !files::same(&self.path.join(name), evaluator);
        let is_usual = |name: &str| Path::new(name).file_stem().is_some_and(|stem| stem == seed_stem);
        let is_named_so =
            |name: &str| ["initial", "init_", "init.", "seed_", "seed."].iter().any(|it| name.starts_with(it));
        let is_data = |name: &str| ["csv", "json", "jsonl", "yaml", "yml"].contains(&&*files::extension(name.as_ref()));
        let has_block = |name: &str| {
            let is_marker =
                |line: &str| line.split_once("EVOLVE-BLOCK-START").is_some_and(|(before, _)| before.trim().len() < 5);
            !name.starts_with("best_") && !name.starts_with("README") && self.text(name).lines().any(is_marker)
        };
        let rules: [&dyn Fn(&str) -> bool; 7] = [
            &|name| is_file(name) && is_usual(name),
            &|name| name == seed_stem,
            &|name| is_file(name) && is_named_so(name) && files::is_code(name),
            &|name| is_file(name) && is_named_so(name) && !is_data(name),
            &|name| is_file(name) && has_block(name),
            &|name| is_file(name) && name.starts_with("initial"),
            &|name| self.path.join(name).is_dir() && (name.starts_with("initial") || name == "seed"),
        ];
        self.only(&rules, "the seed", &format!("there is no {seed_stem}.py or other seed here"), "--program")
    }

    /// Those with the usual name, the plain one first, and whether they have it. Else any others.
    pub fn configurations(&self) -> (Vec<String>, bool) {
        let is_yaml = |name: &String| ["yaml", "yml"].contains(&&*files::extension(name.as_ref()));
        let mut names: Vec<String> = self.names.iter().filter(|name| is_yaml(name)).cloned().collect();
        if names.iter().any(|name| name.starts_with(self.usual.config_stem)) {
            names.retain(|name| name.starts_with(self.usual.config_stem));
            names.sort_by_key(|name| Path::new(name).file_stem().is_none_or(|stem| stem != self.usual.config_stem));
            return (names, true);
        }
        for folder in ["config", "configs"] {
            let inner = files::names_in(&self.path.join(folder)).unwrap_or_default();
            names.extend(inner.into_iter().filter(is_yaml).map(|name| format!("{folder}/{name}")));
        }
        names.retain(|name| is_tools_configuration(&self.text(name)));
        (names, false)
    }

    /// The one name that meets the first rule that any name meets.
    fn only(&self, rules: &[&dyn Fn(&str) -> bool], what: &str, missing: &str, flag: &str) -> Result<PathBuf, Error> {
        let meeting = |rule: &&dyn Fn(&str) -> bool| Vec::from_iter(self.names.iter().filter(|name| rule(name)));
        let cause = match rules.iter().map(meeting).find(|names| !names.is_empty()).as_deref() {
            Some([only]) => return Ok(self.path.join(only)),
            Some(several) => format!("each of {} could be {what}", some_of(several, 6)),
            None => missing.into(),
        };
        Err(Error::unreadable(self.path.display(), format!("{cause}. Name it with {flag}.")))
    }

    /// Empty for what is not a text file.
    pub fn text(&self, name: &str) -> String {
        files::read_text(&self.path.join(name), bounds::CODE_BYTES).unwrap_or_default()
    }
}
