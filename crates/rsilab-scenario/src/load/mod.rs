//! Turns a scenario folder into the plan that a study locks.
//!
//! Invariant: the plan depends on what the files say, never on their names, their format or the order of their rows.

mod draft;
pub mod models;
mod package;
mod practice;
mod sides;
mod start;

use std::path::{Path, PathBuf};

pub use draft::Draft;
use rsilab_record::{Access, Arm, Artifact, ContentId, Dataset, Files, Leak, Plan, Provenance};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
pub use sides::{split_sentence, transfer_limit};
pub use start::is_starlark;

use crate::format::{FILE_NAME, fields};
use crate::{Error, bounds, document, files, leaks_in_start, secrets};

/// What the command line may change without an edit to the scenario.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub arms: Option<Vec<Arm>>,
    pub lineages: Option<u32>,
    pub attempts: Option<u64>,
    pub seed: Option<u64>,
    /// Replaces the scenario's models by this one.
    pub model: Option<String>,
    pub model_url: Option<String>,
    /// Relative to the working folder, not to the scenario's.
    pub python: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct Package {
    pub plan: Plan,
    pub provenance: Provenance,
    pub access: Access,
    pub development: Dataset,
    pub held_out: Dataset,
    /// Everything that the plan names, once each.
    pub artifacts: Vec<Artifact>,
    pub warnings: Vec<String>,
}

impl Package {
    /// [`leaks_in_start`] over the program, the improver, the optimiser and the history, which goes by `history`.
    pub fn leaks_in_start(&self) -> Vec<Leak> {
        let Plan { start, tuning, .. } = &self.plan;
        let bytes = |id| self.artifacts.iter().find(|artifact| artifact.id == id).map_or(&[][..], |found| &found.bytes);
        let code = [start.program, start.improver, tuning.optimizer]
            .map(|id| serde_json::from_slice::<Files>(bytes(id)).unwrap_or_default());
        let history = String::from_utf8_lossy(bytes(start.history));
        let texts = code.iter().flatten().map(|(path, text)| (&**path, &**text)).chain([("history", &*history)]);
        leaks_in_start(&texts.collect::<Vec<_>>(), &self.development, &self.held_out)
    }
}

/// Reads the scenario in a folder, or the one that a path to its file names.
pub fn load(dir: &Path, overrides: &Overrides) -> Result<Package, Error> {
    let path = scenario_file(dir)?;
    let text = files::read_text(&path, bounds::DOCUMENT_BYTES)?;
    secrets::refuse_key(&path, &text)?;
    let (mut roots, mut faults) = (Vec::new(), Error::default());
    document::each_value(&path, &text, &mut faults, |root, _| roots.push(root))?;
    let [root] = &roots[..] else {
        let cause = format!("the file holds {} documents, not one. `rsilab init` writes a scenario.", roots.len());
        return Err(Error::new(path.display(), cause));
    };
    let mut draft = Draft::read(&path, root, fields::SCENARIO);
    faults.absorb(std::mem::take(&mut draft.faults));
    match draft.finish(text, overrides, &mut faults) {
        Some(package) => faults.or(package),
        None => Err(faults),
    }
}

pub fn scenario_file(path: &Path) -> Result<PathBuf, Error> {
    if path.is_file() {
        return Ok(path.into());
    }
    let found =
        [FILE_NAME, "scenario.yml", "scenario.json"].map(|name| path.join(name)).into_iter().find(|path| path.exists());
    found.ok_or_else(|| {
        let cause = if path.is_dir() { "this folder has no scenario.yaml" } else { "there is no such file or folder" };
        Error::unreadable(path.display(), format!("{cause}. Check the path, or make a scenario with `rsilab init`."))
    })
}

#[derive(Default)]
struct Artifacts(Vec<Artifact>);

impl Artifacts {
    fn add(&mut self, value: &impl Serialize) -> ContentId {
        let artifact = Artifact::json(value).expect("files, entries and material have only text keys");
        let id = artifact.id;
        if self.0.iter().all(|other| other.id != id) {
            self.0.push(artifact);
        }
        id
    }
}

fn typed<T: DeserializeOwned>(value: &Value) -> Option<T> {
    T::deserialize(value).ok()
}
