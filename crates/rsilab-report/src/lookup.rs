//! From what a user types to the thing that it names.

use rsilab_record::{Chain, ContentId, Event, EventId};
use rsilab_store::Evidence;

use crate::Error;
use crate::attempts::{Step, each_attempt};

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
    let attempt =
        || name.rsplit_once('/').and_then(|(chain, attempt)| Some((chain.parse().ok()?, attempt.parse().ok()?)));
    let named = name.parse().ok().map(|chain| (chain, Target::Chain(chain)));
    if let Some((chain, target)) =
        named.or_else(|| attempt().map(|(chain, attempt)| (chain, Target::Attempt(chain, attempt))))
    {
        let exists = evidence.chain(chain)?.next().is_some();
        return exists.then_some(target).ok_or_else(|| unknown(name));
    }
    let digits = name.trim_start_matches("sha256:").to_ascii_lowercase();
    let matches = |id: ContentId| digits.len() >= MIN_DIGITS && id.hex().starts_with(&digits);
    let mut found = Vec::new();
    for logged in evidence.events()? {
        let logged = logged?;
        if matches(logged.id.0) {
            found.push(Target::Event(logged.id, Box::new(logged.event()?)));
        }
    }
    for id in evidence.artifact_ids()? {
        found.extend(Some(id?).filter(|id| matches(*id)).map(Target::Artifact));
    }
    match (found.pop(), found.len()) {
        (Some(target), 0) => Ok(target),
        (Some(_), others) => Err(Error::Refused(format!("{} ids start with {digits}; give more digits", others + 1))),
        (None, _) => Err(unknown(name)),
    }
}

pub fn step(evidence: &dyn Evidence, chain: Chain, attempt: u64) -> Result<Step, Error> {
    let mut found = None;
    each_attempt::<Error>(evidence, chain, |step| {
        found = found.take().or((step.attempt.attempt == attempt).then_some(step));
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
