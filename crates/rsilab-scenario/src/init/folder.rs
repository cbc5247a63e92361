//! Puts a new scenario's files on disk.
//!
//! Invariant: no existing file is changed, and a failure leaves none of the new ones behind.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rsilab_files::{DraftFile, DraftFolder};
use rsilab_input::Error;
use rsilab_record::{File, Tree};

use super::Starter;
use crate::format::{self, FILE_NAME, SCHEMA_NAME, Scenario};

pub fn refuse_existing(dir: &Path) -> Result<(), Error> {
    let path = dir.join(FILE_NAME);
    match path.symlink_metadata() {
        Ok(_) => Err(Error::new(path.display(), "a scenario already exists here. Edit it, or choose another folder.")),
        Err(_) => Ok(()),
    }
}

/// Writes the scenario last, so that a folder which has one is complete.
pub fn write(dir: &Path, scenario: &Scenario, starter: &Starter, copies: Tree) -> Result<(), Error> {
    let value = serde_json::to_value(scenario).map_err(|error| Error::new(dir.display(), error.to_string()))?;
    let mut files = Vec::from_iter(copies);
    for (path, text) in starter.program.iter().chain(&starter.improver) {
        files.push((path.clone(), File::new(text.as_str())));
    }
    files.extend(starter.rival.map(|rival| (rival.file_name(), File::new(rival.improver))));
    files.push((SCHEMA_NAME.into(), File::new(format::schema::schema())));
    files.push((FILE_NAME.into(), File::new(format::write::yaml(&value))));
    if dir.exists() { add_to_folder(dir, &files) } else { create_folder(dir, &files) }
}

fn failed(path: &Path, error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::AlreadyExists => {
            Error::new(path.display(), "a different file is in the way. Move it, or choose another folder.")
        }
        _ => {
            Error::new(path.display(), format!("cannot write here: {error}. Check the path, its rights and the disk."))
        }
    }
}

fn create_folder(dir: &Path, files: &[(String, File)]) -> Result<(), Error> {
    let mut draft = DraftFolder::new(dir).map_err(|error| failed(dir, error))?;
    for (name, file) in files {
        // A file that the program and the improver share is listed twice.
        if !holds(&draft.path().join(name), file) {
            let written = draft.create_file(name).and_then(|target| fill(&target, file));
            written.map_err(|error| failed(&dir.join(name), error))?;
        }
    }
    draft.publish().map_err(|error| failed(dir, error))
}

/// Each file appears whole, so after a kill the same command finds its own files and adds the rest.
fn add_to_folder(dir: &Path, files: &[(String, File)]) -> Result<(), Error> {
    let mut created = Vec::new();
    let mut folders = Vec::new();
    for (name, file) in files {
        let path = dir.join(name);
        if holds(&path, file) {
            continue;
        }
        let missing: Vec<&Path> = path.ancestors().skip(1).take_while(|folder| !folder.exists()).collect();
        folders.extend(missing.into_iter().rev().map(PathBuf::from));
        if let Err(error) = create_file(&path, file) {
            // The first failure is the one to report, whatever becomes of the clearing up.
            for path in &created {
                let _ = fs::remove_file(path);
            }
            for path in folders.iter().rev() {
                let _ = fs::remove_dir(path);
            }
            return Err(failed(&path, error));
        }
        created.push(path);
    }
    Ok(())
}

fn holds(path: &Path, file: &File) -> bool {
    path.is_file() && fs::read(path).is_ok_and(|present| present == file.bytes())
}

fn create_file(path: &Path, file: &File) -> io::Result<()> {
    let draft = DraftFile::new(path)?;
    fill(draft.file(), file)?;
    draft.publish()
}

fn fill(mut target: &fs::File, file: &File) -> io::Result<()> {
    target.write_all(file.bytes())?;
    if file.is_executable {
        // Whoever may read it may execute it.
        let mode = target.metadata()?.permissions().mode();
        target.set_permissions(fs::Permissions::from_mode(mode | (mode & 0o444) >> 2))?;
    }
    Ok(())
}
