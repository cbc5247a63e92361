//! Takes one chain's events. In a live study it stores them, a whole step at a time; in a replay it checks them.

use std::collections::HashMap;

use rsilab_record::{Artifact, Body, Callee, Chain, Code, ContentId, Entry, Event, Head, NoteBody};
use rsilab_store::{ChainUpdate, Database, Evidence, StoredEvent};
use rsilab_tasks::EvaluatorOutput;

use crate::artifacts::ArtifactSource;
use crate::calls::RecordedCall;
use crate::error::Error;
use crate::replay_check::RecordedChain;

pub struct Journal<'a> {
    pub chain: Chain,
    evidence: &'a dyn Evidence,
    destination: Destination<'a>,
    length: u64,
    last_position: u64,
    /// What the step so far adds to the chain. A replay throws it away.
    pending: ChainUpdate,
    pending_code: HashMap<ContentId, Code>,
    /// How many calls the step has logged.
    pub calls_in_step: u64,
    /// The last artifact of each series, which the next one is likely to resemble.
    latest: HashMap<Series, ContentId>,
}

enum Destination<'a> {
    Study { database: &'a Database, head: Option<Head> },
    Replay(RecordedChain<'a>),
}

#[derive(PartialEq, Eq, Hash)]
enum Series {
    Calls(Callee),
    HistoryEntries,
}

impl<'a> Journal<'a> {
    /// Goes on from what the study has of the chain.
    pub fn appending(chain: Chain, database: &'a Database) -> Result<Self, Error> {
        let head = database.head(chain)?;
        Ok(Self::new(chain, database, Destination::Study { database, head }, head.map_or(0, |head| head.length)))
    }

    /// Checks against the stored chain, from position `start`.
    pub fn replaying(chain: Chain, evidence: &'a dyn Evidence, start: u64, tolerance: f64) -> Result<Self, Error> {
        let events = Box::new(evidence.chain(chain)?.skip(start as usize));
        let recorded = RecordedChain::new(chain, events, start, tolerance);
        Ok(Self::new(chain, evidence, Destination::Replay(recorded), start))
    }

    fn new(chain: Chain, evidence: &'a dyn Evidence, destination: Destination<'a>, length: u64) -> Self {
        Self {
            chain,
            evidence,
            destination,
            length,
            last_position: 0,
            pending: ChainUpdate::default(),
            pending_code: HashMap::new(),
            calls_in_step: 0,
            latest: HashMap::new(),
        }
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// Where the event that was logged last stands in the stored chain.
    pub fn last_position(&self) -> u64 {
        self.last_position
    }

    /// `None` in a live study.
    pub fn into_recorded(self) -> Option<RecordedChain<'a>> {
        match self.destination {
            Destination::Study { .. } => None,
            Destination::Replay(recorded) => Some(recorded),
        }
    }

    /// Returns the event as the chain has it, which in a replay is the recorded one.
    pub fn log(&mut self, body: Body) -> Result<Body, Error> {
        self.calls_in_step += u64::from(body.is_call());
        let (position, body) = match &mut self.destination {
            Destination::Study { head, .. } => {
                let seq = self.length;
                let event = Event { chain: self.chain, seq, prev: head.map(|head| head.id), body };
                let stored = StoredEvent::new(&event)?;
                *head = Some(Head { id: stored.id, length: seq + 1 });
                self.pending.events.push((seq, stored));
                (seq, event.body)
            }
            Destination::Replay(chain) => {
                let recorded = chain.take_match(&body)?;
                (recorded.seq, recorded.body)
            }
        };
        self.length += 1;
        self.last_position = position;
        Ok(body)
    }

    /// In a replay, the recorded calls that come next, and the event that follows them.
    pub fn recorded_step(&mut self) -> Result<Vec<Body>, Error> {
        match &mut self.destination {
            Destination::Replay(chain) => chain.step(),
            Destination::Study { .. } => Ok(Vec::new()),
        }
    }

    /// Passes over those of them that have not been matched.
    pub fn skip_recorded_step(&mut self) {
        if let Destination::Replay(chain) = &mut self.destination {
            self.length += chain.skip_step();
        }
    }

    /// In a replay, notes that `recorded` is used where the replay came to `replayed`, if they differ.
    pub fn note_read_back(&mut self, recorded: String, replayed: String) {
        if let Destination::Replay(chain) = &mut self.destination {
            chain.differing_texts.add(recorded, replayed);
        }
    }

    pub fn log_calls(&mut self, calls: Vec<RecordedCall>) -> Result<(), Error> {
        for RecordedCall { event, record } in calls {
            self.keep_in_series(Series::Calls(event.callee), record);
            self.log(Body::Called(event))?;
        }
        Ok(())
    }

    pub fn keep(&mut self, artifact: Artifact) -> ContentId {
        self.pending.artifacts.entry(artifact.id).or_insert(artifact).id
    }

    pub fn keep_entries(&mut self, entries: &[Entry]) -> Result<ContentId, Error> {
        Ok(self.keep_in_series(Series::HistoryEntries, Artifact::json(entries)?))
    }

    fn keep_in_series(&mut self, series: Series, artifact: Artifact) -> ContentId {
        let previous = self.latest.insert(series, artifact.id).filter(|previous| *previous != artifact.id);
        self.keep(artifact.similar_to(previous))
    }

    /// Stores what `code` does not share with `stored`, which must have been kept before.
    pub fn keep_code(&mut self, code: &Code, stored: &Code) -> ContentId {
        let is_new = code.id != stored.id && self.pending_code.insert(code.id, code.clone()).is_none();
        if is_new && matches!(self.destination, Destination::Study { .. }) {
            for artifact in code.artifacts(Some(stored)) {
                self.keep(artifact);
            }
        }
        code.id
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
        let update = std::mem::take(&mut self.pending);
        self.pending_code.clear();
        self.calls_in_step = 0;
        if let Destination::Study { database, .. } = self.destination {
            database.append(self.chain, &update)?;
        }
        Ok(())
    }
}

impl ArtifactSource for Journal<'_> {
    fn code(&self, id: ContentId, known: &Code) -> Result<Code, Error> {
        match self.pending_code.get(&id) {
            Some(code) => Ok(code.clone()),
            None => self.evidence.code(id, known),
        }
    }

    fn entries(&self, id: ContentId) -> Result<Vec<Entry>, Error> {
        match self.pending.artifacts.get(&id) {
            Some(artifact) => Ok(serde_json::from_slice(&artifact.bytes)?),
            None => self.evidence.entries(id),
        }
    }
}
