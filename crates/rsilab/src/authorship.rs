//! Tells a file that rsilab wrote, and that nobody has changed since, from any other.
//!
//! The mark is the hash of the file's bytes, so any edit voids it. It is kept in an extended attribute, or in
//! `$RSILAB_HOME` where the file system has none.

use std::fs::{self, File};
use std::io::{self, BufReader, Seek};
use std::path::{Path, PathBuf};

use rsilab_record::{ContentId, Hasher};
use rustix::fs::{XattrFlags, fgetxattr, fsetxattr};

use crate::environment::home;

/// In `$RSILAB_HOME`.
pub const FOLDER: &str = "output-hashes";
const ATTRIBUTE: &str = "user.rsilab.sha256";

pub fn digest(mut file: &File) -> io::Result<ContentId> {
    file.rewind()?;
    let mut hasher = Hasher::default();
    io::copy(&mut BufReader::with_capacity(1 << 16, file), &mut hasher)?;
    Ok(hasher.finish())
}

/// A mark that cannot be kept is no fault: replacing the file then takes `--force`.
pub fn mark(file: &File, path: &Path, digest: ContentId) {
    if fsetxattr(file, ATTRIBUTE, digest.hex().as_bytes(), XattrFlags::empty()).is_err()
        && let Some(record) = record_in_home(path)
    {
        let _ = fs::create_dir_all(record.with_file_name("")).and_then(|()| fs::write(&record, digest.hex()));
    }
}

pub fn is_marked(file: &File, path: &Path, digest: ContentId) -> bool {
    let mut attribute = [0; 64];
    match fgetxattr(file, ATTRIBUTE, &mut attribute[..]) {
        Ok(_) => attribute == digest.hex().as_bytes(),
        Err(_) => record_in_home(path).and_then(|record| fs::read_to_string(record).ok()) == Some(digest.hex()),
    }
}

fn record_in_home(path: &Path) -> Option<PathBuf> {
    let name = ContentId::of(path.as_os_str().as_encoded_bytes()).hex();
    Some(home().ok()?.folder.join(FOLDER).join(name))
}
