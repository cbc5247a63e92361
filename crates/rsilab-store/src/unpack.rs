//! Rebuilds artifacts from their frames, and keeps the recent ones, which are the likely bases of the next.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rsilab_record::ContentId;

use crate::Error;
use crate::compression::{decompress, plain_size};
use crate::delta::{Ancestry, MAX_DEPTH, MAX_TOTAL_BYTES, PackedArtifact};

/// For each half of the cache.
const CACHE_BYTES: usize = 2 << 20;
/// A larger artifact is rebuilt each time.
const MAX_CACHED_BYTES: usize = 64 << 20;
/// So that the number of tiny entries is bounded too.
const ENTRY_OVERHEAD_BYTES: usize = 256;

pub(crate) struct Unpacked {
    pub bytes: Vec<u8>,
    pub ancestry: Arc<Ancestry>,
}

impl Unpacked {
    pub fn into_bytes(self: Arc<Self>) -> Vec<u8> {
        Arc::try_unwrap(self).map_or_else(|cached| cached.bytes.clone(), |unpacked| unpacked.bytes)
    }
}

#[derive(Default)]
pub(crate) struct Unpacker(Mutex<Cache>);

impl Unpacker {
    /// `None` if `find` has no such artifact.
    pub fn unpack(
        &self,
        id: ContentId,
        find: impl Fn(ContentId) -> Result<Option<PackedArtifact>, Error>,
    ) -> Result<Option<Arc<Unpacked>>, Error> {
        let damaged = |cause: String| Error::damaged(format!("artifact {id}"), cause);
        let too_deep = || damaged(format!("it rests on over {MAX_DEPTH} deltas or {MAX_TOTAL_BYTES} bytes"));

        // From the artifact down to a base that is cached or stored whole.
        let mut pending: Vec<(PackedArtifact, u64)> = Vec::new();
        let mut current = None;
        let mut wanted = Some(id);
        while let Some(next) = wanted {
            current = self.cache().get(next);
            if current.is_some() {
                break;
            }
            if pending.iter().any(|(packed, _)| packed.id == next) {
                return Err(damaged("its deltas refer to each other in a circle".to_owned()));
            }
            let packed = match find(next)? {
                Some(packed) => packed,
                None if pending.is_empty() => return Ok(None),
                None => return Err(damaged(format!("it is a delta against {next}, which is missing"))),
            };
            let size = plain_size(&packed.frame, MAX_TOTAL_BYTES).map_err(damaged)?;
            wanted = packed.base;
            pending.push((packed, size));
            let total_bytes: u64 = pending.iter().map(|(_, size)| size).sum();
            if pending.len() > MAX_DEPTH as usize + 1 || total_bytes > MAX_TOTAL_BYTES {
                return Err(too_deep());
            }
        }

        for (packed, size) in pending.into_iter().rev() {
            let base = current.take();
            if base.as_ref().is_some_and(|base| !base.ancestry.has_room_for(size)) {
                return Err(too_deep());
            }
            let base_bytes = base.as_ref().map_or(&[][..], |base| &base.bytes);
            let bytes = decompress(&packed.frame, base_bytes, size).map_err(damaged)?;
            let ancestry = Ancestry::new(&packed, size, base.map(|base| base.ancestry.clone()));
            let unpacked = Arc::new(Unpacked { bytes, ancestry });
            self.cache().insert(unpacked.clone());
            current = Some(unpacked);
        }
        Ok(current)
    }

    /// Only for an artifact that has been stored.
    pub fn remember(&self, bytes: &[u8], ancestry: Arc<Ancestry>) {
        if bytes.len() <= MAX_CACHED_BYTES {
            let unpacked = Arc::new(Unpacked { bytes: bytes.to_vec(), ancestry });
            self.cache().insert(unpacked);
        }
    }

    pub fn is_cached(&self, id: ContentId) -> bool {
        self.cache().get(id).is_some()
    }

    pub fn clear(&self) {
        *self.cache() = Cache::default();
    }

    fn cache(&self) -> MutexGuard<'_, Cache> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// When `recent` is full it replaces `older`, so whatever was not used in between is dropped.
#[derive(Default)]
struct Cache {
    recent: HashMap<ContentId, Arc<Unpacked>>,
    recent_bytes: usize,
    older: HashMap<ContentId, Arc<Unpacked>>,
}

impl Cache {
    fn get(&mut self, id: ContentId) -> Option<Arc<Unpacked>> {
        if let Some(found) = self.recent.get(&id) {
            return Some(found.clone());
        }
        let found = self.older.remove(&id)?;
        self.insert(found.clone());
        Some(found)
    }

    fn insert(&mut self, unpacked: Arc<Unpacked>) {
        if unpacked.bytes.len() > MAX_CACHED_BYTES {
            return;
        }
        if self.recent_bytes >= CACHE_BYTES {
            self.older = std::mem::take(&mut self.recent);
            self.recent_bytes = 0;
        }
        self.recent_bytes += unpacked.bytes.len() + ENTRY_OVERHEAD_BYTES;
        self.recent.insert(unpacked.ancestry.id, unpacked);
    }
}
