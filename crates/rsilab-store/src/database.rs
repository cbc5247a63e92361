//! A study's SQLite file.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use rsilab_record::{
    Artifact, Chain, ContentId, Event, EventId, FORMAT_VERSION, Head, Note, NoteBody, Root, SecretKey, Signed,
    canonical_json,
};
use rusqlite::types::Value;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, Row, params, params_from_iter};
use rusqlite_migration::{M, Migrations};

use crate::reader::Reader;
use crate::seal::side_log_id;
use crate::{Error, Evidence, SegmentEntry, StoredEvent, Stream, disk, now, sharing};

/// "rsil", so that another program's database is not mistaken for a study.
const APPLICATION_ID: i32 = 0x7273_696c;
const PAGE: i64 = 256;
const LOCK_FILE: &str = "study.lock";
/// Without a write-ahead log, each commit waits for the queries of readers.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

const MIGRATIONS: &[M<'_>] = &[M::up(
    "PRAGMA application_id = 0x7273696c;
     CREATE TABLE events (chain TEXT NOT NULL, seq INTEGER NOT NULL, id BLOB NOT NULL, json BLOB NOT NULL,
                          PRIMARY KEY (chain, seq));
     CREATE TABLE artifacts (id BLOB PRIMARY KEY, bytes BLOB NOT NULL);
     CREATE TABLE notes (json BLOB NOT NULL);
     CREATE TABLE replies (chain TEXT NOT NULL, key BLOB NOT NULL, bytes BLOB NOT NULL, PRIMARY KEY (chain, key));
     CREATE TABLE root (json BLOB NOT NULL);",
)];

pub struct Database {
    folder: PathBuf,
    connection: Mutex<Link>,
    /// Held while writing. The kernel releases it however the process ends.
    _lock: Option<File>,
    tap: Option<Tap>,
}

enum Link {
    Direct(Connection),
    ReadOnly(Reader),
}

type Tap = Box<dyn Fn(SegmentEntry, u64) -> Result<(), Error> + Send + Sync>;

/// What one step adds to one chain.
#[derive(Default)]
pub struct ChainUpdate {
    /// Each with its position in the chain.
    pub events: Vec<(u64, StoredEvent)>,
    pub artifacts: BTreeMap<ContentId, Artifact>,
    pub notes: Vec<NoteBody>,
    /// Replies that were paid for, kept by key until the chain's next events are stored. They are no evidence yet.
    pub replies: Vec<(ContentId, Vec<u8>)>,
    /// What evaluators said when they crashed. It may give answers away, so it is for the user and is no evidence.
    pub evaluator_errors: Vec<String>,
}

impl Database {
    pub const FILE: &str = "study.db";
    pub const EVALUATOR_LOG: &str = "evaluator-errors.log";

    /// Opens a study to read, even while another process writes to it.
    pub fn open(folder: &Path) -> Result<Self, Error> {
        let path = folder.join(Self::FILE);
        if !path.is_file() {
            return Err(Error::Foreign(folder.to_owned()));
        }
        // A direct connection makes files beside the study, and folds in the log of a writer that it takes for dead.
        let is_writable = sharing::check_writable(&path).and(sharing::check_writable(folder)).is_ok();
        let link = if is_writable && sharing::is_own(&path) && disk::is_local(folder) {
            Self::connect(folder, OpenFlags::SQLITE_OPEN_READ_WRITE)?
        } else {
            Link::ReadOnly(Reader::new(&path).map_err(Error::io(&path))?)
        };
        let database = Self::new(folder, link, None);
        if database.version()? == 0 {
            return Err(Error::Foreign(folder.to_owned()));
        }
        Ok(database)
    }

