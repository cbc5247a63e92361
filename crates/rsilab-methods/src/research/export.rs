//! The data set as files, pinned to one state of a node and split by task.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use rsilab_files::DraftFolder;
use rsilab_record::Hasher;
use serde::Serialize;

use super::Outcome;
use crate::error::require;
use crate::node::{LogQuery, Object, scan};
use crate::task::{Split, Task};
use crate::{Error, Id, Node, PreferencePair, Result};

const SPLITS: [&str; 3] = ["train", "validation", "test"];

#[derive(Debug, Serialize)]
pub struct Manifest {
    format: &'static str,
    /// Exporting this state of the same node again gives the same bytes.
    pub state: u64,
    pub files: BTreeMap<String, FileSummary>,
}

#[derive(Debug, Serialize)]
pub struct FileSummary {
    pub lines: u64,
    pub digest: Id,
}

/// Fills a new folder, which appears whole or not at all.
pub fn export(node: &dyn Node, state: Option<u64>, folder: &Path) -> Result<Manifest> {
    require!(!folder.exists(), "`{}` exists; name a new folder", folder.display());
    let failed = Error::file(folder);
    let mut draft = DraftFolder::new(folder).map_err(&failed)?;
    let manifest = write_files(node, state, &mut draft, folder)?;
    let text = serde_json::to_string_pretty(&manifest)? + "\n";
    draft.create_file("manifest.json").and_then(|mut file| file.write_all(text.as_bytes())).map_err(&failed)?;
    draft.publish().map_err(&failed)?;
    Ok(manifest)
}

fn write_files(node: &dyn Node, state: Option<u64>, draft: &mut DraftFolder, folder: &Path) -> Result<Manifest> {
    let mut per_split = |suffix: &str| -> Result<Vec<JsonLinesWriter>> {
        SPLITS.iter().map(|split| JsonLinesWriter::create(draft, folder, format!("{split}{suffix}.jsonl"))).collect()
    };
    let mut objects = per_split("")?;
    let mut pairs = per_split("-pairs")?;
    let mut shared = JsonLinesWriter::create(draft, folder, "shared.jsonl".into())?;
    let mut splits = HashMap::<Id, Split>::new();
    let mut outcomes = Vec::new();
    let state = scan(node, LogQuery { state, ..LogQuery::default() }, |entry| {
        let stored = entry.object;
        if Task::KINDS.contains(&stored.kind) {
            splits.insert(stored.id, stored.parse::<Task>()?.split()?);
        }
        let split_of = |id: Id| splits.get(&id).map(|&split| split as usize).ok_or(Error::Missing { what: "task", id });
        if let Some(outcome) = Outcome::of(&stored)? {
            outcomes.push((split_of(outcome.task_id)?, outcome));
        }
        match entry.task_id {
            Some(task_id) => objects[split_of(task_id)?].add(&stored),
            None => shared.add(&stored),
        }
    })?;

    // Unlike Proofwild, pair only within one budget. Otherwise a larger budget would look like a better method.
    let group = |outcome: &Outcome| (outcome.task_id, *outcome.budget);
    outcomes.sort_by_key(|(_, outcome)| (group(outcome), outcome.energy, outcome.evaluation_id));
    for [(split, better), (_, worse)] in outcomes.array_windows() {
        if group(better) == group(worse) && better.energy < worse.energy {
            pairs[*split].add(&PreferencePair {
                task_id: better.task_id,
                preferred_proposal_id: better.proposal_id,
                rejected_proposal_id: worse.proposal_id,
                preferred_evaluation_id: better.evaluation_id,
                rejected_evaluation_id: worse.evaluation_id,
            })?;
        }
    }
    let files = objects.into_iter().chain(pairs).chain([shared]).map(JsonLinesWriter::finish).collect::<Result<_>>()?;
    Ok(Manifest { format: "rsilab-labs-dataset-export/1", state, files })
}

struct JsonLinesWriter {
    name: String,
    path: PathBuf,
    writer: BufWriter<File>,
    hasher: Hasher,
    count: u64,
}

impl JsonLinesWriter {
    fn create(draft: &mut DraftFolder, folder: &Path, name: String) -> Result<Self> {
        let path = folder.join(&name);
        let writer = BufWriter::new(draft.create_file(&name).map_err(Error::file(&path))?);
        Ok(Self { name, path, writer, hasher: Hasher::default(), count: 0 })
    }

    fn add(&mut self, value: &impl Serialize) -> Result<()> {
        let line = serde_json::to_string(value)? + "\n";
        self.hasher.update(line.as_bytes());
        self.count += 1;
        self.writer.write_all(line.as_bytes()).map_err(Error::file(&self.path))
    }

    fn finish(mut self) -> Result<(String, FileSummary)> {
        self.writer.flush().map_err(Error::file(&self.path))?;
        Ok((self.name, FileSummary { lines: self.count, digest: Id::from_digest(self.hasher.finish().0) }))
    }
}
