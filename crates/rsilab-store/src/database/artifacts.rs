//! The table of artifacts: packing new ones against their bases, and finding them again.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use rsilab_record::{Artifact, ContentId};
use rusqlite::{Connection, OptionalExtension, Row, params};

use super::Database;
use super::sqlite::bytes;
use crate::Error;
use crate::delta::{Ancestry, PackedArtifact};
use crate::unpack::Unpacked;

/// Artifacts that are compressed and not yet stored.
#[derive(Default)]
pub(super) struct NewArtifacts {
    /// Each comes after its base.
    packed: Vec<PackedArtifact>,
    pub ancestries: HashMap<ContentId, Arc<Ancestry>>,
}

impl Database {
    /// Compresses those that the study lacks. It holds the connection only to look things up.
    pub(super) fn pack(&self, artifacts: &BTreeMap<ContentId, Artifact>) -> Result<NewArtifacts, Error> {
        let mut new = NewArtifacts::default();
        for artifact in bases_first(artifacts) {
            if self.unpacker.is_cached(artifact.id) || self.sqlite.has_artifact(artifact.id)? {
                continue;
            }
            let (packed, base) = match self.pack_delta(artifact, artifacts, &new)? {
                Some((packed, base)) => (packed, Some(base)),
                None => {
                    let whole = PackedArtifact::whole(artifact.id, &artifact.bytes);
                    (whole.map_err(Error::io(&self.sqlite.folder))?, None)
                }
            };
            new.ancestries.insert(artifact.id, Ancestry::new(&packed, artifact.bytes.len() as u64, base));
            new.packed.push(packed);
        }
        Ok(new)
    }

    /// The delta and its base. `None` if there is no base to use.
    fn pack_delta(
        &self,
        artifact: &Artifact,
        update: &BTreeMap<ContentId, Artifact>,
        new: &NewArtifacts,
    ) -> Result<Option<(PackedArtifact, Arc<Ancestry>)>, Error> {
        let Some(similar) = artifact.similar_to else { return Ok(None) };
        let mut stored = None;
        let choice = match new.ancestries.get(&similar) {
            Some(ancestry) => ancestry.base_for_successor(),
            None => match self.unpack(similar)? {
                Some(found) => stored.insert(found).ancestry.base_for_successor(),
                None => return Ok(None),
            },
        };
        let base_id = choice.base.id;
        let base = match update.get(&base_id) {
            Some(base) => &base.bytes,
            None => {
                if base_id != similar {
                    stored = self.unpack(base_id)?;
                }
                &stored.as_ref().ok_or(Error::Missing(base_id))?.bytes
            }
        };
        let packed = PackedArtifact::delta(artifact.id, &artifact.bytes, &choice, base);
        Ok(packed.map_err(Error::io(&self.sqlite.folder))?.map(|packed| (packed, choice.base)))
    }

    pub(super) fn unpack(&self, id: ContentId) -> Result<Option<Arc<Unpacked>>, Error> {
        self.unpacker.unpack(id, |id| self.find_packed(id))
    }

    pub(super) fn find_packed(&self, id: ContentId) -> Result<Option<PackedArtifact>, Error> {
        let sql = "SELECT own.base, base.id, own.version, own.frame
                   FROM artifacts AS own LEFT JOIN artifacts AS base ON base.number = own.base WHERE own.id = ?";
        let decode = |row: &Row<'_>| {
            let is_delta = row.get::<_, Option<i64>>(0)?.is_some();
            let base = if is_delta { Some(ContentId(row.get(1)?)) } else { None };
            Ok(PackedArtifact { id, base, version: row.get(2)?, frame: bytes(row, 3)? })
        };
        self.sqlite.read(|connection| connection.prepare_cached(sql)?.query_row([id.0], decode).optional())
    }
}

impl NewArtifacts {
    /// `false` if another thread has stored one of them meanwhile, perhaps at a greater depth than these deltas assume.
    pub fn insert(&self, connection: &Connection) -> rusqlite::Result<bool> {
        for packed in &self.packed {
            let base = packed.base.map(|base| number_of(connection, base)).transpose()?;
            let sql = "INSERT OR IGNORE INTO artifacts (id, base, version, frame) VALUES (?, ?, ?, ?)";
            let row = params![packed.id.0, base, packed.version, packed.frame];
            if connection.prepare_cached(sql)?.execute(row)? == 0 {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn number_of(connection: &Connection, id: ContentId) -> rusqlite::Result<i64> {
    connection.prepare_cached("SELECT number FROM artifacts WHERE id = ?")?.query_row([id.0], |row| row.get(0))
}

/// Each after the one that it is similar to. Where hints form a circle, one of them is not followed.
fn bases_first(artifacts: &BTreeMap<ContentId, Artifact>) -> Vec<&Artifact> {
    let mut remaining: BTreeMap<ContentId, &Artifact> = artifacts.iter().map(|(id, found)| (*id, found)).collect();
    let mut ordered = Vec::new();
    while let Some((_, first)) = remaining.pop_first() {
        let path = std::iter::successors(Some(first), |artifact| remaining.remove(&artifact.similar_to?));
        let start = ordered.len();
        ordered.extend(path);
        ordered[start..].reverse();
    }
    ordered
}