    /// Opens a study as its only writer, and makes it first if need be.
    pub fn create_or_open(folder: &Path) -> Result<Self, Error> {
        fs::create_dir_all(folder).map_err(Error::io(folder))?;
        Self::require_writable(folder)?;
        let is_local = disk::is_local(folder);
        let lock = Self::lock(folder, is_local)?;
        let database = Self::new(folder, Self::connect(folder, OpenFlags::default())?, Some(lock));
        database.version()?;
        database.with(|connection| {
            connection.busy_timeout(LONGEST_WAIT)?;
            connection.execute_batch(if is_local {
                // A power cut may then lose the last attempts, which run again, but cannot damage the file.
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            } else {
                // A write-ahead log needs shared memory, which two machines do not have.
                "PRAGMA journal_mode = DELETE; PRAGMA synchronous = FULL;"
            })
        })?;
        database.migrated()
    }

    /// SQLite would fall back to reading, and leave files of this user's that the owner cannot write.
    fn require_writable(folder: &Path) -> Result<(), Error> {
        for path in [folder.to_owned(), folder.join(Self::FILE)].iter().filter(|path| path.exists()) {
            sharing::check_writable(path).map_err(|cause| {
                let hint = "this command writes to the study, so run it as its owner, or on a copy that you can write";
                Error::io(path)(io::Error::new(cause.kind(), format!("{cause}; {hint}")))
            })?;
        }
        Ok(())
    }

    fn lock(folder: &Path, is_local: bool) -> Result<File, Error> {
        // NFS shows other machines the lock on a file, but not the lock on a folder.
        let path = if is_local { folder.to_owned() } else { folder.join(LOCK_FILE) };
        let lock = File::options().read(true).append(!is_local).create(!is_local).open(&path);
        let lock = lock.map_err(Error::io(&path))?;
        lock.try_lock().map_err(|cause| match cause {
            TryLockError::WouldBlock => Error::Busy(folder.to_owned()),
            TryLockError::Error(cause) => {
                let hint = "put the study on a file system that has locks";
                Error::io(&path)(io::Error::new(cause.kind(), format!("{cause}; {hint}")))
            }
        })?;
        Ok(lock)
    }

    /// A private study on the local disk, which goes when this process does, however that ends.
    pub fn scratch() -> Result<Self, Error> {
        let folder = std::env::temp_dir();
        let connection = Connection::open("").map_err(|cause| Error::Database { path: folder.clone(), cause })?;
        Self::new(&folder, Link::Direct(connection), None).migrated()
    }

    /// From now on, `tap` gets each update before it is stored, with the length that its chain had before it.
    pub fn on_append(&mut self, tap: impl Fn(SegmentEntry, u64) -> Result<(), Error> + Send + Sync + 'static) {
        self.tap = Some(Box::new(tap));
    }

    fn migrated(self) -> Result<Self, Error> {
        self.with(|connection| {
            Migrations::from_slice(MIGRATIONS).to_latest(connection).map_err(|cause| match cause {
                rusqlite_migration::Error::RusqliteError { err, .. } => err,
                other => rusqlite::Error::ToSqlConversionFailure(other.into()),
            })
        })?;
        Ok(self)
    }

    /// Opens an existing study as its only writer.
    pub fn open_to_write(folder: &Path) -> Result<Self, Error> {
        Self::open(folder)?;
        Self::create_or_open(folder)
    }

    fn new(folder: &Path, link: Link, lock: Option<File>) -> Self {
        Self { folder: folder.to_owned(), connection: Mutex::new(link), _lock: lock, tap: None }
    }

    fn connect(folder: &Path, flags: OpenFlags) -> Result<Link, Error> {
        let path = folder.join(Self::FILE);
        Connection::open_with_flags(&path, flags).map(Link::Direct).map_err(|cause| Error::Database { path, cause })
    }

    fn version(&self) -> Result<u32, Error> {
        let pragma =
            |name| self.read(|connection| connection.pragma_query_value(None, name, |row| row.get::<_, i32>(0)));
        match (pragma("application_id")?, pragma("user_version")?) {
            (0, 0) => Ok(0),
            (APPLICATION_ID, version) if version as usize <= MIGRATIONS.len() => Ok(version as u32),
            (APPLICATION_ID, _) => Err(Error::Newer(self.folder.clone())),
            _ => Err(Error::Foreign(self.folder.clone())),
        }
    }

