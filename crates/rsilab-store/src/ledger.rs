//! The exposure ledger: an append-only file of who met which material. It is plain lines under a file lock, not
//! SQLite, so that a team can keep it on a shared file system.
//!
//! Invariant: nothing that was in the file is ever changed or removed. What cannot be read is reported as a fault.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Seek, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use rsilab_record::Exposure;
use rustix::fs::{Mode, OFlags};
use serde::{Deserialize, Serialize};

use crate::{Error, sharing};

const VERSION: u32 = 2;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// How many entries were ever written. Without it, a ledger that lost whole lines would look sound.
const COUNT_FILE: &str = "exposure.count";

/// By family, one or more sketches for each group. They could be searched for outcomes, so they never leave the ledger.
pub type Fingerprints = BTreeMap<String, Vec<Vec<u64>>>;

#[derive(Serialize, Deserialize)]
pub struct LedgerEntry {
    version: u32,
    pub exposure: Exposure,
    /// Of the families that the entry exposes.
    pub fingerprints: Fingerprints,
    /// Of a locked plan's final families, which it does not expose.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub final_fingerprints: Fingerprints,
}

pub enum LedgerItem {
    Entry(Box<LedgerEntry>),
    Fault(LedgerFault),
}

/// A sign that the ledger has forgotten something. Its text goes into studies, so it names no folder.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum LedgerFault {
    Unreadable { line: u64 },
    Missing { entries: u64 },
}

impl fmt::Display for LedgerFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ledger = Ledger::FILE;
        match self {
            Self::Unreadable { line } => write!(
                f,
                "The ledger's line {line} is cut or unreadable, and may have recorded any exposure. Restore that line \
                 of {ledger} from a copy; or declare what it held with `rsilab exposure record`, then delete the line \
                 and {COUNT_FILE}."
            ),
            Self::Missing { entries } => write!(
                f,
                "The ledger has lost {entries} of its entries, which may have recorded any exposure. Restore the lines \
                 of {ledger} from a copy; or declare what they held with `rsilab exposure record`, then delete \
                 {COUNT_FILE}."
            ),
        }
    }
}

/// Holds the ledger's lock, so that reading it and adding to it are one step.
pub struct Ledger {
    path: PathBuf,
    file: File,
    /// How many entries it should hold; known once it has been read.
    written: Option<u64>,
}

impl Ledger {
    pub const FILE: &str = "exposure.jsonl";

    pub(crate) fn open(folder: &Path) -> Result<Self, Error> {
        let path = folder.join(Self::FILE);
        // Asking to create it here would be refused for another user's file in a sticky folder.
        let open = || File::options().read(true).append(true).open(&path);
        let file = sharing::make_shared_file(&path).and_then(|()| open()).map_err(|cause| refusal(&path, cause))?;
        file.lock().map_err(Error::io(&path))?;
        Ok(Self { path, file, written: None })
    }

    /// As [`Ledger::read`], for someone who may only read. It makes no file.
    pub(crate) fn list(folder: &Path, visit: impl FnMut(LedgerItem)) -> Result<(), Error> {
        let path = folder.join(Self::FILE);
        match File::open(&path) {
            Ok(file) => {
                file.lock_shared().map_err(Error::io(&path))?;
                scan(&path, BufReader::new(&file), visit).map(drop)
            }
            Err(cause) if cause.kind() == ErrorKind::NotFound => scan(&path, io::empty(), visit).map(drop),
            Err(cause) => Err(refusal(&path, cause)),
        }
    }

    /// Lets the folder's other writers add to a ledger that this user made.
    pub(crate) fn share(folder: &Path) {
        sharing::share(&folder.join(Self::FILE));
        sharing::share(&folder.join(COUNT_FILE));
    }

    /// Visits the entries and faults, oldest first. Missing entries could have stood anywhere, and come last.
    pub fn read(&mut self, visit: impl FnMut(LedgerItem)) -> Result<(), Error> {
        self.file.rewind().map_err(Error::io(&self.path))?;
        self.written = Some(scan(&self.path, BufReader::new(&self.file), visit)?);
        Ok(())
    }

