//! Puts a new scenario's files on disk.
//!
//! Invariant: no existing file is changed, and a failure leaves none of the new ones behind.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use crate::Error;
use crate::format::FILE_NAME;

pub fn refuse_existing(dir: &Path) -> Result<(), Error> {
    let path = dir.join(FILE_NAME);
    match path.symlink_metadata() {
        Ok(_) => Err(Error::new(path.display(), "a scenario already exists here. Edit it, or choose another folder.")),
        Err(_) => Ok(()),
    }
}

pub fn write(dir: &Path, files: &[(&str, &[u8])]) -> Result<(), Error> {
    let failed = |path: &Path, error: io::Error| match error.kind() {
        io::ErrorKind::AlreadyExists => {
            Error::new(path.display(), "a different file is in the way. Move it, or choose another folder.")
        }
        _ => {
            Error::new(path.display(), format!("cannot write here: {error}. Check the path, its rights and the disk."))
        }
    };
    fs::create_dir_all(dir).map_err(|error| failed(dir, error))?;
    let mut created = Vec::new();
    for (name, bytes) in files {
        let path = dir.join(name);
        if path.is_file() && fs::read(&path).is_ok_and(|present| present == *bytes) {
            continue;
        }
        let written = File::create_new(&path).and_then(|mut file| {
            created.push(path.clone());
            file.write_all(bytes)
        });
        if let Err(error) = written {
            // The first failure is the one to report, whatever becomes of the clearing up.
            created.iter().for_each(|path| drop(fs::remove_file(path)));
            return Err(failed(&path, error));
        }
    }
    Ok(())
}
