//! Turns a scenario folder into the plan that a study locks.
//!
//! Invariant: the plan depends on what the files say, never on their names, their format or the order of their rows.

mod draft;
mod package;
mod sides;
mod start;

use std::path::{Path, PathBuf};

pub use draft::Draft;
use rsilab_record::{Arm, Artifact, ContentId, Material, Plan, Provenance};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
pub use sides::{split_sentence, transfer_limit};

use crate::format::{FILE_NAME, fields};
use crate::{Error, bounds, document, files};

/// What the command line may change without an edit to the scenario.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub arms: Option<Vec<Arm>>,
    pub lineages: Option<u32>,
    pub attempts: Option<u64>,
    pub seed: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct Package {
    pub plan: Plan,
    pub provenance: Provenance,
    pub development: Material,
    pub protected: Material,
    /// Everything that the plan names, once each.
    pub artifacts: Vec<Artifact>,
    pub warnings: Vec<String>,
}

/// Reads the scenario in a folder, or the one that a path to its file names.
pub fn load(dir: &Path, overrides: &Overrides) -> Result<Package, Error> {
    let path = scenario_file(dir)?;
    let text = files::read_text(&path, bounds::DOCUMENT_BYTES)?;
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
