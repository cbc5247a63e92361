//! From what a user types to the thing that it names.

use rsilab_record::{Chain, ContentId, Event, EventId};
use rsilab_store::Evidence;

use crate::Error;
use crate::attempts::{AttemptRecord, each_attempt};

const MIN_DIGITS: usize = 6;

pub enum Target {
    Chain(Chain),
    Attempt(Chain, u64),
    /// Of a lineage's memory, by its id.
    Entry(Chain, String),
    Event(EventId, Box<Event>),
    Artifact(ContentId),
}

/// A lineage (`recursive/0`), an attempt (`recursive/0/3`), an entry (`deep/0:R1`), or the start of an event's or artifact's id.
pub fn find(evidence: &dyn Evidence, name: &str) -> Result<Target, Error> {
    if let Some((Ok(chain), id)) = name.split_once(':').map(|(chain, id)| (chain.parse(), id)) {
        return Ok(Target::Entry(chain, id.to_owned()));
    }
    let (chain, target) = match (name.parse(), parse_attempt(name)) {
        (Ok(chain), _) => (chain, Target::Chain(chain)),
        (_, Some((chain, attempt))) => (chain, Target::Attempt(chain, attempt)),
        _ => return find_by_id(evidence, name),
    };
    if evidence.chain(chain)?.next().is_some() { Ok(target) } else { Err(unknown(name)) }
}

fn parse_attempt(name: &str) -> Option<(Chain, u64)> {
    let (chain, attempt) = name.rsplit_once('/')?;
    Some((chain.parse().ok()?, attempt.parse().ok()?))
}

fn find_by_id(evidence: &dyn Evidence, name: &str) -> Result<Target, Error> {
    let digits = name.trim_start_matches("sha256:").to_ascii_lowercase();
    let matches = |id: ContentId| digits.len() >= MIN_DIGITS && id.hex().starts_with(&digits);
    let mut found = Vec::new();
    for stored in evidence.events()? {
        let stored = stored?;
        if matches(stored.id.0) {
            found.push(Target::Event(stored.id, Box::new(stored.event()?)));
        }
    }
    for id in evidence.artifact_ids()? {
        let id = id?;
        if matches(id) {
            found.push(Target::Artifact(id));
        }
    }
    match (found.pop(), found.len()) {
        (Some(target), 0) => Ok(target),
        (Some(_), others) => Err(Error::Refused(format!("{} ids start with {digits}; give more digits", others + 1))),
        (None, _) => Err(unknown(name)),
    }
}

pub fn find_attempt(evidence: &dyn Evidence, chain: Chain, attempt: u64) -> Result<AttemptRecord, Error> {
    let mut found = None;
    each_attempt::<Error>(evidence, chain, |record| {
        if found.is_none() && record.attempt.attempt == attempt {
            found = Some(record);
        }
        Ok(())
    })?;
    found.ok_or_else(|| unknown(&format!("{chain}/{attempt}")))
}

fn unknown(name: &str) -> Error {
    Error::Refused(format!(
        "the study has nothing called {name:?}: give a lineage (recursive/0), an attempt (recursive/0/3) or the first \
         {MIN_DIGITS} or more digits of an id, as `rsilab log` lists them"
    ))
}
