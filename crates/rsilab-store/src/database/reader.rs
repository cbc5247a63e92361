//! Reading a study's SQLite file without writing anything beside it.
//!
//! Invariant: a query sees all that was committed, and never a file in the middle of a change. SQLite's own way makes
//! a `-wal` and a `-shm` file first, which fails in a read-only folder and locks the owner out of a shared one.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, ffi};

use crate::sharing::{check_writable, is_own};

const LOG: &str = "-wal";
const LOG_INDEX: &str = "-shm";
const JOURNAL: &str = "-journal";
const LOG_HEADER_BYTES: u64 = 32;
const TRIES: u32 = 40;
const PAUSE: Duration = Duration::from_millis(50);
const LONGEST_WAIT: Duration = Duration::from_secs(60);

pub(crate) struct Reader {
    /// With links resolved, since SQLite keeps its other files beside the real one.
    path: PathBuf,
    opened: Option<Opened>,
}

struct Opened {
    connection: Connection,
    /// For a connection that takes no locks: the state of the files for which its answers hold.
    holds_for: Option<Stamp>,
}

/// The length and time of the database, its log and its journal.
#[derive(PartialEq)]
struct Stamp([Option<(u64, Option<SystemTime>)>; 3]);

impl Reader {
    pub(crate) fn new(path: &Path) -> io::Result<Self> {
        // SQLite would not say why it cannot open the file.
        rustix::fs::access(path, rustix::fs::Access::READ_OK)?;
        Ok(Self { path: path.canonicalize()?, opened: None })
    }

    /// Asks again, on a new connection, if a writer came or went meanwhile.
    pub(crate) fn query<T>(&mut self, query: impl Fn(&Connection) -> rusqlite::Result<T>) -> rusqlite::Result<T> {
        let mut failure = sqlite_error(ffi::SQLITE_BUSY, "it keeps changing; try again".to_owned());
        for _ in 0..TRIES {
            match self.try_query(&query) {
                Some(Err(cause)) if may_pass(&cause) => failure = cause,
                Some(answer) => return answer,
                None => {}
            }
            self.opened = None;
            std::thread::sleep(PAUSE);
        }
        Err(failure)
    }

    /// `None` if the files changed under the query.
    fn try_query<T>(&mut self, query: impl Fn(&Connection) -> rusqlite::Result<T>) -> Option<rusqlite::Result<T>> {
        let opened = match self.opened.take().map_or_else(|| self.connect(), Ok) {
            Ok(opened) => self.opened.insert(opened),
            Err(cause) => return Some(Err(cause)),
        };
        let answer = query(&opened.connection);
        opened.holds_for.as_ref().is_none_or(|stamp| *stamp == Stamp::of(&self.path)).then_some(answer)
    }

    fn connect(&self) -> rusqlite::Result<Opened> {
        let stamp = Stamp::of(&self.path);
        let log_bytes = fs::metadata(beside(&self.path, LOG)).ok().map(|log| log.len());
        let has_commits = log_bytes.is_some_and(|bytes| bytes > LOG_HEADER_BYTES);
        let connection = if has_commits && beside(&self.path, LOG_INDEX).exists() {
            return self.join_writer();
        } else if has_commits {
            // Without locks and in exclusive mode, SQLite builds the log's index in memory.
            let connection = self.open("vfs=unix-none")?;
            connection.pragma_update(None, "locking_mode", "EXCLUSIVE")?;
            connection
        } else if log_bytes.is_some() || self.uses_log().map_err(cannot_open)? {
            self.open("immutable=1")?
        } else {
            let connection = self.open("")?;
            match first_read(&connection) {
                Err(cause) if needs_rollback(&cause) => self.roll_back_copy()?,
                _ => return Ok(Opened { connection, holds_for: None }),
            }
        };
        Ok(Opened { connection, holds_for: Some(stamp) })
    }

