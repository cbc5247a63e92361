//! The starting program, and those of its evaluator's files that it needs.
//!
//! Invariant: a file is shared with the candidate only if the seed holds it, imports it or names it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use rsilab_ctx::MAX_CODE_BYTES;
use rsilab_input::{Error, bounds, files, secrets};
use rsilab_record::{File, Files, Tree};

use super::evaluator_files::is_output;
use super::names::Folder;
use super::task::file_name;
use super::{python, remarks};

/// In a folder, a longer file is a library or data. The bundled improver would refuse every program that had it.
const EDITABLE_BYTES: usize = 100_000;

/// Every path starts with its name.
pub struct Seed {
    pub name: String,
    pub texts: Files,
    /// What a folder holds that no improver edits.
    pub fixed: Tree,
}

/// Each with its path inside the folder. None is read until all are known to fit.
fn files_within_limit(folder: &Path) -> Result<Vec<(String, PathBuf)>, Error> {
    let (mut found, mut bytes) = (Vec::new(), 0);
    for inner in files::listing(folder, &|folder| !is_output(folder))? {
        let place = files::inside(folder, &inner, &folder.display().to_string())?;
        if place.is_file() {
            bytes += files::size(&place, bounds::EVALUATOR_BYTES)?;
            found.push((inner, place));
        }
    }
    let cause = format!("the seed's files pass {} MiB. Keep only what the program needs.", MAX_CODE_BYTES >> 20);
    if bytes > MAX_CODE_BYTES as u64 { Err(Error::new(folder.display(), cause)) } else { Ok(found) }
}

impl Seed {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let mut seed = Self { name: file_name(path), texts: Files::new(), fixed: Tree::new() };
        if !path.is_dir() {
            seed.texts.insert(seed.name.clone(), text(path)?);
            return Ok(seed);
        }
        for (inner, place) in files_within_limit(path)? {
            let file = files::read_file(&place, bounds::EVALUATOR_BYTES)?;
            let name = format!("{}/{inner}", seed.name);
            if file.text().is_some_and(|text| text.len() <= EDITABLE_BYTES) {
                seed.texts.insert(name, text(&place)?);
            } else {
                secrets::refuse_key(&place, file.text().unwrap_or_default())?;
                seed.fixed.insert(name, file);
            }
        }
        if seed.texts.is_empty() {
            return Err(Error::new(path.display(), "this folder has no text to edit. Name the seed with --program."));
        }
        Ok(seed)
    }

    /// One file is the same program under any name.
    pub fn is_like(&self, other: &Self) -> bool {
        if self.is_folder() || other.is_folder() {
            self.texts == other.texts
        } else {
            self.texts.values().eq(other.texts.values())
        }
    }

    pub fn is_folder(&self) -> bool {
        !self.texts.contains_key(&self.name)
    }

    /// The modules that it imports, directly or not, and the files that it names. `files` hold the evaluator at `script`.
    pub fn needs(&self, files: &Tree, script: &str) -> BTreeSet<String> {
        let home = script.strip_suffix(&file_name(script.as_ref())).unwrap_or_default();
        let own = |path: &str| files.get(&format!("{home}{path}")).filter(|_| format!("{home}{path}") != script);
        let imported_from = |mut open: Vec<(String, String)>| {
            let mut found = BTreeSet::new();
            while let Some((path, code)) = open.pop() {
                for module in python::imported_files(&path, &code) {
                    if let Some(code) = own(&module).and_then(File::text).filter(|_| found.insert(module.clone())) {
                        open.push(reader(&module, code));
                    }
                }
            }
            found
        };
        let code = self.texts.iter().filter(|(path, _)| files::is_code(path));
        let mut readers: Vec<_> = code.map(|(path, code)| reader(path, code)).collect();
        let modules = imported_from(readers.iter().filter(|(path, _)| path.ends_with(".py")).cloned().collect());
        let evaluator = files.get(script).and_then(File::text).unwrap_or_default();
        let evaluators = imported_from(vec![(String::new(), evaluator.into())]);
        // What a module of the evaluator's names may be its answers.
        readers.extend(modules.difference(&evaluators).filter_map(|module| Some(reader(module, own(module)?.text()?))));
        let is_other = |path: &&str| !Path::new(path).starts_with(&self.name) && own(path).is_some();
        let others: Vec<&str> = files.keys().filter_map(|path| path.strip_prefix(home)).filter(is_other).collect();
        let named = readers.iter().flat_map(|(path, code)| named_by(path, code, &others));
        let needed = modules.iter().chain(self.fixed.keys()).map(String::as_str).chain(named);
        needed.map(|path| format!("{home}{path}")).collect()
    }
}

/// A file's path, and the part of its code that runs when an evaluator loads it.
fn reader(path: &str, code: &str) -> (String, String) {
    // C's `#include` would pass for a comment of Python's.
    (path.into(), python::body(&remarks::without(path, code)).replace("#include", "include"))
}

/// Of files with one name, only those that fit best: code that reads `train/y.csv` does not get `test/y.csv`.
fn named_by<'p>(reader: &str, code: &str, paths: &[&'p str]) -> Vec<&'p str> {
    let fit = |path: &str| {
        let is_reached =
            |folder: &&Path| Path::new(reader).starts_with(folder) || python::quotes(code, &file_name(folder));
        let folders: Vec<&Path> = Path::new(path).ancestors().skip(1).collect();
        let is_named = python::uses(code, &file_name(path.as_ref())) && folders.iter().all(is_reached);
        is_named.then(|| (path.contains('/') && python::uses(code, path), folders.len()))
    };
    let fitting: Vec<_> = paths.iter().filter_map(|path| Some((*path, fit(path)?))).collect();
    let mut best = BTreeMap::new();
    for (path, fit) in &fitting {
        let own = best.entry(file_name(path.as_ref())).or_insert(*fit);
        *own = (*own).max(*fit);
    }
    fitting.into_iter().filter(|(path, fit)| best[&file_name(path.as_ref())] == *fit).map(|(path, _)| path).collect()
}

/// Neither tool takes a folder, so a task's launch script writes it as one text. This is `FILE:NAME` of the function
/// whose result that script writes.
pub fn packing_function(folder: &Folder<'_>, files: &Tree) -> Option<String> {
    let scripts = folder.names.iter().filter(|name| name.ends_with(".py")).map(|name| folder.text(name));
    let mut launchers =
        scripts.filter(|text| ["OpenEvolve(", "run_evolution(", "EvolutionConfig("].iter().any(|it| text.contains(it)));
    launchers.find_map(|text| {
        let written = [".write_text(", ".write("].into_iter().flat_map(|call| text.split(call).skip(1));
        written.filter_map(|rest| rest.split_once('(')?.0.trim().rsplit('.').next()).find_map(|name| {
            let definition = format!("def {name}(");
            let defines = |text: &str| text.lines().any(|line| line.starts_with(&definition));
            files.iter().find(|(_, file)| file.text().is_some_and(defines)).map(|(path, _)| format!("{path}:{name}"))
        })
    })
}

fn text(path: &Path) -> Result<String, Error> {
    let text = files::read_text(path, bounds::CODE_BYTES)?.replace("\r\n", "\n");
    secrets::refuse_key(path, &text)?;
    Ok(text)
}
