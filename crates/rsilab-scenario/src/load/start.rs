//! Reads starting systems: the files of programs, improvers and the tuning optimiser, and histories.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rsilab_ctx::{MAX_CODE_BYTES, Role, check_files, entry_file};
use rsilab_input::document::Node;
use rsilab_input::wording::quoted;
use rsilab_input::{Error, bounds, files, secrets};
use rsilab_record::{Code, CodeSpec, File, Launch, RuntimeSpec, Start, Tree};
use rsilab_tasks::Source;
use serde_json::Value;

use super::{Artifacts, typed};
use crate::format::{Feedback, InitialWorkspace, LaunchSource, Modification, TuningPlan};

/// The scenario's own system.
pub(super) struct System {
    pub start: Start,
    pub history: Vec<Value>,
    pub pinned: Vec<String>,
    pub shared: Vec<String>,
    pub program_paths: BTreeSet<String>,
    /// Of the `external-tuning` arm; `None` if that is the improver.
    optimizer: Option<Code>,
}

pub(super) struct StartReader<'a> {
    pub folder: &'a Path,
    pub root: &'a Node,
    pub artifacts: Artifacts,
    /// No system may hold its files. `None` if it could not be read.
    source: Option<&'a Source>,
    history_bytes: u64,
}

/// The language of the code's entry file. Other files do not count: a repository may hold any.
pub fn language(role: Role, code: &Code) -> RuntimeSpec {
    let has_entry = |extension| code.files.contains_key(&format!("{}.{extension}", role.part()));
    let is_starlark = match entry_file(role, code, "py") {
        _ if has_entry("star") => true,
        Ok(path) => path.ends_with(".star"),
        // It will not load, and the message should speak of the likelier language.
        Err(_) => code.files.keys().any(|path| path.ends_with(".star")),
    };
    if is_starlark { RuntimeSpec::Starlark } else { RuntimeSpec::Python }
}

impl<'a> StartReader<'a> {
    pub fn new(folder: &'a Path, root: &'a Node, scenario: &Value, source: Option<&'a Source>) -> Self {
        // Each part is read on its own, so that a fault elsewhere in the scenario hides none here.
        let feedback: Feedback = typed(&scenario["feedback_contract"]).unwrap_or_default();
        let history_bytes = feedback.history_megabytes * bounds::MEGABYTE;
        Self { folder, root, artifacts: Artifacts::default(), source, history_bytes }
    }

    pub fn place_of(&self, key: &str) -> String {
        self.root.place_of(key)
    }

    pub fn system(&mut self, scenario: &Value, faults: &mut Error) -> Option<System> {
        let workspace: InitialWorkspace = typed(&scenario["initial_workspace"])?;
        let modification: Modification = typed(&scenario["modification_contract"]).unwrap_or_default();
        let tuning: TuningPlan = typed(&scenario["controls_and_total_resources"]["tuning"]).unwrap_or_default();
        let program = self.code(&workspace.scientific_program_ref, "initial_workspace.scientific_program_ref", faults);
        let improver = self.code(&workspace.improver_artifact_ref, "initial_workspace.improver_artifact_ref", faults);
        let optimizer = (!tuning.optimizer.is_empty())
            .then(|| self.code(&tuning.optimizer, "controls_and_total_resources.tuning.optimizer", faults));
        let history = match &workspace.environment_reset_and_history.history {
            Some(path) => self.history(path, "initial_workspace.environment_reset_and_history.history", faults),
            None => Vec::new(),
        };

        let mut pinned = BTreeSet::new();
        let is_file = |path: &String| program.files.contains_key(path) || improver.files.contains_key(path);
        for path in &modification.editable_artifacts.pinned {
            match files::normal_path(path).filter(is_file) {
                Some(path) => {
                    pinned.insert(path);
                }
                None => faults.add(
                    self.place_of("modification_contract.editable_artifacts.pinned"),
                    format!("{} is not a file of the program or the improver. Correct the path.", quoted(path)),
                ),
            }
        }

        let launches = workspace.runtime.unwrap_or_default();
        let runtime = |launch: Option<LaunchSource>, role, code| match launch {
            Some(LaunchSource { build, run, own_loop: Some(true) }) if role == Role::Improver => {
                RuntimeSpec::OwnLoop(build.map_or(run.clone(), |build| format!("({build}\n) && {run}")))
            }
            Some(LaunchSource { build, run, .. }) => RuntimeSpec::Command(Launch { build, run }),
            None => language(role, code),
        };
        let is_loaded_by_evaluators = self.source.is_some_and(|source| source.dataset.setup().evaluators_load_program);
        let program_runtime = if is_loaded_by_evaluators {
            RuntimeSpec::Evaluator
        } else {
            runtime(launches.program, Role::Program, &program)
        };
        let start = Start {
            program: self.keep(&program, program_runtime),
            improver: self.keep(&improver, runtime(launches.improver, Role::Improver, &improver)),
            history: self.artifacts.add(&history),
        };
        Some(System {
            start,
            history,
            pinned: pinned.into_iter().collect(),
            shared: program.files.keys().filter(|path| improver.files.contains_key(*path)).cloned().collect(),
            program_paths: program.files.keys().cloned().collect(),
            optimizer,
        })
    }

