//! Checks each event that a replay comes to against the stored chain.
//!
//! Everything must be equal, with three exceptions. The calls before one decision or scoring may come in any order,
//! since threads change it. Scores may lie within the plan's tolerance. And rsilab's messages may be worded otherwise.

use std::collections::VecDeque;

use rsilab_record::{Body, Chain, Decision, DeniedAccess, EventId, Failure, ProbeOutcome};
use rsilab_store::{StoredEvent, Stream};
use serde_json::Value;

use crate::error::{Divergence, Error};

const MAX_SHOWN_CHARS: usize = 120;

pub struct RecordedChain<'a> {
    chain: Chain,
    events: Stream<'a, StoredEvent>,
    tolerance: f64,
    /// Read, and not yet matched: some calls, and then the one event that follows them.
    unmatched: VecDeque<Recorded>,
    /// How many events the replay has come to.
    length: u64,
    pub differing_texts: DifferingTexts,
}

pub struct Recorded {
    id: EventId,
    pub seq: u64,
    pub body: Body,
}

/// Messages and judges' feedback that were read back from the record, and that came out otherwise in the replay.
#[derive(Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct DifferingTexts {
    pub count: u64,
    /// As recorded, and as replayed.
    pub first: Option<(String, String)>,
}

impl<'a> RecordedChain<'a> {
    /// `events` start at position `length` of the chain.
    pub fn new(chain: Chain, events: Stream<'a, StoredEvent>, length: u64, tolerance: f64) -> Self {
        Self {
            chain,
            events,
            tolerance,
            unmatched: VecDeque::new(),
            length,
            differing_texts: DifferingTexts::default(),
        }
    }

    /// The recorded event that `replayed` stands for. The replay goes on from that one, so that an improver is told the
    /// recorded messages.
    pub fn take_match(&mut self, replayed: &Body) -> Result<Recorded, Error> {
        self.read_ahead()?;
        // The usual case, which needs no search.
        if self.unmatched.front().is_some_and(|next| next.body == *replayed)
            && let Some(recorded) = self.unmatched.pop_front()
        {
            self.length += 1;
            return Ok(recorded);
        }
        let position = self.find_match(replayed)?;
        let recorded = self.unmatched.remove(position).expect("the match is in the queue");
        self.differing_texts.add_messages(&recorded.body, replayed);
        self.length += 1;
        Ok(recorded)
    }

    /// Looks among the recorded calls that ask for the same thing, or else at the next event, whatever it is.
    fn find_match(&self, replayed: &Body) -> Result<usize, Error> {
        let evidence = evidence_of(replayed)?;
        let queue = || self.unmatched.iter().enumerate();
        let same_calls = queue().filter(|(_, recorded)| is_same_call(&recorded.body, replayed));
        let mut first_divergence = None;
        for (position, recorded) in same_calls.chain(queue().take(1)) {
            let Some(difference) = first_difference("", &evidence_of(&recorded.body)?, &evidence, self.tolerance)
            else {
                return Ok(position);
            };
            first_divergence.get_or_insert_with(|| self.divergence_at(Some(recorded), difference));
        }
        let lacking = || self.divergence(format!("the record lacks the next event, `{}`", replayed.kind()));
        Err(first_divergence.unwrap_or_else(lacking))
    }

    /// The recorded events that are not matched yet, up to and with the next one that is no call.
    pub fn step(&mut self) -> Result<Vec<Body>, Error> {
        self.read_ahead()?;
        Ok(self.unmatched.iter().map(|recorded| recorded.body.clone()).collect())
    }

    /// Takes those on trust, and returns how many they were.
    pub fn skip_step(&mut self) -> u64 {
        let skipped = std::mem::take(&mut self.unmatched).len() as u64;
        self.length += skipped;
        skipped
    }

    /// Fails unless every recorded event has been matched.
    pub fn finish(&mut self) -> Result<(), Error> {
        self.read_ahead()?;
        match self.unmatched.front() {
            Some(_) => Err(self.divergence("the record goes on after the lineage has ended".to_owned())),
            None => Ok(()),
        }
    }

    /// At the next recorded event.
    pub fn divergence(&self, difference: String) -> Error {
        self.divergence_at(self.unmatched.front(), difference)
    }

    fn divergence_at(&self, recorded: Option<&Recorded>, difference: String) -> Error {
        let seq = recorded.map_or(self.length, |recorded| recorded.seq);
        let event = recorded.map(|recorded| recorded.id);
        Error::Diverged(Box::new(Divergence { chain: self.chain, seq, event, difference, is_not_repeatable: false }))
    }

    fn read_ahead(&mut self) -> Result<(), Error> {
        while self.unmatched.back().is_none_or(|last| last.body.is_call())
            && let Some(stored) = self.events.next().transpose()?
        {
            let event = stored.event()?;
            self.unmatched.push_back(Recorded { id: stored.id, seq: event.seq, body: event.body });
        }
        Ok(())
    }
}

