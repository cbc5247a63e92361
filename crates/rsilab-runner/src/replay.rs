//! Replay: resets every chain, runs it again, and names the first event that differs. It is what catches a forger
//! who holds the key.

use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use rsilab_record::{Body, Chain, Dataset, Event, EventId, NoteBody, Partition};
use rsilab_store::{ChainUpdate, Evidence, Home, StoredEvent};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::clock::Clock;
use crate::executor::Advance;
use crate::job::{Bench, Context};
use crate::journal::Journal;
use crate::tape::Tape;
use crate::{Error, Executor, VERSION};

#[derive(Debug, Serialize, Deserialize)]
pub struct Replay {
    pub chains: usize,
    /// Replies of models, which were read back and cannot be checked.
    pub replies_read_back: u64,
    /// How this machine's Python differs from the one that was locked.
    pub environment: Option<String>,
    /// The earliest in the bundle's order.
    pub divergence: Option<Divergence>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Divergence {
    pub chain: Chain,
    pub seq: u64,
    /// `None` if the record ends before it should.
    pub event: Option<EventId>,
    pub difference: String,
}

impl fmt::Display for Divergence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let id = self.event.map_or(String::new(), |id| format!(" ({})", id.0.short()));
        write!(f, "replay first differs at event {} of {}{id}: {}", self.seq, self.chain, self.difference)
    }
}

pub fn replay(
    evidence: &dyn Evidence,
    chains: &[Chain],
    home: &Home,
    executor: &Executor<'_>,
) -> Result<Replay, Error> {
    let (plan_id, plan) = evidence.plan()?;
    let means = executor.means(&plan, &executor.overridden(home.access(plan_id), &plan)?)?;
    let context = Context::new(&plan, plan_id, evidence, &means);
    let replay = match executor.cluster {
        None => replay_here(chains, &context, executor)?,
        Some(cluster) => {
            let (here, there): (Vec<Chain>, Vec<Chain>) = chains.iter().partition(|chain| **chain == Chain::Study);
            let here = replay_here(&here, &context, executor)?;
            cluster.replay(&there, &context, executor)?.into_iter().fold(here, Replay::and)
        }
    };
    // An honest record can differ where a later version has mended a rule. That confirms nothing, and accuses nobody.
    if let Some(divergence) = &replay.divergence
        && let Some(writer) = other_version(evidence)?
    {
        return Err(Error::Refused(format!(
            "rsilab {writer} wrote this record, and rsilab {VERSION} does not reproduce it: {divergence}. The changelog \
             lists the rules that changed; replay it with rsilab {writer}"
        )));
    }
    Ok(replay)
}

fn other_version(evidence: &dyn Evidence) -> Result<Option<String>, Error> {
    for note in evidence.notes()? {
        if let NoteBody::Command { name, version, .. } = note?.body
            && name != "review"
            && version != VERSION
        {
            return Ok(Some(version));
        }
    }
    Ok(None)
}

impl Replay {
    fn and(self, other: Self) -> Self {
        Self {
            chains: self.chains + other.chains,
            replies_read_back: self.replies_read_back + other.replies_read_back,
            environment: self.environment.or(other.environment),
            divergence: self.divergence.into_iter().chain(other.divergence).min_by_key(|found| found.chain),
        }
    }
}

pub(crate) fn replay_here(chains: &[Chain], context: &Context<'_>, executor: &Executor<'_>) -> Result<Replay, Error> {
    let (replies, first) = (AtomicU64::new(0), Mutex::new(None::<Divergence>));
    let first = || first.lock().unwrap_or_else(PoisonError::into_inner);
    executor.each("replaying", chains, 0, |chain, bench, advance| {
        let before = |known: &Option<Divergence>| known.as_ref().is_none_or(|known| chain < known.chain);
        if !before(&first()) {
            return Ok(());
        }
        match if chain == Chain::Study {
            replay_lock(context)
        } else {
            replay_chain(chain, context, &replies, bench, advance)
        } {
            Err(Error::Diverged(divergence)) => {
                let mut first = first();
                if before(&first) {
                    *first = Some(*divergence);
                }
                Ok(())
            }
            other => other,
        }
    })?;
    Ok(Replay {
        chains: chains.len(),
        replies_read_back: replies.into_inner(),
        environment: crate::study::environment_change(context.plan, context.means),
        divergence: first().take(),
    })
}

/// The lock's own computations: the split as the materials have it, and the search for leaks.
fn replay_lock(context: &Context<'_>) -> Result<(), Error> {
    let (plan, development, held_out) = (context.plan, context.dataset(false)?, context.dataset(true)?);
    let listed = |dataset: &Dataset, partition: &Partition| {
        dataset.cases().into_iter().map(|case| (&case.id, &case.family)).eq(&partition.cases)
    };
    let recorded = context.evidence.chain(Chain::Study)?.next().transpose()?;
    if !listed(&development, &plan.development) || !listed(&held_out, &plan.held_out) {
        let difference = "the plan's cases and families are not those of its material".to_owned();
        return Err(diverged(Chain::Study, 0, recorded.map(|recorded| recorded.id), difference));
    }
    let leaks = crate::study::leaks(plan, &development, &held_out, |id| Ok(context.evidence.artifact(id)?))?;
    let event = Event { chain: Chain::Study, seq: 0, prev: None, body: Body::Locked { plan: context.plan_id, leaks } };
    compare(Chain::Study, 0, recorded, Some(&StoredEvent::new(&event)?), 0.0)
}

