//! A lineage's state, as a fold over its events. A live run and a resumed one use this same fold, so they agree.

use std::collections::HashMap;

use rsilab_record::{
    Body, Chain, Change, Code, ContentId, Cost, Decision, Difference, FailureKind, History, Part, ProbeOutcome, System,
};
use rsilab_store::Evidence;

use crate::Error;
use crate::journal::Shelf;

/// Past this many probes that all came out equal, more are not worth their time.
const MAX_PROBES: u32 = 50;

/// A system with its contents at hand.
#[derive(Clone)]
pub struct Live {
    pub program: Code,
    pub improver: Code,
    pub history: History,
}

impl Live {
    pub fn ids(&self) -> System {
        System { program: self.program.id, improver: self.improver.id, history: self.history.id() }
    }
}

pub struct Generation {
    /// The generation that it replaced, and that one's files.
    pub parent: Option<(u32, ContentId)>,
    /// While probes could still show something.
    pub unsettled: Option<Difference>,
    probes: u32,
    ran: bool,
}

pub struct State {
    pub system: Live,
    pub spent: Cost,
    pub generation: u32,
    pub generations: Vec<Generation>,
    pub by_hash: HashMap<ContentId, u32>,
    pub crashes: u32,
    /// The program and history that the runner scored last.
    pub scored: (ContentId, ContentId),
    pub ended: bool,
}

impl State {
    pub fn new(system: Live) -> Self {
        Self {
            spent: Cost::default(),
            generation: 0,
            generations: vec![Generation { parent: None, unsettled: None, probes: 0, ran: false }],
            by_hash: HashMap::from([(rsilab_sandbox::identity(&system.improver.files), 0)]),
            crashes: 0,
            scored: (system.program.id, system.history.id()),
            ended: false,
            system,
        }
    }

    /// Folds a chain's stored events, up to and without the first that `stop` accepts.
    pub fn recall(
        mut self,
        evidence: &dyn Evidence,
        chain: Chain,
        mut stop: impl FnMut(&Self, &Body) -> bool,
    ) -> Result<Self, Error> {
        for body in evidence.bodies(chain)? {
            let body = body?;
            if stop(&self, &body) {
                break;
            }
            self.apply(&body, evidence)?;
        }
        Ok(self)
    }

    pub fn current(&self) -> Option<&Generation> {
        self.generations.get(self.generation as usize)
    }

    pub fn apply(&mut self, body: &Body, shelf: &(impl Shelf + ?Sized)) -> Result<(), Error> {
        match body {
            Body::Attempted(attempt) => {
                self.spent += attempt.cost;
                if attempt.generation.is_some() {
                    let crashed = matches!(&attempt.decision, Decision::Failed(f) if f.kind != FailureKind::OverBudget);
                    self.crashes = if crashed { self.crashes + 1 } else { 0 };
                }
                for (code, id) in [
                    (&mut self.system.program, attempt.system.program),
                    (&mut self.system.improver, attempt.system.improver),
                ] {
                    if code.id != id {
                        *code = shelf.code(id)?;
                    }
                }
                if let Decision::Installed { parts, .. } = &attempt.decision
                    && let Some(delta) = attempt.candidate.as_ref().and_then(|candidate| candidate.history)
                    && parts.contains(&Part::History)
                {
                    self.system.history = self.system.history.patched(delta.kept, shelf.fetch(delta.added)?);
                }
            }
            Body::Revised(revision) => {
                if let Some(difference) = &revision.difference {
                    let unsettled = Some(difference.clone()).filter(|difference| difference.change >= Change::Text);
                    let parent = Some((self.generation, revision.replaced));
                    self.generations.push(Generation { parent, unsettled, probes: 0, ran: false });
                    self.by_hash.insert(revision.improver_hash, revision.generation);
                }
                (self.generation, self.crashes) = (revision.generation, 0);
            }
            Body::Probed(probe) => {
                if let Some(generation) = self.generations.get_mut(probe.generation as usize) {
                    generation.probes += 1;
                    generation.ran |= !(probe.changed_ran.is_empty() && probe.deleted_ran.is_empty());
                    let change = generation.unsettled.as_ref().map(|difference| difference.change);
                    let shown = match probe.outcome {
                        ProbeOutcome::Nondeterministic {} => true,
                        ProbeOutcome::Differs { in_prompt, .. } if change == Some(Change::Text) => in_prompt,
                        ProbeOutcome::Differs { .. } => generation.ran || change == Some(Change::Unknown),
                        _ => false,
                    };
                    generation.unsettled.take_if(|_| shown || generation.probes >= MAX_PROBES);
                }
            }
            Body::RolledBack(rollback) => {
                self.system.improver = shelf.code(rollback.improver)?;
                (self.generation, self.crashes) = (rollback.generation, 0);
            }
            Body::Scored(scoring) => self.scored = (scoring.program, scoring.history),
            Body::Ended(_) => self.ended = true,
            _ => {}
        }
        Ok(())
    }
}