    /// For work that writes.
    fn with<T>(&self, work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T, Error> {
        match &mut *self.connection.lock().unwrap_or_else(PoisonError::into_inner) {
            Link::Direct(connection) => work(connection).map_err(|cause| self.fault(cause)),
            Link::ReadOnly(_) => Err(Error::io(&self.folder)(io::Error::other("the study was opened only to read"))),
        }
    }

    /// The query may be run more than once.
    fn read<T>(&self, query: impl Fn(&Connection) -> rusqlite::Result<T>) -> Result<T, Error> {
        let answer = match &mut *self.connection.lock().unwrap_or_else(PoisonError::into_inner) {
            Link::Direct(connection) => query(connection),
            Link::ReadOnly(reader) => reader.query(query),
        };
        answer.map_err(|cause| self.fault(cause))
    }

    fn fault(&self, cause: rusqlite::Error) -> Error {
        let path = self.folder.join(Self::FILE);
        match cause.sqlite_error_code() {
            Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
                Error::CannotWrite { path, cause: cause.to_string() }
            }
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Error::damaged(path.display(), cause),
            Some(ErrorCode::CannotOpen) => {
                let hint = "check that you may read it and the -wal, -shm or -journal files beside it";
                Error::io(&path)(io::Error::other(format!("{cause}; {hint}")))
            }
            _ => Error::Database { path, cause },
        }
    }

    /// Commits all the updates that `work` stores at once, since a commit over the network is slow. Those before an
    /// error are kept. No other thread may be writing.
    pub fn in_one_commit(&self, work: impl FnOnce() -> Result<(), Error>) -> Result<(), Error> {
        self.with(|connection| connection.execute_batch("BEGIN"))?;
        let worked = work();
        // After some errors SQLite has rolled back already.
        self.with(|connection| if connection.is_autocommit() { Ok(()) } else { connection.execute_batch("COMMIT") })?;
        worked
    }

    /// Stores an update whole or not at all. The study is unsealed until [`Database::seal`].
    pub fn append(&self, chain: Chain, update: &ChainUpdate) -> Result<(), Error> {
        if let Some(tap) = &self.tap {
            let head = self.head(chain)?;
            tap(SegmentEntry::new(chain, head.map(|head| head.id), update), head.map_or(0, |head| head.length))?;
        }
        let notes = update.notes.iter().map(|body| canonical_json(&Note { at: now(), body: body.clone() }));
        let notes = notes.collect::<Result<Vec<_>, _>>()?;
        self.log_evaluator_errors(chain, &update.evaluator_errors)?;
        let chain = chain.to_string();
        self.with(|connection| {
            let transaction = connection.savepoint()?;
            transaction.prepare_cached("DELETE FROM root WHERE true")?.execute([])?;
            if !update.events.is_empty() {
                transaction.prepare_cached("DELETE FROM replies WHERE chain = ?")?.execute([&chain])?;
            }
            for (key, bytes) in &update.replies {
                transaction
                    .prepare_cached("INSERT OR IGNORE INTO replies VALUES (?, ?, ?)")?
                    .execute(params![chain, key.0, bytes])?;
            }
            for Artifact { id, bytes, .. } in update.artifacts.values() {
                transaction
                    .prepare_cached("INSERT OR IGNORE INTO artifacts VALUES (?, ?)")?
                    .execute(params![id.0, bytes])?;
            }
            for (seq, StoredEvent { id, json }) in &update.events {
                let row = params![chain, *seq as i64, id.0.0, json];
                transaction.prepare_cached("INSERT INTO events VALUES (?, ?, ?, ?)")?.execute(row)?;
            }
            for note in &notes {
                transaction.prepare_cached("INSERT INTO notes VALUES (?)")?.execute([note])?;
            }
            transaction.commit()
        })
    }

