//! One connection to a study's SQLite file, shared by all threads, with SQLite's errors turned into ours.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use rsilab_record::{Chain, ContentId, Root, Signed};
use rusqlite::types::Value;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, Row, params_from_iter};

use super::reader::Reader;
use crate::{Error, Stream};

pub(super) const FILE: &str = "study.db";
pub(super) const ROWS_PER_PAGE: i64 = 256;

pub(super) struct Sqlite {
    pub folder: PathBuf,
    handle: Mutex<Handle>,
}

enum Handle {
    Direct(Connection),
    ReadOnly(Reader),
}

impl Sqlite {
    pub fn direct(folder: &Path, flags: OpenFlags) -> Result<Self, Error> {
        let path = folder.join(FILE);
        let connection = Connection::open_with_flags(&path, flags).map_err(|cause| Error::Database { path, cause })?;
        Ok(Self::new(folder, Handle::Direct(connection)))
    }

    pub fn read_only(folder: &Path) -> Result<Self, Error> {
        let path = folder.join(FILE);
        let reader = Reader::new(&path).map_err(Error::io(&path))?;
        Ok(Self::new(folder, Handle::ReadOnly(reader)))
    }

    /// An unnamed file that SQLite removes with the connection.
    pub fn temporary() -> Result<Self, Error> {
        let folder = std::env::temp_dir();
        let connection = Connection::open("").map_err(|cause| Error::Database { path: folder.clone(), cause })?;
        Ok(Self::new(&folder, Handle::Direct(connection)))
    }

    fn new(folder: &Path, handle: Handle) -> Self {
        Self { folder: folder.to_owned(), handle: Mutex::new(handle) }
    }

    pub fn write<T>(&self, work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T, Error> {
        match &mut *self.handle.lock().unwrap_or_else(PoisonError::into_inner) {
            Handle::Direct(connection) => work(connection).map_err(|cause| self.error(cause)),
            Handle::ReadOnly(_) => Err(Error::io(&self.folder)(io::Error::other("the study was opened only to read"))),
        }
    }

    /// The query may be run more than once.
    pub fn read<T>(&self, query: impl Fn(&Connection) -> rusqlite::Result<T>) -> Result<T, Error> {
        let answer = match &mut *self.handle.lock().unwrap_or_else(PoisonError::into_inner) {
            Handle::Direct(connection) => query(connection),
            Handle::ReadOnly(reader) => reader.query(query),
        };
        answer.map_err(|cause| self.error(cause))
    }

    fn error(&self, cause: rusqlite::Error) -> Error {
        use rusqlite::Error::{FromSqlConversionFailure, IntegralValueOutOfRange, InvalidColumnType};
        let path = self.folder.join(FILE);
        if matches!(cause, FromSqlConversionFailure(..) | IntegralValueOutOfRange(..) | InvalidColumnType(..)) {
            return Error::damaged(path.display(), cause);
        }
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

    /// Streams rows a page at a time, so that no query holds the connection for long. `sql` selects a rising position
    /// first, and takes the last position seen, the page's size and the chain, if there is one.
    pub fn stream<'a, T: 'a>(
        &'a self,
        sql: &'a str,
        page_size: i64,
        chain: Option<Chain>,
        decode: fn(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Stream<'a, T> {
        let mut after = Some(-1);
        let pages = std::iter::from_fn(move || {
            let mut arguments = vec![Value::Integer(after.take()?), Value::Integer(page_size)];
            arguments.extend(chain.map(|chain| Value::Text(chain.to_string())));
            let page: Result<Vec<(i64, T)>, Error> = self.read(|connection| {
                let mut query = connection.prepare_cached(sql)?;
                query.query_map(params_from_iter(&arguments), |row| Ok((row.get(0)?, decode(row)?)))?.collect()
            });
            let rows = match page {
                Ok(rows) => rows,
                Err(error) => return Some(vec![Err(error)]),
            };
            // A page that is not full is the last.
            after = rows.get(page_size as usize - 1).map(|(position, _)| *position);
            Some(rows.into_iter().map(|(_, row)| Ok(row)).collect())
        });
        Box::new(pages.flatten())
    }
}

/// Queries that are the same in every format.
impl Sqlite {
    pub fn root(&self) -> Result<Option<Signed<Root>>, Error> {
        let sql = "SELECT json FROM root";
        let json = self.read(|connection| connection.query_row(sql, [], |row| bytes(row, 0)).optional())?;
        let parse = |json: Vec<u8>| serde_json::from_slice(&json);
        json.map(parse).transpose().map_err(|cause| Error::damaged("the study's root", cause))
    }

    pub fn note_lines(&self) -> Stream<'_, Vec<u8>> {
        let sql = "SELECT rowid, json FROM notes WHERE rowid > ?1 ORDER BY rowid LIMIT ?2";
        self.stream(sql, ROWS_PER_PAGE, None, |row| bytes(row, 1))
    }

    /// In the order in which they were stored.
    pub fn artifact_ids(&self) -> Stream<'_, ContentId> {
        let sql = "SELECT rowid, id FROM artifacts WHERE rowid > ?1 ORDER BY rowid LIMIT ?2";
        self.stream(sql, ROWS_PER_PAGE, None, |row| row.get(1).map(ContentId))
    }

    pub fn has_artifact(&self, id: ContentId) -> Result<bool, Error> {
        self.read(|connection| connection.prepare_cached("SELECT 1 FROM artifacts WHERE id = ?")?.exists([id.0]))
    }
}

/// An SQL shell turns a blob that it edits into text; that is for the seal to report, not for a type error.
pub(super) fn bytes(row: &Row<'_>, column: usize) -> rusqlite::Result<Vec<u8>> {
    Ok(row.get_ref(column)?.as_bytes()?.to_vec())
}

pub(super) fn parse_chain(name: &str) -> Result<Chain, Error> {
    name.parse().map_err(|cause| Error::damaged(FILE, cause))
}