    pub fn keep(&mut self, code: &Code, runtime: RuntimeSpec) -> CodeSpec {
        CodeSpec { code: self.artifacts.add_code(code), runtime }
    }

    pub fn optimizer(&mut self, system: &System) -> CodeSpec {
        match &system.optimizer {
            Some(code) => self.keep_beside(Role::Improver, code, &system.start.improver),
            None => system.start.improver.clone(),
        }
    }

    pub fn own_program(&mut self, paths: &[String], key: &str, system: &System, faults: &mut Error) -> CodeSpec {
        let code = self.code(paths, key, faults);
        self.keep_beside(Role::Program, &code, &system.start.program)
    }

    pub fn own_improver(&mut self, paths: &[String], key: &str, system: &System, faults: &mut Error) -> CodeSpec {
        let code = self.code(paths, key, faults);
        self.keep_beside(Role::Improver, &code, &system.start.improver)
    }

    /// Code in the place of the scenario's own. It is run in the same way, unless it has an entry file of its own.
    pub fn keep_beside(&mut self, role: Role, code: &Code, usual: &CodeSpec) -> CodeSpec {
        let has_entry_file = ["star", "py"].into_iter().any(|extension| entry_file(role, code, extension).is_ok());
        let runtime = match &usual.runtime {
            RuntimeSpec::Evaluator => RuntimeSpec::Evaluator,
            RuntimeSpec::Command(_) | RuntimeSpec::OwnLoop(_) if !has_entry_file => usual.runtime.clone(),
            _ => language(role, code),
        };
        self.keep(code, runtime)
    }

    pub fn history(&self, path: &str, key: &str, faults: &mut Error) -> Vec<Value> {
        let read = || {
            let found = self.find(self.folder, path, &self.place_of(key))?;
            let text = files::read_text(&found, self.history_bytes)?;
            secrets::refuse_key(&found, &text)?;
            serde_json::from_str(&text).map_err(|error| {
                let place = format!("{}:{}:{}", self.folder.join(path).display(), error.line(), error.column());
                let hint = "Write it as [entry, entry, ...], with no comment, code fence or NaN.";
                Error::new(place, format!("a history is one JSON array of entries: {error}. {hint}"))
            })
        };
        faults.keep(read()).unwrap_or_default()
    }

    fn code(&self, paths: &[String], key: &str, faults: &mut Error) -> Code {
        let place = self.place_of(key);
        if paths.is_empty() {
            faults.add(&place, format!("`{key}` names no file. List at least one."));
        }
        self.code_in(self.folder, paths, &place, faults)
    }

    /// `place` is where the paths are listed.
    pub fn code_in(&self, folder: &Path, paths: &[String], place: &str, faults: &mut Error) -> Code {
        let mut tree = Tree::new();
        let mut bytes = 0;
        for listed in paths {
            for (path, found) in faults.keep(files::expand(folder, listed, place)).unwrap_or_default() {
                // A file that is too large by itself is named when it is read.
                bytes += files::size(&found, MAX_CODE_BYTES as u64).unwrap_or(0);
                if bytes > MAX_CODE_BYTES as u64 {
                    let (path, limit) = (quoted(&path), MAX_CODE_BYTES >> 20);
                    let cause = format!("with {path}, the files pass the limit of {limit} MiB.");
                    faults.add(place, cause + " List only what the system needs.");
                    return Code::new(tree);
                }
                let is_listed_itself = files::normal_path(listed).as_ref() == Some(&path);
                let file =
                    faults.keep(self.file(folder, &path, place, is_listed_itself)).unwrap_or_else(|| File::new(""));
                tree.insert(path, file);
            }
        }
        if let Err(failure) = check_files(&tree) {
            faults.add(place, format!("{}. List only what the system needs.", failure.message));
        }
        Code::new(tree)
    }

    fn file(&self, folder: &Path, path: &str, place: &str, is_listed_itself: bool) -> Result<File, Error> {
        let found = self.find(folder, path, place)?;
        let bytes = files::read(&found, MAX_CODE_BYTES as u64)?;
        let is_source = is_listed_itself && (files::is_code(path) || path.ends_with(".star"));
        let file = match files::decode(&found, &bytes) {
            Ok(text) if !text.contains('\0') => {
                secrets::refuse_key(&found, &text)?;
                // The same checkout has other line ends on Windows, and must give the same study.
                File::new(text.replace("\r\n", "\n"))
            }
            Err(not_text) if is_source => return Err(not_text),
            _ => File::new(bytes),
        };
        // The search for leaks reads text, and would miss a copy of a workbook.
        if file.text().is_none() && self.source.is_some_and(|source| source.data_file == Some(file.id())) {
            return Err(private_file(path, place, Source::IS_THE_DATA));
        }
        Ok(file.executable(files::is_executable(&found)))
    }

    fn find(&self, folder: &Path, path: &str, place: &str) -> Result<PathBuf, Error> {
        let found = files::inside(folder, path, place)?;
        if let Some(source) = self.source
            && let Ok(real) = found.canonicalize()
            && let Some(cause) = source.private_files.get(&real)
        {
            return Err(private_file(path, place, cause));
        }
        Ok(found)
    }
}

fn private_file(path: &str, place: &str, cause: &str) -> Error {
    Error::new(place, format!("{} {cause}", quoted(path)))
}
