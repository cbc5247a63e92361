//! A node's objects, in one SQLite file.
//!
//! Invariant: objects are only ever added, each after those it names, and `put` returns once it is on the disk. So a
//! position in the log names one state of the node for good.

mod dataset;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSqlOutput, ValueRef};
use rusqlite::{Connection, OptionalExtension, Row, ToSql, TransactionBehavior, params};
use serde_json::Value;
use serde_json::value::RawValue;

pub use dataset::{Cursor, DatasetPage, PreferencePair};
pub(crate) use dataset::{DEFAULT_LIMIT, MAX_LIMIT, check_limit};

use crate::admission::{admit, check_size};
use crate::error::require;
use crate::node::{Entry, LogPage, LogQuery, MAX_LOG_PAGE, Stored, save};
use crate::partition::{Ruleset, SequenceResult};
use crate::wire::canonical;
use crate::{Error, Id, Kind, Node, Result};

const FILE_NAME: &str = "methods.sqlite";
const FORMAT_VERSION: i64 = 1;
/// A page of the log ends early once it holds this much.
const MAX_LOG_BYTES: usize = 1 << 20;
const SCHEMA: &str = "
    CREATE TABLE objects (
        position INTEGER PRIMARY KEY,
        id BLOB NOT NULL UNIQUE,
        kind TEXT NOT NULL,
        task BLOB,
        subject BLOB,
        energy INTEGER,
        value TEXT NOT NULL
    ) STRICT;
    CREATE INDEX by_key ON objects (kind, id);
    CREATE INDEX by_kind ON objects (kind);
    CREATE INDEX by_task ON objects (task) WHERE task IS NOT NULL;
    CREATE INDEX by_energy ON objects (task, energy, id, subject) WHERE kind = 'method_evaluation';
    CREATE INDEX by_result ON objects (subject) WHERE kind = 'record';
";

pub struct Store {
    path: PathBuf,
    writer: Mutex<Connection>,
    /// Idle connections. Readers never wait for the writer.
    readers: Mutex<Vec<Connection>>,
}

impl Store {
    /// Opens the node in `folder`, and makes it if there is none.
    pub fn create(folder: &Path) -> Result<Self> {
        std::fs::create_dir_all(folder).map_err(Error::file(folder))?;
        let path = folder.join(FILE_NAME);
        let in_file = |error: rusqlite::Error| Error::file(&path)(std::io::Error::other(error));
        let mut writer = connect(&path).map_err(in_file)?;
        let version = migrate(&mut writer).map_err(in_file)?;
        require!(
            version == FORMAT_VERSION,
            "`{}` has the format {version}, and this rsilab reads {FORMAT_VERSION}; upgrade rsilab",
            path.display()
        );
        let store = Self { path, writer: Mutex::new(writer), readers: Mutex::default() };
        let ruleset = Ruleset::built_in()?;
        let ruleset_id = save(&store, &ruleset)?;
        for baseline in &ruleset.baselines {
            save(
                &store,
                &SequenceResult::new(ruleset_id, baseline.sequence.to_string(), baseline.energy.saturated())?,
            )?;
        }
        Ok(store)
    }

    pub fn is_in(folder: &Path) -> bool {
        folder.join(FILE_NAME).exists()
    }

    /// Opens a node that exists, so that a mistyped folder is not taken for an empty one.
    pub fn open(folder: &Path) -> Result<Self> {
        let shown = folder.display();
        require!(Self::is_in(folder), "`{shown}` holds no node; `rsilab methods tasks` starts one");
        Self::create(folder)
    }

    pub(crate) fn has_record_of(&self, result: Id) -> Result<bool> {
        const SQL: &str = "SELECT 1 FROM objects INDEXED BY by_result WHERE kind = 'record' AND subject = ?";
        self.read(|reader| reader.prepare_cached(SQL)?.exists([result]))
    }

    fn read<T>(&self, query: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T> {
        let idle = lock(&self.readers).pop();
        let mut reader = idle.map_or_else(|| connect(&self.path), Ok)?;
        let answer = query(&mut reader)?;
        lock(&self.readers).push(reader);
        Ok(answer)
    }
}

impl Node for Store {
    fn get(&self, id: Id) -> Result<Option<Stored>> {
        self.read(|reader| find(reader, id))
    }

