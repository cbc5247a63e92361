//! Writes one chain: links its events, and hands them on a whole step at a time.

use std::collections::btree_map::Entry;

use rsilab_record::{Artifact, Body, Chain, Code, ContentId, Event, Head, NoteBody};
use rsilab_store::{ChainUpdate, Evidence, StoredEvent};
use rsilab_tasks::EvaluatorOutput;
use serde::de::DeserializeOwned;

use crate::Error;
use crate::tape::Tape;

/// Where finished steps go: into the study, or into a comparison with it.
pub type Sink<'a> = &'a mut dyn FnMut(ChainUpdate) -> Result<(), Error>;

pub struct Journal<'a> {
    pub chain: Chain,
    head: Option<Head>,
    pending: ChainUpdate,
    last_code: Option<ContentId>,
    pub evidence: &'a dyn Evidence,
    pub tape: Tape<'a>,
    /// How many calls have gone to the tape since the last commit.
    pub calls: u64,
    sink: Sink<'a>,
}

/// Somewhere to read artifacts from.
pub trait Shelf {
    fn fetch<T: DeserializeOwned>(&self, id: ContentId) -> Result<T, Error>;

    fn code(&self, id: ContentId) -> Result<Code, Error> {
        Ok(Code { id, files: self.fetch(id)? })
    }
}

impl Shelf for dyn Evidence + '_ {
    fn fetch<T: DeserializeOwned>(&self, id: ContentId) -> Result<T, Error> {
        Ok(self.load(id)?)
    }
}

impl Shelf for Journal<'_> {
    fn fetch<T: DeserializeOwned>(&self, id: ContentId) -> Result<T, Error> {
        self.pending
            .artifacts
            .get(&id)
            .map_or_else(|| self.evidence.fetch(id), |artifact| Ok(serde_json::from_slice(&artifact.bytes)?))
    }
}

impl<'a> Journal<'a> {
    pub fn new(chain: Chain, head: Option<Head>, evidence: &'a dyn Evidence, sink: Sink<'a>) -> Self {
        Self {
            chain,
            head,
            pending: ChainUpdate::default(),
            last_code: None,
            evidence,
            tape: Tape::Blank,
            calls: 0,
            sink,
        }
    }

    pub fn with_tape(self, tape: Tape<'a>) -> Self {
        Self { tape, ..self }
    }

    pub fn length(&self) -> u64 {
        self.head.map_or(0, |head| head.length)
    }

    pub fn is_empty(&self) -> bool {
        self.head.is_none()
    }

    pub fn log(&mut self, body: Body) -> Result<Body, Error> {
        let seq = self.length();
        let event = Event { chain: self.chain, seq, prev: self.head.map(|head| head.id), body };
        let logged = StoredEvent::new(&event)?;
        self.head = Some(Head { id: logged.id, length: seq + 1 });
        self.pending.events.push((seq, logged));
        Ok(event.body)
    }

    pub fn keep(&mut self, artifact: Artifact) -> ContentId {
        self.pending.artifacts.entry(artifact.id).or_insert(artifact).id
    }

    pub fn keep_code(&mut self, code: &Code) -> Result<ContentId, Error> {
        if let Entry::Vacant(entry) = self.pending.artifacts.entry(code.id) {
            let bytes = serde_json::to_vec(&code.files)?;
            entry.insert(Artifact { id: code.id, bytes, similar_to: self.last_code.replace(code.id) });
        }
        Ok(code.id)
    }

    pub fn note(&mut self, note: NoteBody) {
        self.pending.notes.push(note);
    }

    pub fn keep_evaluator_error(&mut self, attempt: u64, output: &EvaluatorOutput) {
        let printable = |line: &str| line.replace(|letter: char| letter.is_control(), " ");
        let lines: String = output.text.lines().map(|line| format!("\n    {}", printable(line))).collect();
        self.pending.evaluator_errors.push(format!("attempt {attempt}, case {:?}:{lines}", output.case));
    }

    /// Until this returns, nothing since the last commit exists: a step that is cut short runs again, charged once.
    pub fn commit(&mut self) -> Result<(), Error> {
        self.calls = 0;
        (self.sink)(std::mem::take(&mut self.pending))
    }
}