    fn log_evaluator_errors(&self, chain: Chain, errors: &[String]) -> Result<(), Error> {
        // A scratch database has no folder of its own.
        if errors.is_empty() || self._lock.is_none() {
            return Ok(());
        }
        let path = self.folder.join(Self::EVALUATOR_LOG);
        let lines: String = errors.iter().map(|error| format!("{chain}: {error}\n")).collect();
        // The folder may be a stranger's, and so is the text.
        let no_links = rustix::fs::OFlags::NOFOLLOW.bits() as i32;
        let file = File::options().append(true).create(true).custom_flags(no_links).open(&path);
        file.and_then(|mut file| file.write_all(lines.as_bytes())).map_err(Error::io(&path))
    }

    /// A reply that a step received before it was cut short.
    pub fn reply(&self, chain: Chain, key: ContentId) -> Result<Option<Vec<u8>>, Error> {
        let sql = "SELECT bytes FROM replies WHERE chain = ? AND key = ?";
        let name = chain.to_string();
        self.read(|connection| {
            connection.prepare_cached(sql)?.query_row(params![name, key.0], |row| bytes(row, 0)).optional()
        })
    }

    pub fn replies(&self, chain: Chain) -> Result<Vec<(ContentId, Vec<u8>)>, Error> {
        self.read(|connection| {
            let mut query = connection.prepare_cached("SELECT key, bytes FROM replies WHERE chain = ?")?;
            query.query_map([chain.to_string()], |row| Ok((ContentId(row.get(0)?), bytes(row, 1)?)))?.collect()
        })
    }

    pub fn last(&self, chain: Chain) -> Result<Option<Event>, Error> {
        let sql = "SELECT seq, id, json FROM events WHERE chain = ? ORDER BY seq DESC LIMIT 1";
        let last =
            self.read(|connection| connection.prepare_cached(sql)?.query_row([chain.to_string()], stored).optional());
        last?.map(|stored| stored.event()).transpose()
    }

    pub fn heads(&self) -> Result<BTreeMap<Chain, Head>, Error> {
        let rows: Vec<(String, Head)> = self.read(|connection| {
            let mut query = connection.prepare("SELECT max(seq), id, chain FROM events GROUP BY chain")?;
            query.query_map([], |row| Ok((row.get(2)?, head(row)?)))?.collect()
        })?;
        let named =
            |(name, head): (String, Head)| Ok((name.parse().map_err(|cause| Error::damaged(Self::FILE, cause))?, head));
        rows.into_iter().map(named).collect()
    }

    pub fn head(&self, chain: Chain) -> Result<Option<Head>, Error> {
        let sql = "SELECT seq, id FROM events WHERE chain = ? ORDER BY seq DESC LIMIT 1";
        self.read(|connection| connection.prepare_cached(sql)?.query_row([chain.to_string()], head).optional())
    }