    /// One transaction for all, since taking the file's lock costs more than finding a row.
    fn get_all(&self, ids: &[Id]) -> Result<Vec<Option<Stored>>> {
        self.read(|reader| {
            let transaction = reader.transaction()?;
            ids.iter().map(|&id| find(&transaction, id)).collect()
        })
    }

    fn put(&self, kind: Kind, value: &Value) -> Result<Id> {
        let text = canonical(value)?;
        check_size(kind, &text)?;
        let id = Id::of(&text);
        if self.get(id)?.is_some_and(|stored| stored.kind == kind) {
            return Ok(id);
        }
        let links = admit(self, id, kind, value)?;
        const SQL: &str = "INSERT INTO objects (id, kind, task, subject, energy, value) VALUES (?, ?, ?, ?, ?, ?)
                           ON CONFLICT (id) DO NOTHING";
        let energy = links.energy.map(u64::cast_signed);
        let text = String::from_utf8_lossy(&text);
        lock(&self.writer).prepare_cached(SQL)?.execute(params![id, kind, links.task, links.subject, energy, text])?;
        Ok(id)
    }

    fn log(&self, query: &LogQuery) -> Result<LogPage> {
        let newest: i64 =
            self.read(|reader| reader.query_row("SELECT max(position) FROM objects", [], |row| row.get(0)))?;
        let state = query.state.unwrap_or(newest.unsigned_abs());
        require!(state <= newest.unsigned_abs(), "the node has not reached the state {state}; it is at {newest}");
        let selection = match (query.task, query.kind) {
            (Some(_), _) => "INDEXED BY by_task WHERE task = ?3 AND (?4 IS NULL OR kind = ?4)",
            (None, Some(_)) => "INDEXED BY by_kind WHERE kind = ?4",
            (None, None) => "WHERE ?4 IS NULL",
        };
        let sql = format!(
            "SELECT id, kind, value, position, task FROM objects {selection}
             AND position > ?1 AND position <= ?2 ORDER BY position LIMIT {MAX_LOG_PAGE}"
        );
        self.read(|reader| {
            let mut statement = reader.prepare_cached(&sql)?;
            let bounds = [query.after.min(state), state].map(u64::cast_signed);
            let mut rows = statement.query(params![bounds[0], bounds[1], query.task, query.kind])?;
            let mut entries = Vec::new();
            let mut bytes = 0;
            while bytes < MAX_LOG_BYTES
                && let Some(row) = rows.next()?
            {
                let object = object_from_row(row)?;
                bytes += object.value.get().len();
                entries.push(Entry { position: row.get::<_, i64>(3)?.unsigned_abs(), task_id: row.get(4)?, object });
            }
            Ok(LogPage { state, entries })
        })
    }
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(Duration::from_secs(30))?;
    connection.pragma_update(None, "synchronous", "FULL")?;
    // Ids are random, so a large node's reads miss SQLite's own cache, and each would cost a system call.
    connection.pragma_update(None, "mmap_size", i32::MAX)?;
    Ok(connection)
}

/// Sets up an empty database, and returns the format's version.
fn migrate(connection: &mut Connection) -> rusqlite::Result<i64> {
    let version = |connection: &Connection| connection.pragma_query_value(None, "user_version", |row| row.get(0));
    if version(connection)? == 0 {
        connection.pragma_update(None, "journal_mode", "WAL")?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        // Another process may have come first.
        if version(&transaction)? == 0 {
            transaction.execute_batch(SCHEMA)?;
            transaction.pragma_update(None, "user_version", FORMAT_VERSION)?;
        }
        transaction.commit()?;
    }
    version(connection)
}

/// A panic elsewhere cannot leave a connection half changed, since each statement is atomic.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn find(reader: &Connection, id: Id) -> rusqlite::Result<Option<Stored>> {
    reader
        .prepare_cached("SELECT id, kind, value FROM objects WHERE id = ?")?
        .query_row([id], object_from_row)
        .optional()
}

fn object_from_row(row: &Row) -> rusqlite::Result<Stored> {
    let value = RawValue::from_string(row.get(2)?).map_err(|error| FromSqlError::Other(error.into()))?;
    Ok(Stored { id: row.get(0)?, kind: row.get(1)?, value })
}

impl ToSql for Id {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        self.digest().to_sql()
    }
}

impl FromSql for Id {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        FromSql::column_result(value).map(Self::from_digest)
    }
}

impl ToSql for Kind {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(self.to_string().into())
    }
}

impl FromSql for Kind {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_str()?.parse().map_err(|error: Error| FromSqlError::Other(error.into()))
    }
}
