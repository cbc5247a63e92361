//! Groups a lineage's events by attempt.

use rsilab_record::{Attempt, Body, Chain, EventId, Started, System};
use rsilab_store::{Error, Evidence};

pub struct AttemptRecord {
    pub id: EventId,
    pub attempt: Attempt,
    pub before: System,
    /// After any rollback.
    pub after: System,
    /// The attempt's other events, in order.
    pub events: Vec<(EventId, Body)>,
}

/// Visits each attempt, and returns how the lineage started; `None` if the chain runs no attempts.
pub fn each_attempt<E: From<Error>>(
    evidence: &dyn Evidence,
    chain: Chain,
    mut visit: impl FnMut(AttemptRecord) -> Result<(), E>,
) -> Result<Option<Started>, E> {
    let mut started = None;
    let mut system = None;
    // An attempt's calls come before its `Attempted` event, and its probe, revision and rollback after it.
    let mut calls = Vec::new();
    let mut current: Option<AttemptRecord> = None;
    for stored in evidence.chain(chain)? {
        let stored = stored?;
        let id = stored.id;
        let body = stored.event()?.body;
        if let Some(finished) = current.take_if(|record| body.attempt() != Some(record.attempt.attempt)) {
            visit(finished)?;
        }
        match (body, &mut current, &mut system) {
            (Body::Started(start), ..) => {
                started = Some(start);
                system = Some(start.system);
            }
            (Body::Attempted(attempt), _, Some(system)) => {
                let before = std::mem::replace(system, attempt.system);
                current = Some(AttemptRecord {
                    id,
                    before,
                    after: attempt.system,
                    attempt,
                    events: std::mem::take(&mut calls),
                });
            }
            (body, Some(record), Some(system)) => {
                if let Body::RolledBack(rollback) = &body {
                    system.improver = rollback.improver;
                    record.after = *system;
                }
                record.events.push((id, body));
            }
            (body, ..) if body.attempt().is_some() => calls.push((id, body)),
            _ => {}
        }
    }
    if let Some(last) = current {
        visit(last)?;
    }
    Ok(started)
}

impl AttemptRecord {
    /// The system that the improver selected, whether or not it was installed.
    pub fn selected(&self) -> System {
        let candidate = self.attempt.candidate.clone().unwrap_or_default();
        System {
            program: candidate.program.unwrap_or(self.before.program),
            improver: candidate.improver.unwrap_or(self.before.improver),
            history: candidate.history.map_or(self.before.history, |delta| delta.result),
        }
    }
}
