//! The store, tested through its own interface on made-up events and artifacts.

mod damage;
mod deltas;
mod formats;
mod round_trips;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use rsilab_record::{Artifact, Body, Chain, ContentId, Event, Root, SecretKey, Signed};
use tempfile::TempDir;

use crate::{BundleWriter, ChainUpdate, Database, Error, Evidence, Layout, StoredEvent, open_evidence};

const CHAINS: [Chain; 3] = [Chain::Study, Chain::Baseline { lineage: 2 }, Chain::Baseline { lineage: 10 }];

struct Study {
    folder: TempDir,
    database: Database,
}

impl Study {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let database = Database::create_or_open(&folder.path().join("study")).unwrap();
        Self { folder, database }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// An update with the chain's next `count` events.
    fn next_events(&self, chain: Chain, count: u64) -> ChainUpdate {
        let head = self.database.head(chain).unwrap();
        let first = head.map_or(0, |head| head.length);
        let mut prev = head.map(|head| head.id);
        let mut update = ChainUpdate::default();
        for seq in first..first + count {
            let body = Body::Frozen { lineages: ContentId::of(&seq.to_le_bytes()) };
            let event = StoredEvent::new(&Event { chain, seq, prev, body }).unwrap();
            prev = Some(event.id);
            update.events.push((seq, event));
        }
        update
    }

    fn add_events(&self, chain: Chain, count: u64) {
        self.database.append(chain, &self.next_events(chain, count)).unwrap();
    }

    /// In one update.
    fn add_artifacts(&self, artifacts: &[Artifact]) {
        let update = ChainUpdate { artifacts: by_id(artifacts), ..ChainUpdate::default() };
        self.database.append(Chain::Study, &update).unwrap();
    }

    fn seal(&self) -> Signed<Root> {
        self.database.seal(ContentId::of(b"plan"), &key()).unwrap();
        self.database.root().unwrap().unwrap()
    }

    fn export(&self, name: &str, layout: Layout) -> PathBuf {
        self.seal();
        export(&self.database, &self.path(name), layout);
        self.path(name)
    }

    /// With nothing cached.
    fn reopened(&self) -> Box<dyn Evidence> {
        open_evidence(&self.path("study")).unwrap()
    }

    fn stored_bytes(&self, artifacts: &[Artifact]) -> usize {
        artifacts.iter().map(|artifact| self.database.packed_artifact(artifact.id).unwrap().unwrap().frame.len()).sum()
    }
}

fn key() -> SecretKey {
    SecretKey::from_bytes(&[7; 32])
}

fn export(evidence: &dyn Evidence, to: &Path, layout: Layout) {
    let mut writer = BundleWriter::new(to, layout).unwrap();
    writer.copy(evidence, evidence.root().unwrap().unwrap(), None).unwrap();
    writer.publish().unwrap();
}

fn by_id(artifacts: &[Artifact]) -> BTreeMap<ContentId, Artifact> {
    artifacts.iter().map(|artifact| (artifact.id, artifact.clone())).collect()
}

/// Bytes that do not compress, the same for the same seed.
fn noise(seed: u64, length: usize) -> Vec<u8> {
    let pieces = (0_u64..).flat_map(|index| ContentId::of([seed, index].map(u64::to_le_bytes).as_flattened()).0);
    pieces.take(length).collect()
}

/// `count` artifacts, each made from the one before and similar to it.
fn versions(mut bytes: Vec<u8>, count: usize, change: impl Fn(&mut Vec<u8>, usize)) -> Vec<Artifact> {
    let mut artifacts: Vec<Artifact> = Vec::new();
    for index in 0..count {
        change(&mut bytes, index);
        artifacts.push(Artifact::new(bytes.clone()).similar_to(artifacts.last().map(|last| last.id)));
    }
    artifacts
}

fn edits(length: usize, count: usize) -> Vec<Artifact> {
    versions(noise(1, length), count, |bytes, index| bytes[100..108].copy_from_slice(&index.to_le_bytes()))
}

/// Everything that can be read, by every route.
#[derive(Debug, PartialEq)]
struct Contents {
    root: Option<Signed<Root>>,
    events: Vec<(ContentId, Vec<u8>)>,
    by_chain: Vec<(ContentId, Vec<u8>)>,
    notes: Vec<Vec<u8>>,
    artifacts: BTreeMap<ContentId, Vec<u8>>,
}

fn contents(evidence: &dyn Evidence) -> Result<Contents, Error> {
    let pair = |event: Result<StoredEvent, Error>| event.map(|event| (event.id.0, event.json));
    let events = evidence.events()?.map(pair).collect::<Result<_, _>>()?;
    let mut by_chain = Vec::new();
    for chain in CHAINS {
        for event in evidence.chain(chain)? {
            by_chain.push(pair(event)?);
        }
    }
    let mut artifacts = BTreeMap::new();
    for id in evidence.artifact_ids()? {
        let id = id?;
        artifacts.insert(id, evidence.artifact(id)?);
    }
    let notes = evidence.note_lines()?.collect::<Result<_, _>>()?;
    Ok(Contents { root: evidence.root()?, events, by_chain, notes, artifacts })
}

fn contents_of(path: &Path) -> Result<Contents, Error> {
    contents(&*open_evidence(path)?)
}

fn files_in(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries.map(|entry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap())).collect()
}

#[track_caller]
fn assert_fails<T>(result: Result<T, Error>, expected: &str) {
    let message = result.err().expect("it should fail").to_string();
    assert!(message.contains(expected), "{message}");
}
