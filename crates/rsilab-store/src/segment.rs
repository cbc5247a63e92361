//! Pieces of a study as single files, for machines that share a file system and cannot share SQLite.
//!
//! Invariant: a segment appears whole or not at all, and is checked before anything in it is believed.

use std::fs;
use std::io::Write;
use std::path::Path;

use rsilab_record::{ContentId, FORMAT_VERSION};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Error;

const FORMAT: &str = "rsilab-segment";

/// The first line of a segment. The rest is what `digest` seals.
#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u32,
    plan: ContentId,
    digest: ContentId,
}

pub fn write_segment(path: &Path, plan: ContentId, body: &impl Serialize) -> Result<(), Error> {
    let bytes = serde_json::to_vec(body)?;
    let folder = path.with_file_name("");
    let header = Header { format: FORMAT.to_owned(), version: FORMAT_VERSION, plan, digest: ContentId::of(&bytes) };
    let header = serde_json::to_string(&header)? + "\n";
    let write = || {
        fs::create_dir_all(&folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
        draft.write_all(header.as_bytes()).and_then(|()| draft.write_all(&bytes))?;
        draft.as_file().sync_all()?;
        Ok(draft.persist(path).map(drop)?)
    };
    write().map_err(Error::io(path))
}

pub fn read_segment<T: DeserializeOwned>(path: &Path, plan: ContentId) -> Result<T, Error> {
    let bytes = fs::read(path).map_err(Error::io(path))?;
    let damaged = |cause: &str| Error::damaged(path.display(), cause);
    let header_length = bytes.iter().position(|byte| *byte == b'\n').map_or(0, |end| end + 1);
    let (header, body) = bytes.split_at(header_length);
    match serde_json::from_slice::<Header>(header).ok().filter(|header| header.format == FORMAT) {
        None => Err(damaged("it does not start as a segment does")),
        Some(header) if header.version > FORMAT_VERSION => Err(Error::Newer(path.to_owned())),
        Some(header) if header.plan != plan => Err(damaged("it belongs to another study")),
        Some(header) if header.digest != ContentId::of(body) => Err(damaged("its bytes do not match its seal")),
        Some(_) => serde_json::from_slice(body).map_err(|cause| damaged(&cause.to_string())),
    }
}
