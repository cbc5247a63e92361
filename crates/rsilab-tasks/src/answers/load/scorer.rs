//! Reads the files of a question set's own scorer.

use std::path::PathBuf;

use rsilab_input::wording::quoted;
use rsilab_input::{Error, bounds, files, secrets};
use rsilab_record::Tree;

use crate::Declaration;
use crate::answers::{Scorer, ScorerEntry, ScorerSource};
use crate::command::refuse_too_much;

impl Scorer {
    /// With the real paths of its files.
    pub(crate) fn read(declared: &ScorerSource, declaration: &Declaration<'_>) -> Result<(Self, Vec<PathBuf>), Error> {
        let place = declaration.node.place_of("scorer");
        let (mut tree, mut paths, mut bytes) = (Tree::new(), Vec::new(), 0);
        for listed in &declared.files {
            for (name, path) in files::expand(declaration.folder, listed, &place)? {
                let file = files::read_file(&path, bounds::EVALUATOR_BYTES)?;
                bytes += file.bytes().len() as u64;
                refuse_too_much(bytes, &place)?;
                secrets::refuse_key(&path, file.text().unwrap_or_default())?;
                paths.extend(path.canonicalize());
                tree.insert(name, file);
            }
        }
        Ok((Self::declared(declared, tree, &place)?, paths))
    }

    pub(crate) fn declared(declared: &ScorerSource, files: Tree, place: &str) -> Result<Self, Error> {
        let entry = match (&declared.function, &declared.run) {
            (None, Some(command)) => ScorerEntry::Command(command.clone()),
            (Some(function), None) => {
                let (file, name) = function.rsplit_once(':').unwrap_or((function, "score"));
                let file = files::normal_path(file).filter(|file| files.contains_key(file)).ok_or_else(|| {
                    Error::new(place, format!("{} is not among the scorer's `files`. Add it there.", quoted(file)))
                })?;
                ScorerEntry::Function { file, name: name.to_owned() }
            }
            _ => return Err(Error::new(place, "a scorer needs exactly one of `function` and `run`. Keep or add one.")),
        };
        Ok(Self { files, entry })
    }
}
