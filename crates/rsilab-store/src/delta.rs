//! Artifacts as they are stored: one zstd frame each, which may be a delta against another artifact, its base.
//!
//! Invariant: reading an artifact decodes a bounded number of frames and bytes. The writer keeps within the bounds
//! that the reader enforces, and whether an artifact is within them never depends on what is cached.

use std::io;
use std::sync::Arc;

use rsilab_record::ContentId;

use crate::compression::{ARTIFACT_LEVEL, can_be_base, compress};

/// The most deltas between an artifact and one that is stored whole.
pub(crate) const MAX_DEPTH: u32 = 48;
/// The most plain bytes in an artifact and all its bases together.
pub(crate) const MAX_TOTAL_BYTES: u64 = 2 << 30;
/// Every 8th version is stored against the 8th before it, every 64th against the 64th, and so on.
const SKIP_BITS: u32 = 3;

#[derive(Clone, Debug, PartialEq)]
pub struct PackedArtifact {
    pub(crate) id: ContentId,
    pub(crate) base: Option<ContentId>,
    /// How many hints lead from it to an artifact that is stored whole. Only the choice of later bases uses it.
    pub(crate) version: u32,
    pub(crate) frame: Vec<u8>,
}

impl PackedArtifact {
    pub(crate) fn whole(id: ContentId, bytes: &[u8]) -> io::Result<Self> {
        if bytes.len() as u64 > MAX_TOTAL_BYTES {
            return Err(io::Error::other(format!("artifact {id} is over {MAX_TOTAL_BYTES} bytes; split it up")));
        }
        Ok(Self { id, base: None, version: 0, frame: compress(bytes, &[], ARTIFACT_LEVEL)? })
    }

    /// `None` if the artifact must be stored whole.
    pub(crate) fn delta(id: ContentId, bytes: &[u8], choice: &BaseChoice, base: &[u8]) -> io::Result<Option<Self>> {
        if !can_be_base(base) || !choice.base.has_room_for(bytes.len() as u64) {
            return Ok(None);
        }
        let frame = compress(bytes, base, ARTIFACT_LEVEL)?;
        Ok(Some(Self { id, base: Some(choice.base.id), version: choice.version, frame }))
    }
}

/// An artifact's place in its chain of bases.
pub(crate) struct Ancestry {
    pub id: ContentId,
    version: u32,
    depth: u32,
    total_bytes: u64,
    base: Option<Arc<Ancestry>>,
}

pub(crate) struct BaseChoice {
    pub base: Arc<Ancestry>,
    version: u32,
}

impl Ancestry {
    pub fn new(packed: &PackedArtifact, size: u64, base: Option<Arc<Self>>) -> Arc<Self> {
        let depth = base.as_ref().map_or(0, |base| base.depth + 1);
        let total_bytes = size + base.as_ref().map_or(0, |base| base.total_bytes);
        Arc::new(Self { id: packed.id, version: packed.version, depth, total_bytes, base })
    }

    /// Whether an artifact of this size may be a delta against this one.
    pub fn has_room_for(&self, size: u64) -> bool {
        self.depth < MAX_DEPTH && self.total_bytes + size <= MAX_TOTAL_BYTES
    }

    /// The base for an artifact that is similar to this one. With these skip deltas, n versions of a growing artifact
    /// take O(n log n) bytes at a depth of O(log n). A whole copy at fixed intervals would take O(n²).
    pub fn base_for_successor(self: &Arc<Self>) -> BaseChoice {
        let version = self.version.saturating_add(1);
        let distance = 1 << (version.trailing_zeros() / SKIP_BITS * SKIP_BITS);
        let mut base = self;
        while base.version > version - distance
            && let Some(earlier) = &base.base
        {
            base = earlier;
        }
        BaseChoice { base: base.clone(), version }
    }
}
