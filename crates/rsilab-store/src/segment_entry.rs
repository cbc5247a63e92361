//! A chain's update as JSON, for a segment to carry.

use std::collections::btree_map::Entry;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rsilab_record::{Artifact, Chain, ContentId, EventId, NoteBody};
use serde::{Deserialize, Serialize};

use crate::{ChainUpdate, Error, Evidence, StoredEvent};

/// One [`ChainUpdate`] in transit. Artifacts travel whole, so the receiver needs no base and learns nothing of one.
#[derive(Serialize, Deserialize)]
pub struct SegmentEntry {
    pub chain: Chain,
    /// The chain's last event before this update.
    pub after: Option<EventId>,
    events: Vec<Bytes>,
    /// Each with the artifact that it is similar to.
    artifacts: Vec<(Bytes, Option<ContentId>)>,
    notes: Vec<NoteBody>,
    replies: Vec<(ContentId, Bytes)>,
    evaluator_errors: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Bytes {
    Text(String),
    Base64(String),
}

impl Bytes {
    fn new(bytes: &[u8]) -> Self {
        match str::from_utf8(bytes) {
            // JSON spells a zero byte with six characters, and binary files are full of them.
            Ok(text) if !bytes.contains(&0) => Self::Text(text.to_owned()),
            _ => Self::Base64(BASE64_STANDARD.encode(bytes)),
        }
    }

    fn decode(&self, chain: Chain) -> Result<Vec<u8>, Error> {
        match self {
            Self::Text(text) => Ok(text.as_bytes().to_vec()),
            Self::Base64(text) => BASE64_STANDARD.decode(text).map_err(|cause| Error::damaged(chain, cause)),
        }
    }
}

impl SegmentEntry {
    pub fn new(chain: Chain, after: Option<EventId>, update: &ChainUpdate) -> Self {
        let artifacts = update.artifacts.values().map(|artifact| (Bytes::new(&artifact.bytes), artifact.similar_to));
        Self {
            chain,
            after,
            events: update.events.iter().map(|(_, event)| Bytes::new(&event.json)).collect(),
            artifacts: artifacts.collect(),
            notes: update.notes.clone(),
            replies: update.replies.iter().map(|(key, bytes)| (*key, Bytes::new(bytes))).collect(),
            evaluator_errors: update.evaluator_errors.clone(),
        }
    }

    /// All of a chain, with the artifacts that its events name.
    pub fn of_chain(evidence: &dyn Evidence, chain: Chain) -> Result<Self, Error> {
        let mut update = ChainUpdate::default();
        for stored in evidence.chain(chain)? {
            let stored = stored?;
            let event = stored.event()?;
            let mut ids = event.body.artifacts();
            for code in event.body.code().into_iter().filter(|code| !update.artifacts.contains_key(code)) {
                ids.extend(evidence.artifacts_of_code(code)?);
            }
            for id in ids {
                if let Entry::Vacant(entry) = update.artifacts.entry(id) {
                    entry.insert(Artifact::new(evidence.artifact(id)?));
                }
            }
            update.events.push((event.seq, stored));
        }
        Ok(Self::new(chain, None, &update))
    }

    pub fn of_artifacts(evidence: &dyn Evidence, ids: &[ContentId]) -> Result<Self, Error> {
        let mut update = ChainUpdate::default();
        for &id in ids {
            update.artifacts.insert(id, Artifact::new(evidence.artifact(id)?));
        }
        Ok(Self::new(Chain::Study, None, &update))
    }

    /// Checks that the events continue a chain of this length, and that each artifact they name is here or stored.
    pub(crate) fn to_update(&self, length: u64, stored: &dyn Evidence) -> Result<ChainUpdate, Error> {
        let chain = self.chain;
        let mut update = ChainUpdate {
            notes: self.notes.clone(),
            evaluator_errors: self.evaluator_errors.clone(),
            ..ChainUpdate::default()
        };
        for (key, bytes) in &self.replies {
            update.replies.push((*key, bytes.decode(chain)?));
        }
        for (bytes, similar_to) in &self.artifacts {
            let artifact = Artifact::new(bytes.decode(chain)?).similar_to(*similar_to);
            update.artifacts.insert(artifact.id, artifact);
        }
        let mut prev = self.after;
        for (json, seq) in self.events.iter().zip(length..) {
            let json = json.decode(chain)?;
            let next = StoredEvent { id: EventId(ContentId::of(&json)), json };
            let event = next.event()?;
            if event.chain != chain || event.seq != seq || event.prev != prev {
                return Err(Error::damaged(chain, format!("event {seq} does not follow the one before it")));
            }
            for id in event.body.artifacts() {
                if !update.artifacts.contains_key(&id) && !stored.has_artifact(id)? {
                    return Err(Error::damaged(chain, format!("event {seq} lacks its artifact {id}")));
                }
            }
            prev = Some(next.id);
            update.events.push((seq, next));
        }
        Ok(update)
    }
}
