//! Bytes that are stored under their content id.

use serde::Serialize;

use crate::ContentId;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Artifact {
    pub id: ContentId,
    pub bytes: Vec<u8>,
}

impl Artifact {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { id: ContentId::of(&bytes), bytes }
    }

    /// Compact JSON in the type's own field order. It is not canonical JSON, which would turn a remembered `1.0`
    /// into `1`; an artifact's id is checked against its bytes, so nobody has to serialise it again.
    pub fn json<T: Serialize + ?Sized>(value: &T) -> serde_json::Result<Self> {
        serde_json::to_vec(value).map(Self::new)
    }
}
