//! Reading a study of format 1, which has one row for each event and each artifact, uncompressed.
//!
//! Invariant: it is read where it lies and never written, so the rsilab that wrote it can still go on with it.

use std::collections::BTreeSet;
use std::path::Path;

use rsilab_record::{Chain, ContentId, EventId, Root, Signed};
use rusqlite::OptionalExtension;

use super::sqlite::{ROWS_PER_PAGE, Sqlite, bytes, parse_chain};
use crate::{Error, Evidence, StoredEvent, Stream};

pub(super) struct Format1Database {
    sqlite: Sqlite,
}

impl Format1Database {
    pub fn new(sqlite: Sqlite) -> Self {
        Self { sqlite }
    }

    pub fn refusal_to_write(&self) -> Error {
        let writer = (self as &dyn Evidence).written_by();
        Error::Older { path: self.sqlite.folder.clone(), writer }
    }

    fn events_of(&self, chain: Chain) -> Stream<'_, StoredEvent> {
        let sql = "SELECT seq, id, json FROM events WHERE chain = ?3 AND seq > ?1 ORDER BY seq LIMIT ?2";
        self.sqlite.stream(sql, ROWS_PER_PAGE, Some(chain), |row| {
            Ok(StoredEvent { id: EventId(ContentId(row.get(1)?)), json: bytes(row, 2)? })
        })
    }
}

impl Evidence for Format1Database {
    fn path(&self) -> &Path {
        &self.sqlite.folder
    }

    fn root(&self) -> Result<Option<Signed<Root>>, Error> {
        self.sqlite.root()
    }

    fn events(&self) -> Result<Stream<'_, StoredEvent>, Error> {
        let sql = "SELECT DISTINCT chain FROM events";
        let names: Vec<String> =
            self.sqlite.read(|connection| connection.prepare(sql)?.query_map([], |row| row.get(0))?.collect())?;
        let chains: BTreeSet<Chain> = names.iter().map(|name| parse_chain(name)).collect::<Result<_, _>>()?;
        Ok(Box::new((self as &dyn Evidence).in_order(chains).into_iter().flat_map(|chain| self.events_of(chain))))
    }

    fn chain(&self, chain: Chain) -> Result<Stream<'_, StoredEvent>, Error> {
        Ok(self.events_of(chain))
    }

    fn note_lines(&self) -> Result<Stream<'_, Vec<u8>>, Error> {
        Ok(self.sqlite.note_lines())
    }

    fn artifact_ids(&self) -> Result<Stream<'_, ContentId>, Error> {
        Ok(self.sqlite.artifact_ids())
    }

    fn has_artifact(&self, id: ContentId) -> Result<bool, Error> {
        self.sqlite.has_artifact(id)
    }

    fn artifact(&self, id: ContentId) -> Result<Vec<u8>, Error> {
        let sql = "SELECT bytes FROM artifacts WHERE id = ?";
        self.sqlite
            .read(|connection| connection.prepare_cached(sql)?.query_row([id.0], |row| bytes(row, 0)).optional())?
            .ok_or(Error::Missing(id))
    }
}