    /// The entry is on disk when this returns. After an error, the ledger is as it was.
    pub fn append(
        &mut self,
        exposure: Exposure,
        fingerprints: Fingerprints,
        final_fingerprints: Fingerprints,
    ) -> Result<(), Error> {
        if self.written.is_none() {
            self.read(drop)?;
        }
        // An earlier rsilab must refuse a ledger with entries that it would misread, and reads a person's plain entry.
        let version = if exposure.kind.is_admission() && exposure.study.is_none() { 1 } else { VERSION };
        let entry = serde_json::to_vec(&LedgerEntry { version, exposure, fingerprints, final_fingerprints })?;
        let length = self.file.metadata().map_err(Error::io(&self.path))?.len();
        if let Err(cause) = self.write_line(&entry, length) {
            // Nobody was told that this entry exists, so a partial line must not be reported later as a lost entry.
            self.file.set_len(length).map_err(Error::io(&self.path))?;
            return Err(Error::CannotWrite { path: self.path.clone(), cause: cause.to_string() });
        }
        let written = self.written.unwrap_or_default() + 1;
        self.written = Some(written);
        // A count that lags behind is not reported, and the next entry puts it right.
        let _ = write_count(&self.path.with_file_name(COUNT_FILE), written);
        Ok(())
    }

    fn write_line(&mut self, entry: &[u8], length: u64) -> io::Result<()> {
        let mut last = [b'\n'];
        if length > 0 {
            self.file.read_exact_at(&mut last, length - 1)?;
        }
        let separator: &[u8] = if last == [b'\n'] { b"" } else { b"\n" };
        let line = [separator, entry, b"\n"].concat();
        // Past a limit on file size, a second write would kill the process before it could take back the first.
        if self.file.write(&line)? < line.len() {
            return Err(ErrorKind::StorageFull.into());
        }
        self.file.sync_data()
    }
}

/// Returns how many entries the ledger should hold.
fn scan(path: &Path, reader: impl BufRead, mut visit: impl FnMut(LedgerItem)) -> Result<u64, Error> {
    let mut entries = 0;
    let mut unreadable = 0;
    for (number, line) in (1..).zip(reader.split(b'\n')) {
        let line = line.map_err(Error::io(path))?;
        let text = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&line).trim_ascii();
        if text.is_empty() {
            continue;
        }
        match serde_json::from_slice::<LedgerEntry>(text) {
            Ok(entry) if entry.version <= VERSION => {
                entries += 1;
                visit(LedgerItem::Entry(Box::new(entry)));
            }
            _ if is_newer(text) => return Err(Error::Newer(path.to_owned())),
            _ => {
                unreadable += 1;
                visit(LedgerItem::Fault(LedgerFault::Unreadable { line: number }));
            }
        }
    }
    let written = read_count(&path.with_file_name(COUNT_FILE));
    if written > entries + unreadable {
        visit(LedgerItem::Fault(LedgerFault::Missing { entries: written - entries - unreadable }));
    }
    Ok(written.max(entries))
}

fn is_newer(line: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    serde_json::from_slice::<Versioned>(line).is_ok_and(|entry| entry.version > VERSION)
}

/// A ledger without a count is taken at its word.
fn read_count(path: &Path) -> u64 {
    let count = fs::read_to_string(path).ok().and_then(|text| text.trim().parse::<u32>().ok());
    count.unwrap_or_default().into()
}

/// In place, since nobody may replace another user's file in a sticky folder.
fn write_count(path: &Path, count: u64) -> io::Result<()> {
    sharing::make_shared_file(path)?;
    let file = File::from(rustix::fs::open(path, OFlags::WRONLY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?);
    let text = format!("{count}\n");
    file.write_all_at(text.as_bytes(), 0)?;
    file.set_len(text.len() as u64)
}

/// Adds the cure to an error from opening the ledger or its folder.
pub(crate) fn refusal(path: &Path, cause: io::Error) -> Error {
    let hint = match fs::metadata(path) {
        Ok(found) if found.is_file() && cause.kind() == ErrorKind::PermissionDenied && !sharing::is_own(path) => {
            format!(
                "ask its owner (user id {}) to run `rsilab exposure`, which opens it to all who may write its folder, \
                 or to change its mode with chmod",
                found.uid()
            )
        }
        _ => "make it writable, or point RSILAB_HOME at a folder that you can write".to_owned(),
    };
    Error::io(path)(io::Error::new(cause.kind(), format!("{cause}; {hint}")))
}
