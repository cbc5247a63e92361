//! How a study reaches its models and its interpreter: `access.json`, beside its database. It is no evidence.
//!
//! Invariant: a study may be a stranger's, so the file is signed. Only the user's own signature lets it choose a
//! program to start, or allow a key.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::Path;

use rsilab_record::{Access, ContentId, SecretKey, Signed};
use serde::{Deserialize, Serialize};

use crate::Error;

const FILE: &str = "access.json";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct AccessFile {
    version: u32,
    plan: ContentId,
    access: Access,
}

pub fn write_access(study: &Path, plan: ContentId, access: &Access, key: &SecretKey) -> Result<(), Error> {
    let path = study.join(FILE);
    let contents =
        serde_json::to_vec(&Signed::new(AccessFile { version: VERSION, plan, access: access.clone() }, key)?)?;
    let write = || {
        let permissions = fs::metadata(study.join(crate::Database::FILE))?.permissions();
        let mut draft = tempfile::Builder::new().permissions(permissions).tempfile_in(study)?;
        draft.write_all(&contents)?;
        draft.as_file().sync_all()?;
        Ok(draft.persist(&path).map(drop)?)
    };
    write().map_err(Error::io(&path))
}

/// Empty if the study has none. Of another user's file only the addresses count, as they do in a scenario.
pub fn read_access(study: &Path, plan: ContentId, key: &SecretKey) -> Result<Access, Error> {
    let path = study.join(FILE);
    let bytes = match fs::read(&path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Access::default()),
        read => read.map_err(Error::io(&path))?,
    };
    let damaged = |cause| Error::damaged(path.display(), format!("{cause}; remove it, and give --model-url"));
    let contents: serde_json::Value = serde_json::from_slice(&bytes).map_err(damaged)?;
    if contents["body"]["version"].as_u64() > Some(VERSION.into()) {
        return Err(Error::Newer(path));
    }
    let signed: Signed<AccessFile> = serde_json::from_slice(&bytes).map_err(damaged)?;
    let is_own = signed.key == key.public() && signed.is_valid();
    let AccessFile { plan: written_for, access, .. } = signed.body;
    Ok(match access {
        _ if written_for != plan => Access::default(),
        access if is_own => access,
        Access { endpoints, concurrency, .. } => Access { endpoints, concurrency, ..Access::default() },
    })
}
