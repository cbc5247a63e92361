//! The tables of a study, and how its format is recognised.

use super::sqlite::{FILE, Sqlite};
use crate::Error;

/// "rsil", so that another program's database is not mistaken for a study.
const APPLICATION_ID: i32 = 0x7273_696c;
/// No database has version 2: that number belongs to format 1's bundles that withhold their scores.
const USER_VERSION: i32 = 3;

const TABLES: &str = "
    CREATE TABLE blocks (chain TEXT NOT NULL, last_seq INTEGER NOT NULL, last_id BLOB NOT NULL, frame BLOB NOT NULL,
                         PRIMARY KEY (chain, last_seq));
    CREATE TABLE artifacts (number INTEGER PRIMARY KEY, id BLOB NOT NULL UNIQUE, base INTEGER,
                            version INTEGER NOT NULL, frame BLOB NOT NULL);
    CREATE TABLE notes (json BLOB NOT NULL);
    CREATE TABLE replies (chain TEXT NOT NULL, key BLOB NOT NULL, bytes BLOB NOT NULL, PRIMARY KEY (chain, key));
    CREATE TABLE root (json BLOB NOT NULL);";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Schema {
    Empty,
    Format1,
    Current,
}

impl Schema {
    pub fn of(sqlite: &Sqlite) -> Result<Self, Error> {
        // One statement, since another process may be creating the study.
        let sql = "SELECT application_id, user_version FROM pragma_application_id, pragma_user_version";
        let found = sqlite.read(|connection| connection.query_row(sql, [], |row| Ok((row.get(0)?, row.get(1)?))))?;
        match found {
            (0, 0) => Ok(Self::Empty),
            (APPLICATION_ID, 1) => Ok(Self::Format1),
            (APPLICATION_ID, USER_VERSION) => Ok(Self::Current),
            (APPLICATION_ID, version) if version > USER_VERSION => Err(Error::Newer(sqlite.folder.clone())),
            (APPLICATION_ID, version) => Err(Error::damaged(
                sqlite.folder.join(FILE).display(),
                format!("no rsilab writes version {version}; restore it from a copy"),
            )),
            _ => Err(Error::Foreign(sqlite.folder.clone())),
        }
    }
}

pub(super) fn create_tables(sqlite: &Sqlite) -> Result<(), Error> {
    sqlite.write(|connection| {
        let transaction = connection.transaction()?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", USER_VERSION)?;
        transaction.execute_batch(TABLES)?;
        transaction.commit()
    })
}
