//! Reading a study, whether it is a database or a bundle.

use std::path::Path;

use rsilab_record::{
    Body, Chain, Code, ContentId, Event, EventId, FORMAT_VERSION, Manifest, Note, NoteBody, Plan, Provenance, Root,
    Signed, canonical_json,
};
use serde::de::DeserializeOwned;

use crate::Error;
use crate::delta::PackedArtifact;
use crate::migration::migrate_plan;

/// The longest event or note, with its line feed.
pub(crate) const MAX_LINE_BYTES: u64 = 256 << 20;

pub type Stream<'a, T> = Box<dyn Iterator<Item = Result<T, Error>> + 'a>;

/// An event's bytes, with the id that they were stored under.
#[derive(Clone, Debug)]
pub struct StoredEvent {
    pub id: EventId,
    pub json: Vec<u8>,
}

impl StoredEvent {
    pub fn new(event: &Event) -> Result<Self, Error> {
        let json = canonical_json(event)?;
        Ok(Self { id: EventId(ContentId::of(&json)), json })
    }

    pub fn event(&self) -> Result<Event, Error> {
        // Parsing text skips a check of every string in it.
        let parsed = str::from_utf8(&self.json).map(serde_json::from_str);
        let damaged = |cause: &dyn std::fmt::Display| Error::damaged(format!("event {}", self.id), cause);
        parsed.map_err(|cause| damaged(&cause))?.map_err(|cause| damaged(&cause))
    }
}

pub trait Evidence: Sync {
    fn path(&self) -> &Path;
    /// `None` while a command is writing, or after one was stopped.
    fn root(&self) -> Result<Option<Signed<Root>>, Error>;
    /// All events, chain after chain.
    fn events(&self) -> Result<Stream<'_, StoredEvent>, Error>;
    /// Empty for a chain that has not begun.
    fn chain(&self, chain: Chain) -> Result<Stream<'_, StoredEvent>, Error>;
    /// The side log's lines.
    fn note_lines(&self) -> Result<Stream<'_, Vec<u8>>, Error>;
    fn artifact_ids(&self) -> Result<Stream<'_, ContentId>, Error>;
    fn has_artifact(&self, id: ContentId) -> Result<bool, Error>;
    /// The stored bytes, unchecked.
    fn artifact(&self, id: ContentId) -> Result<Vec<u8>, Error>;

    /// An export keeps it, so that the rsilab which wrote a record of format 1 can read the bundle.
    fn layout(&self) -> Layout {
        Layout::Plain
    }

    /// The artifact as it is stored, if that is compressed, for an export to copy.
    fn packed_artifact(&self, _id: ContentId) -> Result<Option<PackedArtifact>, Error> {
        Ok(None)
    }
}

/// How events and artifacts are stored. Their ids, and so the root, are the same in both.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    Compressed,
    /// Each event and artifact as it is. Format 1 has no other layout.
    Plain,
}

impl dyn Evidence + '_ {
    /// Bytes that match their id.
    pub fn checked_artifact(&self, id: ContentId) -> Result<Vec<u8>, Error> {
        let bytes = self.artifact(id)?;
        if ContentId::of(&bytes) != id {
            return Err(Error::damaged(format!("artifact {id}"), "its bytes do not match its id"));
        }
        Ok(bytes)
    }

    pub fn load<T: DeserializeOwned>(&self, id: ContentId) -> Result<T, Error> {
        serde_json::from_slice(&self.checked_artifact(id)?)
            .map_err(|cause| Error::damaged(format!("artifact {id}"), cause))
    }

    /// A program or an improver. Files that `known` has are not read again.
    pub fn load_code(&self, id: ContentId, known: Option<&Code>) -> Result<Code, Error> {
        self.load::<Manifest>(id)?.into_code(id, known, |blob| self.checked_artifact(blob))
    }

    /// Every artifact that some code is made of, its manifest last.
    pub fn artifacts_of_code(&self, id: ContentId) -> Result<Vec<ContentId>, Error> {
        Ok(self.load::<Manifest>(id)?.blobs().chain([id]).collect())
    }

    /// The chains in the order of a bundle. Without a readable plan, it is the order of their names.
    pub(crate) fn in_order(&self, chains: impl IntoIterator<Item = Chain>) -> Vec<Chain> {
        let mut chains = Vec::from_iter(chains);
        match self.plan() {
            Ok((_, plan)) => chains.sort_by_key(|chain| plan.chain_order(*chain)),
            Err(_) => chains.sort(),
        }
        chains
    }

    pub fn bodies(&self, chain: Chain) -> Result<Stream<'_, Body>, Error> {
        Ok(Box::new(self.chain(chain)?.map(|stored| Ok(stored?.event()?.body))))
    }

    /// `None` before the lock.
    pub fn plan_id(&self) -> Result<Option<ContentId>, Error> {
        match (self.root()?, self.bodies(Chain::Study).and_then(|mut bodies| bodies.next().transpose())) {
            (Some(root), _) => Ok(Some(root.body.plan)),
            (None, Ok(Some(Body::Locked { plan, .. }))) => Ok(Some(plan)),
            (None, first) => first.map(|_| None),
        }
    }

    pub fn plan(&self) -> Result<(ContentId, Plan), Error> {
        let hint = "it was stopped before its scenario was locked; run the same `rsilab run` command again";
        let id = self.plan_id()?.ok_or_else(|| Error::damaged(self.path().display(), hint))?;
        let damaged = |cause| Error::damaged(format!("artifact {id}"), cause);
        let mut plan: serde_json::Value = self.load(id)?;
        match plan["version"].as_u64() {
            Some(version) if version > FORMAT_VERSION.into() => return Err(Error::Newer(self.path().to_owned())),
            Some(1) => {
                let has_starlark = |code: Code| code.files.keys().any(|path| path.ends_with(".star"));
                plan =
                    migrate_plan(plan, |code| self.load_code(code, None).is_ok_and(has_starlark)).map_err(damaged)?;
            }
            _ => {}
        }
        // The failure score is withheld too. With no scores to compare it with, nothing reads the stand-in.
        if self.withholds_scores()?
            && let Some(failure_score) = plan.pointer_mut("/task/failure_score")
        {
            *failure_score = 0.into();
        }
        Ok((id, serde_json::from_value(plan).map_err(damaged)?))
    }

    /// The rsilab that ran the study, by name and version, as its side log has it.
    pub fn written_by(&self) -> String {
        let version = |note: Note| match note.body {
            NoteBody::Command { name, version, .. } if name != "review" => Some(version),
            _ => None,
        };
        match self.notes().into_iter().flatten().flatten().filter_map(version).last() {
            Some(version) => format!("rsilab {}", version.escape_debug()),
            None => "an earlier rsilab".to_owned(),
        }
    }

    pub fn withholds_scores(&self) -> Result<bool, Error> {
        Ok(self.root()?.is_some_and(|root| root.body.withholds_scores()))
    }

    pub fn notes(&self) -> Result<Stream<'_, Note>, Error> {
        let parse =
            |line: Vec<u8>| serde_json::from_slice(&line).map_err(|cause| Error::damaged("the side log", cause));
        Ok(Box::new(self.note_lines()?.map(move |line| line.and_then(parse))))
    }

    pub fn provenance(&self) -> Result<Provenance, Error> {
        for note in self.notes()? {
            if let NoteBody::Provenance(provenance) = note?.body {
                return Ok(provenance);
            }
        }
        Err(Error::damaged("the side log", "it does not say where the study came from"))
    }
}
