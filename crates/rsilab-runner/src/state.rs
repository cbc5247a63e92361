//! A lineage's state, as a fold over its events. A live run and a resumed one use this same fold, so they agree.

use std::collections::HashMap;

use rsilab_record::{
    Attempt, Body, Chain, Change, Code, ContentId, Cost, Decision, Difference, History, Idleness, Probe, ProbeOutcome,
    Revision, System,
};
use rsilab_store::Evidence;

use crate::artifacts::ArtifactSource;
use crate::error::Error;

/// This many failed attempts in a row roll an improver back to its parent, and end a trial.
pub const MAX_CRASHES: u32 = 3;
/// Past this many probes that all came out equal, more are not worth their time.
const MAX_PROBES: u32 = 50;

/// A [`System`] with its contents at hand.
#[derive(Clone)]
pub struct LoadedSystem {
    pub program: Code,
    pub improver: Code,
    pub history: History,
}

impl LoadedSystem {
    pub fn ids(&self) -> System {
        System { program: self.program.id, improver: self.improver.id, history: self.history.id() }
    }
}

#[derive(Default)]
struct Generation {
    /// The generation that it replaced, and how.
    origin: Option<(u32, Revision)>,
    /// The last one, of itself and its ancestors, that changed logic.
    logic_origin: Option<u32>,
    /// Whether probes could still show something.
    is_unsettled: bool,
    probes: u32,
    changed_code_ran: bool,
}

pub struct State {
    pub system: LoadedSystem,
    pub first_improver: Code,
    /// In a retuned chain, what acts in the installed improver's place. Once any chain has ended, what would.
    pub old_logic: Option<ContentId>,
    pub spent: Cost,
    pub last_attempt: Cost,
    /// The installed improver's.
    pub generation: u32,
    generations: Vec<Generation>,
    pub generation_by_hash: HashMap<ContentId, u32>,
    /// In a row.
    pub crashes: u32,
    /// The program and history that the runner scored last.
    scored: (ContentId, ContentId),
    budget: Cost,
    pub idleness: Idleness,
    pub has_ended: bool,
}

/// How many attempts in a row have crashed, after one more. Running out of budget is no crash.
pub fn crashes_after(crashes: u32, decision: &Decision) -> u32 {
    if decision.crash().is_some() { crashes + 1 } else { 0 }
}

impl State {
    pub fn new(system: LoadedSystem) -> Self {
        Self {
            first_improver: system.improver.clone(),
            old_logic: None,
            spent: Cost::default(),
            last_attempt: Cost::default(),
            generation: 0,
            generations: vec![Generation::default()],
            generation_by_hash: HashMap::from([(rsilab_ctx::identity(&system.improver), 0)]),
            crashes: 0,
            scored: (system.program.id, system.history.id()),
            budget: Cost::default(),
            idleness: Idleness::default(),
            has_ended: false,
            system,
        }
    }

    /// Folds a chain's stored events, up to and without the first that `stop` accepts.
    pub fn fold_stored(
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

    /// The generation that the installed one replaced, and its code.
    pub fn parent(&self) -> Option<(u32, ContentId)> {
        let (parent, revision) = self.generations.get(self.generation as usize)?.origin.as_ref()?;
        Some((*parent, revision.replaced))
    }

    /// The one that made the installed generation.
    pub fn revision(&self) -> Option<&Revision> {
        Some(&self.generations.get(self.generation as usize)?.origin.as_ref()?.1)
    }

    /// What the installed generation's next attempt should be probed for.
    pub fn unsettled_difference(&self) -> Option<&Difference> {
        self.generations.get(self.generation as usize).filter(|generation| generation.is_unsettled)?.difference()
    }

    /// The ancestor's revision whose logic the installed generation still has, while probes could show something of it.
    pub fn inherited_revision(&self) -> Option<&Revision> {
        let origin =
            self.generations.get(self.generation as usize)?.logic_origin.filter(|it| *it != self.generation)?;
        Some(&self.generations.get(origin as usize).filter(|origin| origin.is_unsettled)?.origin.as_ref()?.1)
    }

    pub fn next_generation(&self) -> u32 {
        self.generations.len() as u32
    }

    pub fn has_changed_since_scored(&self) -> bool {
        self.scored != (self.system.program.id, self.system.history.id())
    }

    pub fn apply(&mut self, body: &Body, artifacts: &(impl ArtifactSource + ?Sized)) -> Result<(), Error> {
        match body {
            Body::Started(started) => self.budget = started.budget,
            Body::Attempted(attempt) => self.apply_attempt(attempt, artifacts)?,
            Body::Revised(revision) => {
                if let Some(difference) = &revision.difference {
                    self.generations.push(Generation {
                        origin: Some((self.generation, revision.clone())),
                        logic_origin: match difference.change {
                            Change::Logic => Some(revision.generation),
                            Change::Unknown => None,
                            _ => self.generations.get(self.generation as usize).and_then(|parent| parent.logic_origin),
                        },
                        is_unsettled: difference.change != Change::Constants,
                        ..Generation::default()
                    });
                    self.generation_by_hash.insert(revision.improver_hash, revision.generation);
                }
                self.generation = revision.generation;
                self.crashes = 0;
            }
            Body::Probed(probe) => {
                if let Some(generation) = self.generations.get_mut(probe.generation as usize) {
                    generation.add_probe(probe);
                }
            }
            Body::RolledBack(rollback) => {
                self.system.improver = artifacts.code(rollback.improver, &self.system.improver)?;
                self.generation = rollback.generation;
                self.crashes = 0;
            }
            Body::Compared(difference) => self.old_logic = difference.old_logic(),
            Body::Scored(scoring) => self.scored = (scoring.program, scoring.history),
            Body::Ended(_) => self.has_ended = true,
            _ => {}
        }
        Ok(())
    }

    fn apply_attempt(&mut self, attempt: &Attempt, artifacts: &(impl ArtifactSource + ?Sized)) -> Result<(), Error> {
        self.spent += attempt.cost;
        self.last_attempt = attempt.cost;
        self.idleness.observe(attempt, &self.budget);
        // A fixed optimiser's crash is not the improver's.
        if attempt.generation.is_some() {
            self.crashes = crashes_after(self.crashes, &attempt.decision);
        }
        let LoadedSystem { program, improver, history } = &mut self.system;
        for (code, id) in [(program, attempt.system.program), (improver, attempt.system.improver)] {
            if code.id != id {
                *code = artifacts.code(id, code)?;
            }
        }
        if let Some(delta) = attempt.installed_history() {
            *history = history.patched(delta.with_entries(artifacts.entries(delta.added)?));
        }
        Ok(())
    }
}

impl Generation {
    fn difference(&self) -> Option<&Difference> {
        self.origin.as_ref()?.1.difference.as_ref()
    }

    fn add_probe(&mut self, probe: &Probe) {
        self.probes += 1;
        self.changed_code_ran |= !(probe.changed_ran.is_empty() && probe.deleted_ran.is_empty());
        let change = self.difference().map(|difference| difference.change);
        let is_settled = match probe.outcome {
            ProbeOutcome::Nondeterministic {} => true,
            ProbeOutcome::Differs { in_prompt, .. } if change == Some(Change::Text) => in_prompt,
            ProbeOutcome::Differs { .. } => self.changed_code_ran || change != Some(Change::Logic),
            ProbeOutcome::Equal {} | ProbeOutcome::Unfinished(_) => false,
        };
        if is_settled || self.probes >= MAX_PROBES {
            self.is_unsettled = false;
        }
    }
}
