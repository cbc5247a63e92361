//! The exposure ledger: an append-only file of who met which material. It is plain lines under a file lock, not
//! SQLite, so that a team can keep it on a shared file system.

use std::collections::BTreeMap;
use std::fs::{File, OpenOptions};
use std::io::{BufRead, BufReader, Seek, Write};
use std::path::PathBuf;

use rsilab_record::Exposure;
use serde::{Deserialize, Serialize};

use crate::Error;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct LedgerEntry {
    version: u32,
    pub exposure: Exposure,
    /// By family, one sketch for each group. They could be searched for outcomes, so they never leave the ledger.
    pub fingerprints: BTreeMap<String, Vec<Vec<u64>>>,
}

/// Holds the ledger's lock, so that reading it and adding to it are one step.
pub struct Ledger {
    path: PathBuf,
    file: File,
}

impl Ledger {
    pub(crate) fn open(path: PathBuf) -> Result<Self, Error> {
        let file = OpenOptions::new().read(true).append(true).create(true).open(&path).map_err(Error::io(&path))?;
        file.lock().map_err(Error::io(&path))?;
        Ok(Self { path, file })
    }

    /// Visits the entries, oldest first. A last line without its line feed was never acknowledged, and is removed.
    pub fn read(&mut self, mut visit: impl FnMut(LedgerEntry)) -> Result<(), Error> {
        let failed = Error::io(&self.path);
        self.file.rewind().map_err(&failed)?;
        let (mut reader, mut line, mut whole) = (BufReader::new(&self.file), Vec::new(), 0);
        for number in 1.. {
            line.clear();
            reader.read_until(b'\n', &mut line).map_err(&failed)?;
            if line.last() != Some(&b'\n') {
                break;
            }
            whole += line.len() as u64;
            if line.trim_ascii().is_empty() {
                continue;
            }
            let entry: LedgerEntry = serde_json::from_slice(&line).map_err(|cause| {
                Error::damaged(
                    format!("{}:{number}", self.path.display()),
                    format!("{cause}; restore the ledger from a copy"),
                )
            })?;
            if entry.version > VERSION {
                return Err(Error::Newer(self.path.clone()));
            }
            visit(entry);
        }
        match serde_json::from_slice(&line) {
            // An editor dropped the line feed of a whole entry.
            Ok(entry) => self.file.write_all(b"\n").map(|()| visit(entry)).map_err(&failed),
            Err(_) if line.is_empty() => Ok(()),
            Err(_) => self.file.set_len(whole).map_err(&failed),
        }
    }

    /// Call [`Ledger::read`] first. The entry is on disk when this returns.
    pub fn append(&mut self, exposure: Exposure, fingerprints: BTreeMap<String, Vec<Vec<u64>>>) -> Result<(), Error> {
        let mut line = serde_json::to_vec(&LedgerEntry { version: VERSION, exposure, fingerprints })?;
        line.push(b'\n');
        self.file.write_all(&line).and_then(|()| self.file.sync_data()).map_err(Error::io(&self.path))
    }
}
