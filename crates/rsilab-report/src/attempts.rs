//! Groups a lineage's events by attempt.

use rsilab_record::{Attempt, Body, Chain, EventId, Started, System};
use rsilab_store::{Error, Evidence};

pub struct Step {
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
    mut visit: impl FnMut(Step) -> Result<(), E>,
) -> Result<Option<Started>, E> {
    let (mut started, mut system, mut calls, mut open) = (None, None, Vec::new(), None::<Step>);
    for logged in evidence.chain(chain)? {
        let logged = logged?;
        let (id, body) = (logged.id, logged.event()?.body);
        open.take_if(|step| body.attempt() != Some(step.attempt.attempt)).map(&mut visit).transpose()?;
        match (body, &mut open, &mut system) {
            (Body::Started(start), ..) => (started, system) = (Some(start), Some(start.system)),
            (Body::Attempted(attempt), _, Some(system)) => {
                let before = std::mem::replace(system, attempt.system);
                open = Some(Step { id, before, after: attempt.system, attempt, events: std::mem::take(&mut calls) });
            }
            (body, Some(step), Some(system)) => {
                if let Body::RolledBack(rollback) = &body {
                    system.improver = rollback.improver;
                    step.after = *system;
                }
                step.events.push((id, body));
            }
            (body, ..) if body.attempt().is_some() => calls.push((id, body)),
            _ => {}
        }
    }
    open.map(visit).transpose()?;
    Ok(started)
}

impl Step {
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
