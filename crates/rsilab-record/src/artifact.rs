//! Bytes that are stored under their content id.

use serde::Serialize;

use crate::ContentId;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Artifact {
    pub id: ContentId,
    pub bytes: Vec<u8>,
    /// An artifact that has most of the same bytes, so that the store may keep only the difference. It is no evidence.
    pub similar_to: Option<ContentId>,
}

impl Artifact {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { id: ContentId::of(&bytes), bytes, similar_to: None }
    }

    pub fn similar_to(self, base: impl Into<Option<ContentId>>) -> Self {
        Self { similar_to: base.into(), ..self }
    }

    /// Compact JSON in the type's own field order. It is not canonical JSON, which would turn a remembered `1.0`
    /// into `1`; an artifact's id is checked against its bytes, so nobody has to serialise it again.
    pub fn json<T: Serialize + ?Sized>(value: &T) -> serde_json::Result<Self> {
        serde_json::to_vec(value).map(Self::new)
    }
}
