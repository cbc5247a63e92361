//! Reading a study of today's format.

use std::collections::BTreeMap;
use std::path::Path;

use rsilab_record::{Chain, ContentId, Event, EventId, Head, Root, Signed};
use rusqlite::{OptionalExtension, Row, params};

use super::Database;
use super::block::Block;
use super::sqlite::{bytes, parse_chain};
use crate::delta::PackedArtifact;
use crate::{Error, Evidence, Layout, StoredEvent, Stream};

const BLOCKS_PER_PAGE: i64 = 32;

impl Database {
    /// A reply that an attempt received before it was cut short.
    pub fn reply(&self, chain: Chain, key: ContentId) -> Result<Option<Vec<u8>>, Error> {
        let sql = "SELECT bytes FROM replies WHERE chain = ? AND key = ?";
        let name = chain.to_string();
        self.sqlite.read(|connection| {
            connection.prepare_cached(sql)?.query_row(params![name, key.0], |row| bytes(row, 0)).optional()
        })
    }

    pub fn replies(&self, chain: Chain) -> Result<Vec<(ContentId, Vec<u8>)>, Error> {
        self.sqlite.read(|connection| {
            let mut query = connection.prepare_cached("SELECT key, bytes FROM replies WHERE chain = ?")?;
            query.query_map([chain.to_string()], |row| Ok((ContentId(row.get(0)?), bytes(row, 1)?)))?.collect()
        })
    }

    pub fn last(&self, chain: Chain) -> Result<Option<Event>, Error> {
        let sql = "SELECT last_seq, last_id, frame FROM blocks WHERE chain = ? ORDER BY last_seq DESC LIMIT 1";
        let name = chain.to_string();
        let found = self.sqlite.read(|connection| connection.prepare_cached(sql)?.query_row([&name], block).optional());
        let Some(block) = found? else { return Ok(None) };
        decode(chain, &block)?.last().map(StoredEvent::event).transpose()
    }

    pub fn heads(&self) -> Result<BTreeMap<Chain, Head>, Error> {
        let sql = "SELECT max(last_seq), last_id, chain FROM blocks GROUP BY chain";
        let rows: Vec<(String, Head)> = self.sqlite.read(|connection| {
            connection.prepare(sql)?.query_map([], |row| Ok((row.get(2)?, head(row)?)))?.collect()
        })?;
        rows.into_iter().map(|(name, head)| Ok((parse_chain(&name)?, head))).collect()
    }

    pub fn head(&self, chain: Chain) -> Result<Option<Head>, Error> {
        let sql = "SELECT last_seq, last_id FROM blocks WHERE chain = ? ORDER BY last_seq DESC LIMIT 1";
        self.sqlite.read(|connection| connection.prepare_cached(sql)?.query_row([chain.to_string()], head).optional())
    }

    fn events_of(&self, chain: Chain) -> Stream<'_, StoredEvent> {
        let sql = "SELECT last_seq, last_id, frame FROM blocks
                   WHERE chain = ?3 AND last_seq > ?1 ORDER BY last_seq LIMIT ?2";
        let blocks = self.sqlite.stream(sql, BLOCKS_PER_PAGE, Some(chain), block);
        Box::new(blocks.flat_map(move |block| match block.and_then(|block| decode(chain, &block)) {
            Ok(events) => events.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        }))
    }
}

fn block(row: &Row<'_>) -> rusqlite::Result<Block> {
    Ok(Block { last_seq: row.get(0)?, last_id: EventId(ContentId(row.get(1)?)), frame: bytes(row, 2)? })
}

fn decode(chain: Chain, block: &Block) -> Result<Vec<StoredEvent>, Error> {
    let place = || format!("the block that ends with event {} of {chain}", block.last_seq);
    block.decode().map_err(|cause| Error::damaged(place(), cause))
}

fn head(row: &Row<'_>) -> rusqlite::Result<Head> {
    let last_seq = row.get::<_, i64>(0)? as u64;
    Ok(Head { length: last_seq.saturating_add(1), id: EventId(ContentId(row.get(1)?)) })
}

impl Evidence for Database {
    fn path(&self) -> &Path {
        &self.sqlite.folder
    }

    fn root(&self) -> Result<Option<Signed<Root>>, Error> {
        self.sqlite.root()
    }

    fn events(&self) -> Result<Stream<'_, StoredEvent>, Error> {
        let chains = (self as &dyn Evidence).in_order(self.heads()?.into_keys());
        Ok(Box::new(chains.into_iter().flat_map(|chain| self.events_of(chain))))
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
        Ok(self.unpack(id)?.ok_or(Error::Missing(id))?.into_bytes())
    }

    fn layout(&self) -> Layout {
        Layout::Compressed
    }

    fn packed_artifact(&self, id: ContentId) -> Result<Option<PackedArtifact>, Error> {
        self.find_packed(id)
    }
}
