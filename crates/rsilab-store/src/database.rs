//! A study's SQLite file.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use rsilab_record::{
    Chain, ContentId, Event, EventId, FORMAT_VERSION, Head, Note, NoteBody, Root, SecretKey, Signed, canonical_json,
};
use rusqlite::types::Value;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, Row, params, params_from_iter};
use rusqlite_migration::{M, Migrations};

use crate::seal::side_log_id;
use crate::{Error, Evidence, Logged, Step, Stream, now};

/// "rsil", so that another program's database is not mistaken for a study.
const APPLICATION_ID: i32 = 0x7273_696c;
const PAGE: i64 = 256;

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
    connection: Mutex<Connection>,
    /// Held while writing. The kernel releases it however the process ends.
    _lock: Option<File>,
    tap: Option<Tap>,
}

type Tap = Box<dyn Fn(Step, u64) -> Result<(), Error> + Send + Sync>;

/// What one step adds to one chain.
#[derive(Default)]
pub struct Batch {
    /// Each with its position in the chain.
    pub events: Vec<(u64, Logged)>,
    pub artifacts: BTreeMap<ContentId, Vec<u8>>,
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
        let database = Self::connect(folder, OpenFlags::SQLITE_OPEN_READ_WRITE, None)?;
        if database.version()? == 0 {
            return Err(Error::Foreign(folder.to_owned()));
        }
        Ok(database)
    }

    /// Opens a study as its only writer, and makes it first if need be.
    pub fn create_or_open(folder: &Path) -> Result<Self, Error> {
        fs::create_dir_all(folder).map_err(Error::io(folder))?;
        let lock = File::open(folder).map_err(Error::io(folder))?;
        lock.try_lock().map_err(|cause| match cause {
            TryLockError::WouldBlock => Error::Busy(folder.to_owned()),
            TryLockError::Error(cause) => Error::io(folder)(cause),
        })?;
        let database = Self::connect(folder, OpenFlags::default(), Some(lock))?;
        database.version()?;
        database.migrated()
    }

    /// A private study on the local disk, which goes when this process does, however that ends.
    pub fn scratch() -> Result<Self, Error> {
        let folder = std::env::temp_dir();
        let connection = Connection::open("").map_err(|cause| Error::Database { path: folder.clone(), cause })?;
        Self { folder, connection: Mutex::new(connection), _lock: None, tap: None }.migrated()
    }

    /// From now on, `tap` gets each batch before it is stored, with the length that its chain had before it.
    pub fn tap(&mut self, tap: impl Fn(Step, u64) -> Result<(), Error> + Send + Sync + 'static) {
        self.tap = Some(Box::new(tap));
    }

    fn migrated(self) -> Result<Self, Error> {
        self.with(|connection| {
            // A power cut may then lose the last attempts, which run again, but cannot damage the file.
            connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")?;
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

    fn connect(folder: &Path, flags: OpenFlags, lock: Option<File>) -> Result<Self, Error> {
        let path = folder.join(Self::FILE);
        if lock.is_none() && !path.is_file() {
            return Err(Error::Foreign(folder.to_owned()));
        }
        let connection = Connection::open_with_flags(&path, flags).map_err(|cause| Error::Database { path, cause })?;
        Ok(Self { folder: folder.to_owned(), connection: Mutex::new(connection), _lock: lock, tap: None })
    }

    fn version(&self) -> Result<u32, Error> {
        let pragma =
            |name| self.with(|connection| connection.pragma_query_value(None, name, |row| row.get::<_, i32>(0)));
        match (pragma("application_id")?, pragma("user_version")?) {
            (0, 0) => Ok(0),
            (APPLICATION_ID, version) if version as usize <= MIGRATIONS.len() => Ok(version as u32),
            (APPLICATION_ID, _) => Err(Error::Newer(self.folder.clone())),
            _ => Err(Error::Foreign(self.folder.clone())),
        }
    }

    fn with<T>(&self, work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T, Error> {
        work(&mut self.connection.lock().unwrap_or_else(PoisonError::into_inner)).map_err(|cause| {
            let path = self.folder.join(Self::FILE);
            match cause.sqlite_error_code() {
                Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
                    Error::CannotWrite { path, cause: cause.to_string() }
                }
                Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Error::damaged(path.display(), cause),
                _ => Error::Database { path, cause },
            }
        })
    }

    /// Stores a batch whole or not at all. The study is unsealed until [`Database::seal`].
    pub fn append(&self, chain: Chain, batch: &Batch) -> Result<(), Error> {
        if let Some(tap) = &self.tap {
            let head = self.head(chain)?;
            tap(Step::new(chain, head.map(|head| head.id), batch), head.map_or(0, |head| head.length))?;
        }
        let notes = batch.notes.iter().map(|body| canonical_json(&Note { at: now(), body: body.clone() }));
        let notes = notes.collect::<Result<Vec<_>, _>>()?;
        self.log_evaluator_errors(chain, &batch.evaluator_errors)?;
        let chain = chain.to_string();
        self.with(|connection| {
            let transaction = connection.transaction()?;
            transaction.prepare_cached("DELETE FROM root WHERE true")?.execute([])?;
            if !batch.events.is_empty() {
                transaction.prepare_cached("DELETE FROM replies WHERE chain = ?")?.execute([&chain])?;
            }
            for (key, bytes) in &batch.replies {
                transaction
                    .prepare_cached("INSERT OR IGNORE INTO replies VALUES (?, ?, ?)")?
                    .execute(params![chain, key.0, bytes])?;
            }
            for (id, bytes) in &batch.artifacts {
                transaction
                    .prepare_cached("INSERT OR IGNORE INTO artifacts VALUES (?, ?)")?
                    .execute(params![id.0, bytes])?;
            }
            for (seq, Logged { id, json }) in &batch.events {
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
        let file = File::options().append(true).create(true).open(&path);
        file.and_then(|mut file| file.write_all(lines.as_bytes())).map_err(Error::io(&path))
    }

    /// A reply that a step received before it was cut short.
    pub fn reply(&self, chain: Chain, key: ContentId) -> Result<Option<Vec<u8>>, Error> {
        let (sql, arguments) = ("SELECT bytes FROM replies WHERE chain = ? AND key = ?", (chain.to_string(), key.0));
        self.with(|connection| connection.prepare_cached(sql)?.query_row(arguments, |row| bytes(row, 0)).optional())
    }

    pub fn replies(&self, chain: Chain) -> Result<Vec<(ContentId, Vec<u8>)>, Error> {
        self.with(|connection| {
            let mut query = connection.prepare_cached("SELECT key, bytes FROM replies WHERE chain = ?")?;
            query.query_map([chain.to_string()], |row| Ok((ContentId(row.get(0)?), bytes(row, 1)?)))?.collect()
        })
    }

    pub fn last(&self, chain: Chain) -> Result<Option<Event>, Error> {
        let sql = "SELECT seq, id, json FROM events WHERE chain = ? ORDER BY seq DESC LIMIT 1";
        let last =
            self.with(|connection| connection.prepare_cached(sql)?.query_row([chain.to_string()], logged).optional());
        last?.map(|logged| logged.event()).transpose()
    }

    pub fn heads(&self) -> Result<BTreeMap<Chain, Head>, Error> {
        let rows: Vec<(String, Head)> = self.with(|connection| {
            let mut query = connection.prepare("SELECT max(seq), id, chain FROM events GROUP BY chain")?;
            query.query_map([], |row| Ok((row.get(2)?, head(row)?)))?.collect()
        })?;
        let named =
            |(name, head): (String, Head)| Ok((name.parse().map_err(|cause| Error::damaged(Self::FILE, cause))?, head));
        rows.into_iter().map(named).collect()
    }

    pub fn head(&self, chain: Chain) -> Result<Option<Head>, Error> {
        let sql = "SELECT seq, id FROM events WHERE chain = ? ORDER BY seq DESC LIMIT 1";
        self.with(|connection| connection.prepare_cached(sql)?.query_row([chain.to_string()], head).optional())
    }

    /// Signs everything that the study holds now.
    pub fn seal(&self, plan: ContentId, key: &SecretKey) -> Result<(), Error> {
        let artifacts: i64 =
            self.with(|connection| connection.query_row("SELECT count(*) FROM artifacts", [], |row| row.get(0)))?;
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
            transaction.commit()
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
            let page: Result<Vec<(i64, T)>, Error> = self.with(|connection| {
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

    fn events_of(&self, chain: Chain) -> Stream<'_, Logged> {
        let sql = "SELECT seq, id, json FROM events WHERE chain = ?3 AND seq > ?1 ORDER BY seq LIMIT ?2";
        self.pages(sql, Some(chain), logged)
    }
}

fn logged(row: &Row<'_>) -> rusqlite::Result<Logged> {
    Ok(Logged { id: EventId(ContentId(row.get(1)?)), json: bytes(row, 2)? })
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
            self.with(|connection| connection.query_row("SELECT json FROM root", [], |row| bytes(row, 0)).optional())?;
        json.map(|json| serde_json::from_slice(&json).map_err(|cause| Error::damaged("the study's root", cause)))
            .transpose()
    }

    fn events(&self) -> Result<Stream<'_, Logged>, Error> {
        Ok(Box::new(self.heads()?.into_keys().flat_map(|chain| self.events_of(chain))))
    }

    fn chain(&self, chain: Chain) -> Result<Stream<'_, Logged>, Error> {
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
        self.with(|connection| connection.prepare_cached("SELECT 1 FROM artifacts WHERE id = ?")?.exists([id.0]))
    }

    fn artifact(&self, id: ContentId) -> Result<Vec<u8>, Error> {
        let sql = "SELECT bytes FROM artifacts WHERE id = ?";
        self.with(|connection| connection.prepare_cached(sql)?.query_row([id.0], |row| bytes(row, 0)).optional())?
            .ok_or(Error::Missing(id))
    }
}
