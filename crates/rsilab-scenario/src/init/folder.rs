//! Puts a new scenario's files on disk.
//!
//! Invariant: no existing file is changed, and a failure leaves none of the new ones behind.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::Starter;
use crate::Error;
use crate::format::{self, FILE_NAME, SCHEMA_NAME, Scenario};

pub fn refuse_existing(dir: &Path) -> Result<(), Error> {
    let path = dir.join(FILE_NAME);
    match path.symlink_metadata() {
        Ok(_) => Err(Error::new(path.display(), "a scenario already exists here. Edit it, or choose another folder.")),
        Err(_) => Ok(()),
    }
}

/// Writes the scenario last, so that a folder which has one is complete.
pub fn write(dir: &Path, scenario: &Scenario, starter: &Starter, others: &[(&str, &[u8])]) -> Result<(), Error> {
    let value = serde_json::to_value(scenario).map_err(|error| Error::new(dir.display(), error.to_string()))?;
    let (schema, yaml) = (format::schema::schema(), format::write::yaml(&value));
    let code = starter.program.iter().chain(&starter.improver).map(|(path, text)| (path.as_str(), text));
    let texts = code.chain([(SCHEMA_NAME, &schema), (FILE_NAME, &yaml)]).map(|(name, text)| (name, text.as_bytes()));
    create(dir, &others.iter().copied().chain(texts).collect::<Vec<_>>())
}

fn make_folder(folder: &Path, made: &mut Vec<PathBuf>) -> io::Result<()> {
    let missing: Vec<&Path> = folder.ancestors().take_while(|path| !path.exists()).collect();
    made.extend(missing.into_iter().rev().map(PathBuf::from));
    fs::create_dir_all(folder)
}

fn create(dir: &Path, files: &[(&str, &[u8])]) -> Result<(), Error> {
    let failed = |path: &Path, error: io::Error| match error.kind() {
        io::ErrorKind::AlreadyExists => {
            Error::new(path.display(), "a different file is in the way. Move it, or choose another folder.")
        }
        _ => {
            Error::new(path.display(), format!("cannot write here: {error}. Check the path, its rights and the disk."))
        }
    };
    fs::create_dir_all(dir).map_err(|error| failed(dir, error))?;
    let (mut created, mut folders) = (Vec::new(), Vec::new());
    for (name, bytes) in files {
        let path = dir.join(name);
        if path.is_file() && fs::read(&path).is_ok_and(|present| present == *bytes) {
            continue;
        }
        let written = path.parent().map_or(Ok(()), |parent| make_folder(parent, &mut folders));
        let written = written.and_then(|()| File::create_new(&path)).and_then(|mut file| {
            created.push(path.clone());
            file.write_all(bytes)
        });
        if let Err(error) = written {
            // The first failure is the one to report, whatever becomes of the clearing up.
            created.iter().for_each(|path| drop(fs::remove_file(path)));
            folders.iter().rev().for_each(|path| drop(fs::remove_dir(path)));
            return Err(failed(&path, error));
        }
    }
    Ok(())
}
