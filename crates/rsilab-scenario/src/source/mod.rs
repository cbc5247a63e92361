//! The sources of truth: a pool, LABS lengths, answers or evaluators, read into material in its normal form.
//!
//! Invariant: a source holds both sides of the split. Only [`Source::side`] may leave this crate.

pub mod answers;
mod column;
pub mod command;
pub mod labs;
mod layout;
pub mod pool;
mod summary;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use rsilab_input::document::Node;
use rsilab_input::wording::{quoted, suggestion};
use rsilab_input::{Error, files};
use rsilab_record::{Case, Cell, ContentId, Dataset, JudgeKind, Pool};

use crate::format::Manifest;

pub struct Source {
    pub dataset: Dataset,
    pub data_file: Option<ContentId>,
    /// Where the evaluators' files really lie.
    pub evaluator_paths: BTreeSet<PathBuf>,
    /// What the data holds, as sentences.
    pub summary: Vec<String>,
    /// What was read, but may not be what the user meant.
    pub warnings: Vec<String>,
    /// Each family that was merged into another, and the name that it now goes by.
    pub merged: BTreeMap<String, String>,
}

impl Source {
    fn new(dataset: Dataset, data_file: Option<ContentId>) -> Self {
        Self {
            dataset,
            data_file,
            evaluator_paths: BTreeSet::new(),
            summary: Vec::new(),
            warnings: Vec::new(),
            merged: BTreeMap::new(),
        }
    }

    /// Reads the source that the scenario at `root` declares.
    pub fn read(folder: &Path, root: &Node, manifest: &Manifest) -> Result<Self, Error> {
        let path = |file: &str, key: &str| files::inside(folder, file, &root.place_of(key));
        let mut source = match (&manifest.pool, &manifest.labs, &manifest.answers, &manifest.command) {
            (Some(pool), None, None, None) => pool::read(&path(&pool.file, "source_manifest.pool.file")?, pool)?,
            (None, Some(labs), None, None) => labs::read(&labs.lengths),
            (None, None, Some(items), None) => {
                answers::read(&path(&items.file, "source_manifest.answers.file")?, items)?
            }
            (None, None, None, Some(cases)) => command::read(folder, root, cases)?,
            _ => {
                let cause = "`source_manifest` needs exactly one of pool, labs, answers and command. Keep or add one.";
                return Err(Error::new(root.place_of("source_manifest"), cause));
            }
        };
        let families = source.families();
        let mut faults = Error::default();
        for name in manifest.same_family.iter().flatten().filter(|name| !families.contains(*name)) {
            let hint = suggestion(name, families.iter().map(String::as_str));
            let cause = format!("the data has no family {}. Correct the name or remove it.{hint}", quoted(name));
            faults.add(root.place_of("source_manifest.same_family"), cause);
        }
        source.merge(&manifest.same_family);
        faults.or(source)
    }

    pub fn judge(&self) -> JudgeKind {
        match self.dataset {
            Dataset::Pool(_) => JudgeKind::Pool,
            Dataset::Labs(_) => JudgeKind::Labs,
            Dataset::Answers(_) => JudgeKind::Answers,
            Dataset::Command(_) => JudgeKind::Command,
        }
    }

    pub fn families(&self) -> BTreeSet<String> {
        self.dataset.cases().into_iter().map(|case| case.family.clone()).collect()
    }

    /// The name that a family goes by after merging.
    pub fn family<'a>(&'a self, name: &'a str) -> &'a str {
        self.merged.get(name).map_or(name, String::as_str)
    }

    /// Makes one family of each list, under its first name. Lists that overlap become one.
    pub fn merge(&mut self, lists: &[Vec<String>]) {
        let links = lists.iter().flat_map(|list| list.iter().map(|name| (list[0].as_str(), name.as_str())));
        for names in crate::leakage::components(links) {
            self.merged.extend(names[1..].iter().map(|name| (name.to_string(), names[0].to_owned())));
        }
        let cases: Vec<&mut Case> = match &mut self.dataset {
            Dataset::Pool(pool) => pool.groups.iter_mut().map(|group| &mut group.case).collect(),
            Dataset::Labs(lengths) => lengths.iter_mut().map(|length| &mut length.case).collect(),
            Dataset::Answers(items) => items.iter_mut().map(|item| &mut item.case).collect(),
            Dataset::Command(tasks) => tasks.iter_mut().map(|task| &mut task.case).collect(),
        };
        for case in cases {
            if let Some(name) = self.merged.get(&case.family) {
                case.family.clone_from(name);
            }
        }
    }

    /// The material of some families, without a trace of the others.
    pub fn side(&self, families: &BTreeSet<String>) -> Dataset {
        match self.dataset.only(|case| families.contains(&case.family)) {
            Dataset::Pool(pool) => Dataset::Pool(without_unused_candidates(pool)),
            other => other,
        }
    }
}

fn without_unused_candidates(Pool { candidates, mut groups }: Pool) -> Pool {
    let mut used = vec![false; candidates.len()];
    for cell in groups.iter().flat_map(|group| &group.cells) {
        used[cell.0 as usize] = true;
    }
    let mut kept = Vec::new();
    let mut renumbered = Vec::new();
    for (candidate, used) in candidates.into_iter().zip(used) {
        renumbered.push(kept.len() as u32);
        if used {
            kept.push(candidate);
        }
    }
    for Cell(candidate, _) in groups.iter_mut().flat_map(|group| &mut group.cells) {
        *candidate = renumbered[*candidate as usize];
    }
    Pool { candidates: kept, groups }
}

/// The most candidates that a group of a pool has.
pub fn most_candidates(dataset: &Dataset) -> u64 {
    let Dataset::Pool(pool) = dataset else { return 0 };
    pool.groups.iter().map(|group| group.cells.len() as u64).max().unwrap_or(0)
}

/// Every recorded outcome of a pool.
pub fn outcomes(dataset: &Dataset) -> impl Iterator<Item = f64> {
    let groups = if let Dataset::Pool(pool) = dataset { &pool.groups[..] } else { &[] };
    groups.iter().flat_map(|group| &group.cells).flat_map(|cell| cell.1.iter().copied())
}
