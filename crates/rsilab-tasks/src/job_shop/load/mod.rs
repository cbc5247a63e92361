//! Reads instances from a file or a folder.

mod entry;
mod json;
mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use rsilab_input::document::{self, starts_like_json};
use rsilab_input::wording::{count, folded, quoted, some_of};
use rsilab_input::{Error, bounds, files};

pub use self::entry::Entry;
use super::JobShop;
use crate::{Dataset, Source};

/// In a folder, files with other extensions are passed over.
const EXTENSIONS: [&str; 12] =
    ["", "txt", "text", "jsp", "jss", "jssp", "dat", "data", "in", "json", "jsonl", "ndjson"];
const DOCUMENTS: [&str; 5] = ["readme", "licen", "copying", "makefile", "changelog"];
const MAX_BYTES: u64 = 256 * bounds::MEGABYTE;

/// An instance, before it is checked.
struct Found {
    place: String,
    /// How many the file says that it has.
    machines: Option<u64>,
    entry: Entry,
}

#[derive(Default)]
pub struct Collection {
    /// In the order of their names.
    entries: Vec<Entry>,
    warnings: Vec<String>,
    /// The real paths of the files that hold them.
    paths: Vec<PathBuf>,
}

pub fn read(path: &Path) -> Result<Collection, Error> {
    if ["zip", "gz", "tgz", "tar"].contains(&files::extension(path).as_str()) {
        return Err(Error::new(path.display(), "this is an archive. Unpack it, and give the folder."));
    }
    let mut collection = Collection::default();
    let named_files = if path.is_dir() { collection.files_in(path)? } else { vec![(stem(path), path.to_owned())] };
    let (mut found, mut extras, mut faults) = (Vec::new(), json::Extras::default(), Error::default());
    for (name, path) in named_files {
        let Some(bytes) = faults.keep(document::read(&path, MAX_BYTES)) else { continue };
        let Some(text) = faults.keep(files::decode(&path, &bytes)) else { continue };
        let is_json = starts_like_json(text.as_bytes()) || files::extension(&path).contains("json");
        let read = if is_json { json::read(&path, &text, &name, &mut extras) } else { text::read(&path, &text, &name) };
        found.extend(faults.keep(read).into_iter().flatten());
        collection.paths.extend(path.canonicalize());
    }
    let mut places = BTreeMap::new();
    for Found { place, machines, mut entry } in found {
        if let Some([best_known, lower_bound]) = extras.bounds.remove(&folded(&entry.name)) {
            entry.best_known = entry.best_known.or(best_known);
            entry.lower_bound = entry.lower_bound.or(lower_bound);
        }
        let name = quoted(&entry.name);
        match (places.insert(entry.name.clone(), place.clone()), entry.checked(machines)) {
            (Some(other), _) => faults.add(place, format!("the name {name} is also at {other}. Keep or rename one.")),
            (_, Err(cause)) => faults.add(place, format!("{name}: {cause}")),
            (_, Ok(entry)) => collection.entries.push(entry),
        }
    }
    if collection.entries.is_empty() && faults.faults.is_empty() {
        let cause = "there is no instance here. Give JSON Lines, a file in the standard format, or a folder of them.";
        faults.add(path.display(), cause);
    }
    collection.warn("These keys are not read", extras.unread_keys);
    if collection.entries.iter().any(|entry| entry.best_known.is_none()) {
        collection.warn("Bounds are given for names that no instance has", extras.bounds.into_keys());
    }
    collection.entries.sort_by(|a, b| a.name.cmp(&b.name));
    faults.or(collection)
}

fn stem(path: &Path) -> String {
    let name = if has_extension(path) { path.file_stem() } else { path.file_name() };
    name.unwrap_or_default().to_string_lossy().into_owned()
}

/// The number in `shop.12` is part of its name.
fn has_extension(path: &Path) -> bool {
    files::extension(path).starts_with(char::is_alphabetic)
}

fn holds_instances(path: &Path) -> bool {
    let extension = if has_extension(path) { files::extension(path) } else { String::new() };
    let is_script =
        || extension.is_empty() && files::read(path, bounds::CODE_BYTES).is_ok_and(|it| it.starts_with(b"#!"));
    EXTENSIONS.contains(&extension.as_str())
        && !DOCUMENTS.iter().any(|document| stem(path).to_lowercase().starts_with(document))
        && !is_script()
}

impl Collection {
    pub fn of(mut entries: Vec<Entry>) -> Self {
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        Self { entries, ..Self::default() }
    }

    /// Each with the name for its instances, which has its folders in it only where that tells two files apart.
    fn files_in(&mut self, folder: &Path) -> Result<Vec<(String, PathBuf)>, Error> {
        let listed = files::listing(folder, &|_| true)?;
        let (paths, others): (Vec<_>, Vec<_>) = listed.into_iter().partition(|it| holds_instances(&folder.join(it)));
        self.warn("Not read as instances", others);
        let are_distinct = paths.iter().map(|path| stem(path.as_ref())).collect::<BTreeSet<_>>().len() == paths.len();
        let named = |path: &String| {
            let name = Path::new(if are_distinct { "" } else { path }).with_file_name(stem(path.as_ref()));
            Ok((name.display().to_string(), files::inside(folder, path, &folder.display().to_string())?))
        };
        paths.iter().map(named).collect()
    }

    fn warn(&mut self, what: &str, names: impl IntoIterator<Item = String>) {
        let listed = some_of(names, 8);
        self.warnings.extend((!listed.is_empty()).then(|| format!("{what}: {listed}.")));
    }

    pub fn json_lines(&self) -> String {
        self.entries.iter().map(Entry::json_line).collect()
    }

    pub fn source(&self) -> Source {
        let dataset = Dataset::new(JobShop(self.entries.iter().map(Entry::instance).collect()));
        let mut source = Source::new(dataset, Vec::new());
        let (instances, families) = (count(self.entries.len(), "instance"), count(source.families().len(), "family"));
        source.summary.push(format!("{instances} of job-shop scheduling, in {families} of one source and size."));
        source.summary.push(match self.entries.iter().filter(|entry| entry.best_known.is_none()).count() {
            0 => "The score is the percentage above the best known makespan.".to_owned(),
            all if all == self.entries.len() => {
                "No best known makespan is given, so the score is the percentage above a lower bound.".to_owned()
            }
            some => format!(
                "The score is the percentage above the best known makespan, or above a lower bound for the {some} that \
                 have none."
            ),
        });
        source.warnings.clone_from(&self.warnings);
        source.private_files.extend(self.paths.iter().map(|path| (path.clone(), Source::IS_THE_DATA)));
        source
    }
}

#[cfg(test)]
mod tests;
