//! A study's SQLite file: how it is opened.
//!
//! Invariant: a file is opened to write only once it is known to be new or of today's format. An older, newer or foreign
//! one is left exactly as it is.

mod artifacts;
mod block;
mod format1;
mod lock;
mod read;
mod reader;
mod schema;
mod sqlite;
mod write;

use std::fs::{self, File};
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use rsilab_record::Chain;
use rusqlite::OpenFlags;

use self::format1::Format1Database;
use self::schema::Schema;
use self::sqlite::Sqlite;
use crate::unpack::Unpacker;
use crate::{ChainUpdate, Error, Evidence, SegmentEntry, disk, sharing};

/// Without a write-ahead log, each commit waits for the queries of readers.
const BUSY_TIMEOUT: Duration = Duration::from_secs(600);

pub struct Database {
    sqlite: Sqlite,
    unpacker: Unpacker,
    /// `None` for a reader, and for a scratch database.
    lock: Option<File>,
    on_append: Option<AppendHook>,
    before_first_attempt: Mutex<Option<AttemptHook>>,
}

type AppendHook = Box<dyn Fn(SegmentEntry, u64) -> Result<(), Error> + Send + Sync>;

type AttemptHook = Box<dyn Fn() -> Result<(), Error> + Send>;

/// Opens a study of any format to read.
pub(crate) fn open_evidence(folder: &Path) -> Result<Box<dyn Evidence>, Error> {
    let sqlite = Sqlite::read_only(folder)?;
    match Schema::of(&sqlite)? {
        Schema::Empty => Err(Error::Foreign(folder.to_owned())),
        Schema::Format1 => Ok(Box::new(Format1Database::new(sqlite))),
        Schema::Current => Ok(Box::new(Database::for_reading(sqlite)?)),
    }
}

/// The file, opened only to read. `None` if there is no study yet, and an error if it is not of today's format.
fn inspect(folder: &Path) -> Result<Option<Sqlite>, Error> {
    if !folder.join(Database::FILE).is_file() {
        return Ok(None);
    }
    let sqlite = Sqlite::read_only(folder)?;
    match Schema::of(&sqlite)? {
        Schema::Empty => Ok(None),
        Schema::Format1 => Err(Format1Database::new(sqlite).refusal_to_write()),
        Schema::Current => Ok(Some(sqlite)),
    }
}

impl Database {
    pub const FILE: &str = sqlite::FILE;
    pub const EVALUATOR_LOG: &str = "evaluator-errors.log";

    /// Opens a study of today's format to read, even while another process writes to it.
    pub fn open(folder: &Path) -> Result<Self, Error> {
        let sqlite = inspect(folder)?.ok_or_else(|| Error::Foreign(folder.to_owned()))?;
        Self::for_reading(sqlite)
    }

    fn for_reading(read_only: Sqlite) -> Result<Self, Error> {
        let folder = read_only.folder.clone();
        let path = folder.join(Self::FILE);
        // A direct connection makes files beside the study, and folds in the log of a writer that it takes for dead.
        let is_writable = sharing::check_writable(&path).and(sharing::check_writable(&folder)).is_ok();
        if !(is_writable && sharing::is_own(&path) && disk::is_local(&folder)) {
            return Ok(Self::new(read_only, None));
        }
        // Closing it later would drop the new connection's locks, which belong to the whole process.
        drop(read_only);
        Ok(Self::new(Sqlite::direct(&folder, OpenFlags::SQLITE_OPEN_READ_WRITE)?, None))
    }

    /// Opens a study as its only writer, and makes it first if need be.
    pub fn create_or_open(folder: &Path) -> Result<Self, Error> {
        inspect(folder)?;
        Self::for_writing(folder)
    }

    /// Opens an existing study as its only writer.
    pub fn open_to_write(folder: &Path) -> Result<Self, Error> {
        inspect(folder)?.ok_or_else(|| Error::Foreign(folder.to_owned()))?;
        Self::for_writing(folder)
    }

    fn for_writing(folder: &Path) -> Result<Self, Error> {
        fs::create_dir_all(folder).map_err(Error::io(folder))?;
        let is_local = disk::is_local(folder);
        let lock = lock::lock_to_write(folder, is_local)?;
        let sqlite = Sqlite::direct(folder, OpenFlags::default())?;
        // Another process may have made the study before this one had the lock.
        let schema = Schema::of(&sqlite)?;
        if schema == Schema::Format1 {
            return Err(Format1Database::new(sqlite).refusal_to_write());
        }
        sqlite.write(|connection| {
            connection.busy_timeout(BUSY_TIMEOUT)?;
            connection.execute_batch(if is_local {
                // A power cut may then lose the last attempts, which run again, but cannot damage the file.
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            } else {
                // A write-ahead log needs shared memory, which two machines do not have.
                "PRAGMA journal_mode = DELETE; PRAGMA synchronous = FULL;"
            })
        })?;
        if schema == Schema::Empty {
            schema::create_tables(&sqlite)?;
        }
        Ok(Self::new(sqlite, Some(lock)))
    }

    /// A private study on the local disk, which goes when this process does, however that ends.
    pub fn scratch() -> Result<Self, Error> {
        let sqlite = Sqlite::temporary()?;
        schema::create_tables(&sqlite)?;
        Ok(Self::new(sqlite, None))
    }

    fn new(sqlite: Sqlite, lock: Option<File>) -> Self {
        Self { sqlite, unpacker: Unpacker::default(), lock, on_append: None, before_first_attempt: Mutex::new(None) }
    }

    /// From now on, `hook` gets each update before it is stored, with the length that its chain had before it.
    pub fn on_append(&mut self, hook: impl Fn(SegmentEntry, u64) -> Result<(), Error> + Send + Sync + 'static) {
        self.on_append = Some(Box::new(hook));
    }

    /// No further event of a development lineage is stored until `hook` has succeeded, once.
    pub fn before_first_attempt(&self, hook: impl Fn() -> Result<(), Error> + Send + 'static) {
        *self.before_first_attempt.lock().unwrap_or_else(PoisonError::into_inner) = Some(Box::new(hook));
    }

    fn announce(&self, chain: Chain, update: &ChainUpdate) -> Result<(), Error> {
        if matches!(chain, Chain::Develop { .. }) && !update.events.is_empty() {
            let mut hook = self.before_first_attempt.lock().unwrap_or_else(PoisonError::into_inner);
            hook.as_ref().map_or(Ok(()), |hook| hook())?;
            *hook = None;
        }
        Ok(())
    }
}
