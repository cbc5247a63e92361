//! One attempt: call the acting improver, decide on its answer, and log what followed from it.

use rsilab_record::{
    Artifact, Attempt, Body, Candidate, Change, Code, Cost, Decision, DeniedAccess, Difference, Failure, HistoryDelta,
    Part, Revision, Rollback,
};
use rsilab_sandbox::{Answer, identity};
use serde_json::Value;

use crate::Error;
use crate::arms::Rules;
use crate::broker::{Broker, Frame, Transcript};
use crate::install::{Verdict, changed_parts, decide, installed};
use crate::journal::{Journal, Shelf};
use crate::lineage::{Lineage, MAX_CRASHES};
use crate::probe::{Observed, probe};
use crate::state::Live;

impl Lineage<'_, '_> {
    /// Returns the CPU seconds that P and I used; the rest of the crew's time went to the audit.
    pub fn attempt(&mut self, traces: Option<&mut Vec<Value>>) -> Result<f64, Error> {
        let (before, number, cpu_before) = (self.state.system.clone(), self.state.spent.attempts + 1, self.crew.cpu);
        let (acting, rules, generation) = match &self.tuner {
            Some(tuner) if number.is_multiple_of(self.site.plan.tuning.every) => (tuner.clone(), Rules::TUNER, None),
            _ => (before.improver.clone(), self.rules, Some(self.state.generation)),
        };
        let left = self.budget.less(self.state.spent);
        let frame = Frame {
            acting: &acting,
            system: &before,
            editable: rules.editable,
            cases: &self.site.cases,
            number,
            seed: self.site.seed.numbered("attempt", number),
            depth: 0,
            ceiling: left,
            attempts_left: left.attempts,
        };
        let unsettled = generation.zip(self.state.current().and_then(|current| current.unsettled.clone()));
        // Changed text matters only if a model can be sent it.
        let unsettled =
            unsettled.filter(|(_, difference)| difference.change != Change::Text || self.site.plan.models.is_some());
        let mut transcript = Transcript::new();
        let mut broker = Broker {
            site: &self.site,
            crew: self.crew,
            journal: self.journal,
            attempt: number,
            spent: Cost::default(),
            calls: 0,
            traces,
        };
        let run = broker.call(&frame, unsettled.is_some().then_some(&mut transcript))?;

        let (candidate, decision, after) = match &run.result {
            Err(failure) => (None, Decision::Failed(failure.clone()), before.clone()),
            Ok(answer) => {
                let (selected, verdict) = decide(answer, &before, rules, self.site.plan, broker.crew)?;
                let (decision, after) = match verdict {
                    Verdict::Unchanged => (Decision::Unchanged {}, before.clone()),
                    Verdict::Install { parts, denied } => {
                        let after = installed(&before, &selected, &parts);
                        (Decision::Installed { parts, denied }, after)
                    }
                    Verdict::Invalid { reason, immutable } => {
                        immutable.map(|name| broker.refuse(DeniedAccess::Edit(name))).transpose()?;
                        (Decision::Invalid { reason: clipped(&reason) }, before.clone())
                    }
                };
                (Some(keep(answer, &before, &selected, broker.journal)?), decision, after)
            }
        };
        let (cost, calls) = (Cost { attempts: 1, ..broker.spent }, broker.calls);
        let cpu = self.crew.cpu - cpu_before;
        let mut events = vec![Body::Attempted(Attempt {
            attempt: number,
            acting: acting.id,
            generation,
            candidate,
            decision,
            system: after.ids(),
            calls,
            own_steps: run.steps,
            cost,
            log: run
                .log
                .iter()
                .map(|value| value.as_str().map_or_else(|| clipped(&value.to_string()), clipped))
                .collect(),
        })];
        if let Some((generation, difference)) = unsettled {
            let observed = Observed { frame: &frame, rules, generation, transcript, run: &run };
            let control = self.journal.code(difference.control)?;
            events.push(Body::Probed(probe(observed, &control, &difference, &self.site, self.crew)?));
        }
        if after.improver.id != before.improver.id {
            events.push(Body::Revised(self.revision(number, &before.improver, &after.improver)?));
        }
        events.into_iter().try_for_each(|event| self.record(event))?;
        if let Some((generation, improver)) = self.state.current().and_then(|current| current.parent)
            && self.state.crashes >= MAX_CRASHES
        {
            self.record(Body::RolledBack(Rollback { attempt: number, generation, improver }))?;
        }
        Ok(cpu)
    }

    fn revision(&mut self, attempt: u64, old: &Code, new: &Code) -> Result<Revision, Error> {
        let improver_hash = identity(&new.files);
        let known = self.state.by_hash.get(&improver_hash).copied();
        let difference = if known.is_some() {
            None
        } else {
            Some(match self.crew.compare(old, new)? {
                Ok(found) => Difference {
                    control: self.journal.keep(Artifact::json(&found.control)?),
                    change: found.change,
                    changed: found.changed,
                    deleted: found.deleted,
                    unloaded: found.unloaded,
                    discarded: found.discarded,
                },
                Err(_) => Difference {
                    control: self.journal.keep_code(old)?,
                    change: Change::Unknown,
                    discarded: Default::default(),
                    changed: Default::default(),
                    deleted: Default::default(),
                    unloaded: Vec::new(),
                },
            })
        };
        let generation = known.unwrap_or(self.state.generations.len() as u32);
        Ok(Revision { attempt, generation, improver: new.id, improver_hash, replaced: old.id, difference })
    }
}

/// Stores what was selected, whether or not it is installed.
fn keep(answer: &Answer, before: &Live, selected: &Live, journal: &mut Journal<'_>) -> Result<Candidate, Error> {
    let mut candidate = Candidate {
        parent: answer.parent.as_deref().map(clipped),
        hypothesis: answer.hypothesis.as_deref().map(clipped),
        failure: answer.failure.as_deref().map(clipped),
        ..Candidate::default()
    };
    for part in changed_parts(before, selected) {
        match part {
            Part::Program => candidate.program = Some(journal.keep_code(&selected.program)?),
            Part::Improver => candidate.improver = Some(journal.keep_code(&selected.improver)?),
            Part::History => {
                let (kept, added) = selected.history.since(&before.history);
                let added = journal.keep(Artifact::json(&added)?);
                candidate.history = Some(HistoryDelta { kept, added, result: selected.history.id() });
            }
        }
    }
    Ok(candidate)
}

/// The record holds concise hypotheses and logs, never a train of thought.
fn clipped(text: &str) -> String {
    text.chars().take(Failure::MAX_CHARS).collect()
}