    /// Signs everything that the study holds now.
    pub fn seal(&self, plan: ContentId, key: &SecretKey) -> Result<(), Error> {
        let artifacts: i64 =
            self.read(|connection| connection.query_row("SELECT count(*) FROM artifacts", [], |row| row.get(0)))?;
        let root = Root {
            format: Root::FORMAT.to_owned(),
            version: FORMAT_VERSION,
            plan,
            chains: self.heads()?,
            side_log: side_log_id(self)?,
            artifacts: artifacts as u64,
            withheld: Default::default(),
        };
        let json = canonical_json(&Signed::new(root, key)?)?;
        self.with(|connection| {
            let transaction = connection.transaction()?;
            transaction.execute("DELETE FROM root", [])?;
            transaction.execute("INSERT INTO root VALUES (?)", [json])?;
            transaction.commit()?;
            // A reader that outlasts this process may be unable to fold the log in, and people copy `study.db` alone.
            connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)")
        })
    }

    /// Streams rows a page at a time. `sql` selects a rising position first, and takes the last position seen, the
    /// page's size and the chain, if there is one.
    fn pages<'a, T: 'a>(
        &'a self,
        sql: &'a str,
        chain: Option<Chain>,
        read: fn(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Stream<'a, T> {
        let mut after = Some(-1);
        let pages = std::iter::from_fn(move || {
            let position = after.take()?;
            let page: Result<Vec<(i64, T)>, Error> = self.read(|connection| {
                let mut query = connection.prepare_cached(sql)?;
                let numbers = [position, PAGE].map(Value::Integer);
                let arguments = numbers.into_iter().chain(chain.map(|chain| Value::Text(chain.to_string())));
                query.query_map(params_from_iter(arguments), |row| Ok((row.get(0)?, read(row)?)))?.collect()
            });
            after = page.as_ref().ok().and_then(|rows| rows.get(PAGE as usize - 1)).map(|(position, _)| *position);
            Some(page.map_or_else(|error| vec![Err(error)], |rows| rows.into_iter().map(|(_, row)| Ok(row)).collect()))
        });
        Box::new(pages.flatten())
    }

    fn events_of(&self, chain: Chain) -> Stream<'_, StoredEvent> {
        let sql = "SELECT seq, id, json FROM events WHERE chain = ?3 AND seq > ?1 ORDER BY seq LIMIT ?2";
        self.pages(sql, Some(chain), stored)
    }
}

fn stored(row: &Row<'_>) -> rusqlite::Result<StoredEvent> {
    Ok(StoredEvent { id: EventId(ContentId(row.get(1)?)), json: bytes(row, 2)? })
}

fn head(row: &Row<'_>) -> rusqlite::Result<Head> {
    Ok(Head { length: row.get::<_, i64>(0)? as u64 + 1, id: EventId(ContentId(row.get(1)?)) })
}

/// An SQL shell turns a blob that it edits into text; that is for the seal to report, not for a type error.
fn bytes(row: &Row<'_>, column: usize) -> rusqlite::Result<Vec<u8>> {
    Ok(row.get_ref(column)?.as_bytes()?.to_vec())
}

impl Evidence for Database {
    fn path(&self) -> &Path {
        &self.folder
    }

    fn root(&self) -> Result<Option<Signed<Root>>, Error> {
        let json =
            self.read(|connection| connection.query_row("SELECT json FROM root", [], |row| bytes(row, 0)).optional())?;
        json.map(|json| serde_json::from_slice(&json).map_err(|cause| Error::damaged("the study's root", cause)))
            .transpose()
    }

    fn events(&self) -> Result<Stream<'_, StoredEvent>, Error> {
        Ok(Box::new(self.heads()?.into_keys().flat_map(|chain| self.events_of(chain))))
    }

    fn chain(&self, chain: Chain) -> Result<Stream<'_, StoredEvent>, Error> {
        Ok(self.events_of(chain))
    }

    fn note_lines(&self) -> Result<Stream<'_, Vec<u8>>, Error> {
        let sql = "SELECT rowid, json FROM notes WHERE rowid > ?1 ORDER BY rowid LIMIT ?2";
        Ok(self.pages(sql, None, |row| bytes(row, 1)))
    }

    fn artifact_ids(&self) -> Result<Stream<'_, ContentId>, Error> {
        let sql = "SELECT rowid, id FROM artifacts WHERE rowid > ?1 ORDER BY rowid LIMIT ?2";
        Ok(self.pages(sql, None, |row| row.get(1).map(ContentId)))
    }

    fn has_artifact(&self, id: ContentId) -> Result<bool, Error> {
        self.read(|connection| connection.prepare_cached("SELECT 1 FROM artifacts WHERE id = ?")?.exists([id.0]))
    }

    fn artifact(&self, id: ContentId) -> Result<Vec<u8>, Error> {
        let sql = "SELECT bytes FROM artifacts WHERE id = ?";
        self.read(|connection| connection.prepare_cached(sql)?.query_row([id.0], |row| bytes(row, 0)).optional())?
            .ok_or(Error::Missing(id))
    }
}
