//! The names of a bundle's files, and how one is opened.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use crate::{Error, Layout};

pub(super) const ROOT: &str = "root.json";
pub(super) const SIDE_LOG: &str = "side-log.jsonl";
pub(super) const COMPRESSED_EVENTS: &str = "events.jsonl.zst";
pub(super) const PACK: &str = "artifacts.pack";
pub(super) const PLAIN_EVENTS: &str = "events.jsonl";
pub(super) const ARTIFACT_FOLDER: &str = "artifacts";

pub(super) const NOT_A_PLAIN_FILE: &str = "it is not a plain file inside the bundle";

pub(super) fn events(layout: Layout) -> &'static str {
    match layout {
        Layout::Compressed => COMPRESSED_EVENTS,
        Layout::Plain => PLAIN_EVENTS,
    }
}

/// The file and its length. Links, devices and pipes are refused.
pub(super) fn open(path: &Path) -> Result<(File, u64), Error> {
    let found = fs::symlink_metadata(path).map_err(|cause| Error::damaged(path.display(), cause))?;
    if !found.is_file() {
        return Err(Error::damaged(path.display(), NOT_A_PLAIN_FILE));
    }
    Ok((File::open(path).map_err(Error::io(path))?, found.len()))
}

pub(super) fn read(path: &Path, limit: u64) -> Result<Vec<u8>, Error> {
    let (mut file, length) = open(path)?;
    if length > limit {
        return Err(Error::damaged(path.display(), format!("it is over {limit} bytes; copy the bundle again")));
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).map_err(Error::io(path))?;
    Ok(bytes)
}