fn is_same_call(recorded: &Body, replayed: &Body) -> bool {
    match (recorded, replayed) {
        (Body::Called(a), Body::Called(b)) => a.key == b.key,
        (Body::Evaluated(a), Body::Evaluated(b)) => (a.program, a.history, a.seed) == (b.program, b.history, b.seed),
        (Body::Tried(a), Body::Tried(b)) => (a.improver, a.seed) == (b.improver, b.seed),
        (Body::TimedOut(a), Body::TimedOut(b)) => a.run == b.run,
        (Body::Refused(_), Body::Refused(_)) => true,
        _ => false,
    }
}

impl DifferingTexts {
    pub fn add(&mut self, recorded: String, replayed: String) {
        if recorded != replayed {
            self.count += 1;
            let start = |text: &str| text.chars().take(Failure::MAX_CHARS).collect();
            self.first.get_or_insert_with(|| (start(&recorded), start(&replayed)));
        }
    }

    fn add_messages(&mut self, recorded: &Body, replayed: &Body) {
        let (mut recorded, mut replayed) = (recorded.clone(), replayed.clone());
        for (before, now) in messages(&mut recorded).into_iter().zip(messages(&mut replayed)) {
            self.add(std::mem::take(before), std::mem::take(now));
        }
    }

    pub fn and(self, other: Self) -> Self {
        Self { count: self.count + other.count, first: self.first.or(other.first) }
    }
}

/// The texts in an event that rsilab or a runtime worded.
fn messages(body: &mut Body) -> Vec<&mut String> {
    match body {
        Body::Evaluated(receipt) => receipt.failures.iter_mut().map(|failed| &mut failed.failure.message).collect(),
        Body::Scored(scoring) => scoring.failures.iter_mut().map(|(_, failed)| &mut failed.failure.message).collect(),
        Body::Tried(trial) => trial.failure.iter_mut().map(|failure| &mut failure.message).collect(),
        Body::Refused(refusal) => match &mut refusal.wanted {
            DeniedAccess::Edit(what) => vec![what],
            DeniedAccess::Case(_) => Vec::new(),
        },
        Body::Attempted(attempt) => match &mut attempt.decision {
            Decision::Invalid { reason } => vec![reason],
            Decision::Failed(failure) => vec![&mut failure.message],
            Decision::Installed { .. } | Decision::Unchanged {} => Vec::new(),
        },
        Body::Probed(probe) => match &mut probe.outcome {
            ProbeOutcome::Differs { at, .. } => vec![at],
            ProbeOutcome::Unfinished(failure) => vec![&mut failure.message],
            ProbeOutcome::Equal {} | ProbeOutcome::Nondeterministic {} => Vec::new(),
        },
        _ => Vec::new(),
    }
}

/// The event without its messages, in canonical form.
fn evidence_of(body: &Body) -> Result<Value, Error> {
    let mut body = body.clone();
    for message in messages(&mut body) {
        message.clear();
    }
    Ok(serde_json::from_slice(&rsilab_record::canonical_json(&body)?)?)
}

fn first_difference(place: &str, recorded: &Value, replayed: &Value, tolerance: f64) -> Option<String> {
    let shown = |value: &Value| match value {
        Value::Object(fields) if place.is_empty() => fields.keys().map(|kind| format!("`{kind}`")).collect(),
        other => other.to_string().chars().take(MAX_SHOWN_CHARS).collect::<String>(),
    };
    match (recorded, replayed) {
        (Value::Object(a), Value::Object(b)) if a.keys().eq(b.keys()) => {
            a.iter().zip(b.values()).find_map(|((key, a), b)| {
                first_difference(format!("{place}.{key}").trim_start_matches('.'), a, b, tolerance)
            })
        }
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
            let mut pairs = a.iter().zip(b).enumerate();
            pairs.find_map(|(index, (a, b))| first_difference(&format!("{place}[{index}]"), a, b, tolerance))
        }
        (Value::Number(a), Value::Number(b)) if place.contains(".scores[") && is_within(a, b, tolerance) => None,
        _ if recorded == replayed => None,
        _ => {
            let difference = format!("{place} is recorded as {} and replays as {}", shown(recorded), shown(replayed));
            Some(difference.trim().to_owned())
        }
    }
}

fn is_within(a: &serde_json::Number, b: &serde_json::Number, tolerance: f64) -> bool {
    a.as_f64().zip(b.as_f64()).is_some_and(|(a, b)| (a - b).abs() <= tolerance)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_scores_have_a_tolerance() {
        let event =
            |score: f64, steps: u64| json!({ "scored": { "scores": [1.0, score], "audit_cost": { "steps": steps } } });
        assert_eq!(first_difference("", &event(2.0, 5), &event(2.04, 5), 0.05), None);
        let score = first_difference("", &event(2.0, 5), &event(2.06, 5), 0.05);
        assert_eq!(score.unwrap(), "scored.scores[1] is recorded as 2.0 and replays as 2.06");
        assert!(
            first_difference("", &event(2.0, 5), &event(2.0, 6), 10.0).unwrap().starts_with("scored.audit_cost.steps")
        );
    }
}
