//! Pieces of a study as single files, for machines that share a file system and cannot share SQLite.
//!
//! Invariant: a segment appears whole or not at all, and is checked before anything in it is believed.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::Path;

use rsilab_record::{Artifact, Chain, ContentId, EventId, FORMAT_VERSION, NoteBody};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{ChainUpdate, Database, Error, Evidence, StoredEvent};

const FORMAT: &str = "rsilab-segment";

/// The first line of a segment. The rest is what `digest` seals.
#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u32,
    plan: ContentId,
    digest: ContentId,
}

/// One [`ChainUpdate`] in transit. Events, artifacts and replies are all JSON, and travel as their exact text.
#[derive(Serialize, Deserialize)]
pub struct SegmentEntry {
    pub chain: Chain,
    /// The chain's last event before this step.
    pub after: Option<EventId>,
    events: Vec<String>,
    artifacts: Vec<String>,
    notes: Vec<NoteBody>,
    replies: Vec<(ContentId, String)>,
    #[serde(default)]
    evaluator_errors: Vec<String>,
}

pub fn write_segment(path: &Path, plan: ContentId, body: &impl Serialize) -> Result<(), Error> {
    let (bytes, folder) = (serde_json::to_vec(body)?, path.with_file_name(""));
    let header = Header { format: FORMAT.to_owned(), version: FORMAT_VERSION, plan, digest: ContentId::of(&bytes) };
    let header = serde_json::to_string(&header)? + "\n";
    let write = || {
        fs::create_dir_all(&folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
        draft.write_all(header.as_bytes()).and_then(|()| draft.write_all(&bytes))?;
        draft.as_file().sync_all()?;
        Ok(draft.persist(path).map(drop)?)
    };
    write().map_err(Error::io(path))
}

pub fn read_segment<T: DeserializeOwned>(path: &Path, plan: ContentId) -> Result<T, Error> {
    let bytes = fs::read(path).map_err(Error::io(path))?;
    let damaged = |cause: &str| Error::damaged(path.display(), cause);
    let (header, body) = bytes.split_at(bytes.iter().position(|byte| *byte == b'\n').map_or(0, |end| end + 1));
    match serde_json::from_slice::<Header>(header).ok().filter(|header| header.format == FORMAT) {
        None => Err(damaged("it does not start as a segment does")),
        Some(header) if header.version > FORMAT_VERSION => Err(Error::Newer(path.to_owned())),
        Some(header) if header.plan != plan => Err(damaged("it belongs to another study")),
        Some(header) if header.digest != ContentId::of(body) => Err(damaged("its bytes do not match its seal")),
        Some(_) => serde_json::from_slice(body).map_err(|cause| damaged(&cause.to_string())),
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

impl SegmentEntry {
    pub fn new(chain: Chain, after: Option<EventId>, update: &ChainUpdate) -> Self {
        Self {
            chain,
            after,
            events: update.events.iter().map(|(_, stored)| text(&stored.json)).collect(),
            artifacts: update.artifacts.values().map(|artifact| text(&artifact.bytes)).collect(),
            notes: update.notes.clone(),
            replies: update.replies.iter().map(|(key, bytes)| (*key, text(bytes))).collect(),
            evaluator_errors: update.evaluator_errors.clone(),
        }
    }

    /// All of a chain, with the artifacts that its events name.
    pub fn of_chain(evidence: &dyn Evidence, chain: Chain) -> Result<Self, Error> {
        let mut update = ChainUpdate::default();
        for stored in evidence.chain(chain)? {
            let stored = stored?;
            let event = stored.event()?;
            for id in event.body.artifacts() {
                if let std::collections::btree_map::Entry::Vacant(entry) = update.artifacts.entry(id) {
                    entry.insert(Artifact::new(evidence.artifact(id)?));
                }
            }
            update.events.push((event.seq, stored));
        }
        Ok(Self::new(chain, None, &update))
    }

    pub fn of_artifacts(evidence: &dyn Evidence, ids: &[ContentId]) -> Result<Self, Error> {
        let artifacts =
            ids.iter().map(|id| Ok((*id, Artifact::new(evidence.artifact(*id)?)))).collect::<Result<_, Error>>()?;
        Ok(Self::new(Chain::Study, None, &ChainUpdate { artifacts, ..ChainUpdate::default() }))
    }
}

impl Database {
    /// Stores the step if it continues its chain. `false` if it does not: it is known already, or lies ahead.
    pub fn merge(&self, step: &SegmentEntry) -> Result<bool, Error> {
        let head = self.head(step.chain)?;
        if head.map(|head| head.id) != step.after {
            return Ok(false);
        }
        let artifact = |text: &String| Artifact::new(text.as_bytes().to_vec());
        let artifacts: BTreeMap<_, _> =
            step.artifacts.iter().map(artifact).map(|artifact| (artifact.id, artifact)).collect();
        let (mut events, mut prev) = (Vec::new(), step.after);
        for (json, seq) in step.events.iter().zip(head.map_or(0, |head| head.length)..) {
            let stored = StoredEvent { id: EventId(ContentId::of(json.as_bytes())), json: json.as_bytes().to_vec() };
            let event = stored.event()?;
            if (event.chain, event.seq, event.prev) != (step.chain, seq, prev.replace(stored.id)) {
                return Err(Error::damaged(step.chain, format!("event {seq} does not follow the one before it")));
            }
            for id in event.body.artifacts() {
                if !artifacts.contains_key(&id) && !self.has_artifact(id)? {
                    return Err(Error::damaged(step.chain, format!("event {seq} lacks its artifact {id}")));
                }
            }
            events.push((seq, stored));
        }
        let replies = step.replies.iter().map(|(key, text)| (*key, text.as_bytes().to_vec())).collect();
        let notes = step.notes.clone();
        let evaluator_errors = step.evaluator_errors.clone();
        self.append(step.chain, &ChainUpdate { events, artifacts, notes, replies, evaluator_errors }).map(|()| true)
    }
}
