//! A search's progress in a file. The file is replaced whole, and the energy in it is never trusted.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rsilab_files::{DraftFile, resolve};
use rsilab_input::{bounds, files};
use rsilab_labs::{Progress, energy, format_signs, is_skew_symmetric, parse_signs};
use serde::{Deserialize, Serialize};

use super::search::MethodName;
use crate::destination::Destination;

const FORMAT: &str = "rsilab-labs-checkpoint/1";

/// What must stay the same for a search to go on. The seed is text, since many readers round large JSON numbers.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    pub length: usize,
    pub skew: bool,
    pub method: MethodName,
    pub seed: String,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    format: String,
    settings: Settings,
    sequence: Option<String>,
    rounds: u64,
    probes: u64,
    seconds: f64,
}

pub struct Checkpoint<'a> {
    pub path: &'a Path,
    pub settings: Settings,
}

impl Checkpoint<'_> {
    /// The progress so far and the seconds that it took; none of either if there is no file yet.
    pub fn load(&self) -> Result<(Progress, f64)> {
        Destination::new(self.path, None, false)?;
        let failed = || format!("cannot resume from `{}`; name a new file to start afresh", self.path.display());
        if !self.path.try_exists().with_context(failed)? {
            return Ok(Default::default());
        }
        self.parse(&files::read(self.path, bounds::MEGABYTE).with_context(failed)?).with_context(failed)
    }

    fn parse(&self, bytes: &[u8]) -> Result<(Progress, f64)> {
        let saved: Saved = serde_json::from_slice(bytes).context("it is no checkpoint")?;
        ensure!(saved.format == FORMAT, "its format is {:?}, and this rsilab reads {FORMAT}", saved.format);
        ensure!(saved.settings == self.settings, "it is for the search {}", serde_json::to_string(&saved.settings)?);
        let signs = saved.sequence.as_deref().map(parse_signs).transpose()?;
        let fits =
            |signs: &Vec<i8>| signs.len() == self.settings.length && (!self.settings.skew || is_skew_symmetric(signs));
        ensure!(signs.iter().all(fits), "its sequence is not one that this search could have found");
        let best = signs.map(|signs| (energy(&signs), signs));
        Ok((Progress { best, probes: saved.probes, rounds: saved.rounds }, saved.seconds))
    }

    pub fn save(&self, progress: &Progress, seconds: f64) -> Result<()> {
        let saved = Saved {
            format: FORMAT.into(),
            settings: self.settings.clone(),
            sequence: progress.best.as_ref().map(|(_, signs)| format_signs(signs)),
            rounds: progress.rounds,
            probes: progress.probes,
            seconds,
        };
        let write = || {
            let folder = resolve(self.path)?.with_file_name("");
            ensure!(folder.is_dir(), "there is no `{}`", folder.display());
            let draft = DraftFile::new(self.path)?;
            writeln!(draft.file(), "{}", serde_json::to_string_pretty(&saved)?)?;
            draft.replace()?;
            anyhow::Ok(())
        };
        write().with_context(|| {
            format!("cannot save to `{}`; check that its folder exists and has room", self.path.display())
        })
    }
}