    /// Reads through the log and index of a writer that is running, or was killed.
    fn join_writer(&self) -> rusqlite::Result<Opened> {
        // A process has one view of the index, so a read-only view would hold for a writer that it opens later.
        let may_index = check_writable(&beside(&self.path, LOG_INDEX)).is_ok();
        let connection = self.open(if may_index { "" } else { "readonly_shm=1" })?;
        first_read(&connection).inspect_err(|_| self.remove_stray_log())?;
        Ok(Opened { connection, holds_for: None })
    }

    /// If the writer ended just before we joined it, SQLite has made an empty log that the owner could not write.
    fn remove_stray_log(&self) {
        let log = beside(&self.path, LOG);
        let is_empty = fs::metadata(&log).is_ok_and(|log| log.len() == 0);
        if is_empty && is_own(&log) && !is_own(&self.path) && !beside(&self.path, LOG_INDEX).exists() {
            let _ = fs::remove_file(log);
        }
    }

    /// A writer was killed in the middle of a transaction, and only a file that can be written can be rolled back.
    fn roll_back_copy(&self) -> rusqlite::Result<Connection> {
        let private = Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().permissions(private).tempdir().map_err(cannot_open)?;
        let copy = folder.path().join("copy");
        for suffix in [JOURNAL, ""] {
            let mut original = File::open(beside(&self.path, suffix)).map_err(cannot_open)?;
            let mut copied = File::create(beside(&copy, suffix)).map_err(cannot_open)?;
            io::copy(&mut original, &mut copied).map_err(|cause| {
                let hint = "run the command that was stopped again, or point TMPDIR at a folder with room for a copy";
                sqlite_error(ffi::SQLITE_ERROR, format!("{cause}; {hint}"))
            })?;
        }
        let connection = Connection::open(copy)?;
        // The connection keeps the copy open after its folder is gone.
        first_read(&connection).map(|()| connection)
    }

    fn open(&self, parameters: &str) -> rusqlite::Result<Connection> {
        let path = percent_encode(self.path.as_os_str().as_bytes(), NON_ALPHANUMERIC);
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let connection = Connection::open_with_flags(format!("file:{path}?{parameters}"), flags)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        connection.busy_timeout(LONGEST_WAIT)?;
        Ok(connection)
    }

    /// Byte 19 of the header is 2 for a write-ahead log, and 1 for a rollback journal.
    fn uses_log(&self) -> io::Result<bool> {
        let mut version = [0];
        File::open(&self.path)?.read_at(&mut version, 19)?;
        Ok(version == [2])
    }
}

impl Stamp {
    fn of(path: &Path) -> Self {
        let state = |suffix| fs::metadata(beside(path, suffix)).ok().map(|file| (file.len(), file.modified().ok()));
        Self(["", LOG, JOURNAL].map(state))
    }
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// SQLite looks at the log and the journal only now.
fn first_read(connection: &Connection) -> rusqlite::Result<()> {
    connection.pragma_query_value(None, "schema_version", |_| Ok(()))
}

fn needs_rollback(cause: &rusqlite::Error) -> bool {
    cause.sqlite_error().is_some_and(|error| error.extended_code == ffi::SQLITE_READONLY_ROLLBACK)
}

/// What a reader without the right to write meets while a writer starts, ends or dies.
fn may_pass(cause: &rusqlite::Error) -> bool {
    use ErrorCode::{CannotOpen, FileLockingProtocolFailed, ReadOnly};
    matches!(cause.sqlite_error_code(), Some(CannotOpen | FileLockingProtocolFailed | ReadOnly))
}

fn cannot_open(cause: io::Error) -> rusqlite::Error {
    sqlite_error(ffi::SQLITE_CANTOPEN, cause.to_string())
}

fn sqlite_error(code: i32, message: String) -> rusqlite::Error {
    rusqlite::Error::SqliteFailure(ffi::Error::new(code), Some(message))
}