fn replay_chain(
    chain: Chain,
    context: &Context<'_>,
    replies: &AtomicU64,
    bench: &mut Bench,
    advance: Advance<'_>,
) -> Result<(), Error> {
    let ((clock, tape), tolerance) =
        (read_back(chain, context, replies)?, context.plan.analysis.replay_tolerance.unwrap_or(0.0));
    let (mut recorded, mut length) = (context.evidence.chain(chain)?, 0);
    let mut sink = |update: ChainUpdate| {
        update.events.iter().try_for_each(|(seq, replayed)| {
            length = seq + 1;
            compare(chain, *seq, recorded.next().transpose()?, Some(replayed), tolerance)
        })
    };
    context.run(&mut Journal::new(chain, None, context.evidence, &mut sink).with_tape(tape), bench, &clock, advance)?;
    compare(chain, length, recorded.next().transpose()?, None, tolerance)
}

/// What replay takes from the record: time-outs, and calls that cannot be recomputed.
fn read_back(chain: Chain, context: &Context<'_>, replies: &AtomicU64) -> Result<(Clock, Tape<'static>), Error> {
    let (mut clock, mut records) = (Clock::replaying(context.plan.limits), HashMap::new());
    for body in context.evidence.bodies(chain)? {
        match body? {
            Body::Called(called) => {
                replies.fetch_add(called.usage.is_some().into(), Ordering::Relaxed);
                records.insert(called.key, called.record);
            }
            other => clock.read_back(&other),
        }
    }
    Ok((clock, Tape::Playing { records }))
}

fn diverged(chain: Chain, seq: u64, event: Option<EventId>, difference: String) -> Error {
    Error::Diverged(Box::new(Divergence { chain, seq, event, difference }))
}

fn compare(
    chain: Chain,
    seq: u64,
    recorded: Option<StoredEvent>,
    replayed: Option<&StoredEvent>,
    tolerance: f64,
) -> Result<(), Error> {
    let body = |logged: &StoredEvent| Ok::<_, Error>(serde_json::to_value(logged.event()?.body)?);
    let difference = match (&recorded, replayed) {
        (None, None) => None,
        (Some(recorded), Some(replayed)) if recorded.id == replayed.id => None,
        (Some(recorded), Some(replayed)) => first_difference("", &body(recorded)?, &body(replayed)?, tolerance),
        (Some(_), None) => Some("the record goes on after the lineage has ended".to_owned()),
        (None, Some(replayed)) => Some(format!("the record lacks the next event, `{}`", replayed.event()?.body.kind())),
    };
    difference.map_or(Ok(()), |difference| Err(diverged(chain, seq, recorded.map(|recorded| recorded.id), difference)))
}

/// Scores may lie within the tolerance; everything else must be equal.
fn first_difference(place: &str, recorded: &Value, replayed: &Value, tolerance: f64) -> Option<String> {
    let shown = |value: &Value| match value {
        Value::Object(fields) if place.is_empty() => fields.keys().map(|kind| format!("`{kind}`")).collect(),
        other => other.to_string().chars().take(120).collect::<String>(),
    };
    match (recorded, replayed) {
        (Value::Object(a), Value::Object(b)) if a.keys().eq(b.keys()) => {
            a.iter().zip(b.values()).find_map(|((key, a), b)| {
                first_difference(format!("{place}.{key}").trim_start_matches('.'), a, b, tolerance)
            })
        }
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => a
            .iter()
            .zip(b)
            .zip(0..)
            .find_map(|((a, b), index)| first_difference(&format!("{place}[{index}]"), a, b, tolerance)),
        (Value::Number(a), Value::Number(b))
            if place.contains(".scores[") && (a.as_f64()? - b.as_f64()?).abs() <= tolerance =>
        {
            None
        }
        _ if recorded == replayed => None,
        _ => Some(
            format!("{place} is recorded as {} and replays as {}", shown(recorded), shown(replayed)).trim().to_owned(),
        ),
    }
}

/// Runs one attempt again with tracing on. Returns each receipt's position in the chain and its results, once the
/// receipts have come out as they were recorded.
pub fn trace(
    evidence: &dyn Evidence,
    chain: Chain,
    attempt: u64,
    home: &Home,
    executor: &Executor<'_>,
) -> Result<Vec<(u64, Value)>, Error> {
    let (plan_id, plan) = evidence.plan()?;
    let means = executor.means(&plan, &executor.overridden(home.access(plan_id), &plan)?)?;
    let (context, replies) = (Context::new(&plan, plan_id, evidence, &means), AtomicU64::new(0));
    let mut recorded = Vec::new();
    for logged in evidence.chain(chain)? {
        let logged = logged?;
        let event = logged.event()?;
        recorded.extend((event.body.attempt() == Some(attempt)).then_some((event, logged)));
    }
    let mut sink = |update: ChainUpdate| {
        let mut pairs = recorded.iter().zip(&update.events);
        pairs.try_for_each(|((event, logged), (_, again))| {
            compare(chain, event.seq, Some(logged.clone()), Some(again), plan.analysis.replay_tolerance.unwrap_or(0.0))
        })
    };
    let ((clock, tape), mut bench, mut traces) = (read_back(chain, &context, &replies)?, Bench::default(), Vec::new());
    let mut journal = Journal::new(chain, None, evidence, &mut sink).with_tape(tape);
    context
        .lineage(&mut journal, &mut bench, &clock, |_, body| body.attempt() == Some(attempt))?
        .attempt(Some(&mut traces))?;
    journal.commit()?;
    let receipts = recorded.iter().filter(|(event, _)| matches!(event.body, Body::Evaluated(_)));
    Ok(receipts.map(|(event, _)| event.seq).zip(traces).collect())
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
