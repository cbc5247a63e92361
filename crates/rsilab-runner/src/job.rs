//! From a chain's name to its events: what each kind of chain starts from, may see and runs.

use std::sync::{Arc, OnceLock};

use rsilab_record::{
    Arm, Body, Branch, Chain, ContentId, Cost, Dataset, History, NoteBody, Omission, Plan, Seed, Side,
};
use rsilab_store::Evidence;

use crate::Error;
use crate::arms::{Rules, regimen, starting_code};
use crate::broker::Site;
use crate::clock::Clock;
use crate::crew::Crew;
use crate::journal::{Journal, Shelf};
use crate::lineage::Lineage;
use crate::means::Means;
use crate::scoring::score;
use crate::state::{Live, State};

/// What all of a study's chains share.
pub struct Context<'a> {
    pub plan: &'a Plan,
    pub plan_id: ContentId,
    pub evidence: &'a dyn Evidence,
    pub means: &'a Means,
    /// Read on first use. No chain of the development phase asks for the second.
    datasets: [OnceLock<Arc<Dataset>>; 2],
}

/// The outcomes that a crew's judge holds.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Development,
    Final,
    Query(u32),
    Audit(u32),
}

/// One thread's crew, kept from chain to chain while the scope stays the same.
#[derive(Default)]
pub struct Bench(Option<(Scope, Crew)>);

/// A chain that runs attempts.
struct Course {
    start: Live,
    rules: Rules,
    budget: Cost,
    seed: Seed,
    scope: Scope,
}

impl<'a> Context<'a> {
    pub fn new(plan: &'a Plan, plan_id: ContentId, evidence: &'a dyn Evidence, means: &'a Means) -> Self {
        Self { plan, plan_id, evidence, means, datasets: Default::default() }
    }

    /// Writes the rest of a chain, after what `journal` already has of it.
    pub fn run(
        &self,
        journal: &mut Journal<'_>,
        bench: &mut Bench,
        clock: &Clock,
        advance: &mut dyn FnMut(f64) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let chain = journal.chain;
        let (system, attempts, scope, lineage) = match chain {
            Chain::Study => return Ok(()),
            _ if chain.only_scores() && !journal.is_empty() => return Ok(()),
            Chain::Without { omission } => {
                let omission = self.omissions()?.into_iter().nth(omission as usize);
                let omission = omission.ok_or_else(|| Error::damaged(chain, "the study has no such omission"))?;
                let (state, _) = self.without(&omission)?;
                (state.system, state.spent.attempts, Scope::Development, omission.lineage)
            }
            Chain::Baseline { lineage } => (self.start(Arm::Frozen)?, 0, Scope::Development, lineage),
            Chain::AssessBaseline { lineage } => (self.start(Arm::Frozen)?, 0, Scope::Final, lineage),
            Chain::Assess { arm, lineage } => {
                let state = self.recall(arm, lineage, |_, _| false)?;
                (state.system, state.spent.attempts, Scope::Final, lineage)
            }
            Chain::Develop { .. } | Chain::Ability { .. } | Chain::Branch { .. } => {
                let resumed = !journal.is_empty();
                let mut lineage = self.lineage(journal, bench, clock, |_, _| !resumed)?;
                if lineage.state.ended {
                    return Ok(());
                }
                // Scoring a terminal task takes a whole episode of a model, which is too dear for checkpoints.
                let checkpoints = matches!(chain, Chain::Develop { .. }) && self.plan.practice.is_none();
                let exhausted = lineage.develop(self.plan_id, checkpoints, advance)?;
                return match chain {
                    Chain::Ability { workspace, .. } => {
                        lineage.end(exhausted, Some(&mut self.crew(Scope::Audit(workspace))?))
                    }
                    _ => lineage.end(exhausted, None),
                };
            }
        };
        let crew = bench.crew(self, scope)?;
        let (site, cpu_before) =
            (Site::new(self.plan, self.seed(lineage), system.program.clone(), &crew.dataset, clock), crew.cpu);
        let scoring = score(&system, attempts, self.plan.analysis.repeats, &site, crew, journal)?;
        journal.log(Body::Scored(scoring))?;
        // The evidence for `scientific_replay`: the start, reset and run again in fresh processes.
        if chain == (Chain::Baseline { lineage: 0 }) {
            crew.dismiss();
            let again = score(&self.start(Arm::Frozen)?, 0, self.plan.analysis.repeats, &site, crew, journal)?;
            journal.log(Body::Scored(again))?;
        }
        journal.note(NoteBody::Cpu { chain, system: 0.0, audit: crew.cpu - cpu_before });
        journal.commit()
    }

    /// A chain that runs attempts, as it stood before the first stored event that `stop` accepts.
    pub fn lineage<'s, 'j>(
        &'s self,
        journal: &'s mut Journal<'j>,
        bench: &'s mut Bench,
        clock: &'s Clock,
        stop: impl FnMut(&State, &Body) -> bool,
    ) -> Result<Lineage<'s, 'j>, Error> {
        let Course { start, rules, budget, seed, scope } = self.course(journal.chain)?;
        let tuned = matches!(journal.chain, Chain::Develop { arm: Arm::ExternalTuning, .. });
        let tuner = tuned.then(|| self.evidence.code(self.plan.tuning.optimizer)).transpose()?;
        let crew = bench.crew(self, scope)?;
        let site = Site::new(self.plan, seed, self.evidence.code(self.plan.start.program)?, &crew.dataset, clock);
        let state = State::new(start).recall(self.evidence, journal.chain, stop)?;
        Ok(Lineage { site, rules, tuner, budget, state, crew, journal })
    }

    fn course(&self, chain: Chain) -> Result<Course, Error> {
        let absent = || Error::damaged(chain, "the study has no such lineage");
        Ok(match chain {
            Chain::Develop { arm, lineage } => Course {
                start: self.start(arm)?,
                rules: Rules::of(arm),
                budget: self.plan.budget,
                seed: self.seed(lineage),
                scope: Scope::Development,
            },
            Chain::Ability { lineage, workspace, side } => {
                let mut start = self.start(Arm::Recursive)?;
                if side == Side::New {
                    start.improver = self.recall(Arm::Recursive, lineage, |_, _| false)?.system.improver;
                }
                let budget = self.plan.ability.as_ref().ok_or_else(absent)?.budget;
                let seed = self.seed(lineage).numbered("workspace", workspace.into());
                Course { start, rules: Rules::FROZEN, budget, seed, scope: Scope::Query(workspace) }
            }
            Chain::Branch { branch, repeat, side } => {
                let Branch { lineage, generation, budget, .. } =
                    *self.branches()?.get(branch as usize).ok_or_else(absent)?;
                let (mut start, old) = self.checkpoint(lineage, generation)?.ok_or_else(absent)?;
                if side == Side::Old {
                    start.improver = self.evidence.code(old)?;
                }
                let seed = self.seed(lineage).numbered("branch", generation.into()).numbered("repeat", repeat.into());
                Course { start, rules: Rules::FROZEN, budget, seed, scope: Scope::Development }
            }
            _ => return Err(absent()),
        })
    }

    /// The system at the moment that a generation of a recursive lineage was installed, and the improver before it.
    pub fn checkpoint(&self, lineage: u32, generation: u32) -> Result<Option<(Live, ContentId)>, Error> {
        let state = self.recall(Arm::Recursive, lineage, |state, _| state.generation == generation)?;
        let parent = state.current().and_then(|current| current.parent).filter(|_| state.generation == generation);
        Ok(parent.map(|(_, old)| (state.system, old)))
    }

    pub fn branches(&self) -> Result<Vec<Branch>, Error> {
        let bodies = self.evidence.bodies(Chain::Study)?.collect::<Result<Vec<_>, _>>()?;
        Ok(bodies
            .into_iter()
            .filter_map(|body| if let Body::Branched(branch) = body { Some(branch) } else { None })
            .collect())
    }

    pub fn omissions(&self) -> Result<Vec<Omission>, Error> {
        let bodies = self.evidence.bodies(Chain::Study)?.collect::<Result<Vec<_>, _>>()?;
        Ok(bodies.into_iter().filter_map(|body| if let Body::Omitted(one) = body { Some(one) } else { None }).collect())
    }

    /// A lineage's last state without the entries that have the omitted id, and how many those were.
    pub fn without(&self, omission: &Omission) -> Result<(State, usize), Error> {
        let mut state = self.recall(omission.arm, omission.lineage, |_, _| false)?;
        let is_named = |entry: &rsilab_record::Entry| {
            serde_json::from_str::<serde_json::Value>(entry.get()).is_ok_and(|entry| entry["id"] == omission.entry)
        };
        let (omitted, kept): (Vec<_>, Vec<_>) = state.system.history.entries().into_iter().partition(is_named);
        state.system.history = History::default().extended(kept);
        Ok((state, omitted.len()))
    }

    fn recall(&self, arm: Arm, lineage: u32, stop: impl FnMut(&State, &Body) -> bool) -> Result<State, Error> {
        State::new(self.start(arm)?).recall(self.evidence, Chain::Develop { arm, lineage }, stop)
    }

    fn start(&self, arm: Arm) -> Result<Live, Error> {
        let (program, improver) = starting_code(arm, self.plan, self.evidence)?;
        let entries: Vec<_> =
            if arm == Arm::Reference { Vec::new() } else { self.evidence.fetch(self.plan.start.history)? };
        Ok(Live { program, improver, history: History::default().extended(regimen(arm)?).extended(entries) })
    }

    /// The arm has no part in it, so lineage `n` meets the same randomness in every arm.
    fn seed(&self, lineage: u32) -> Seed {
        Seed::new(self.plan.seed).numbered("lineage", lineage.into())
    }

    pub fn dataset(&self, held_out: bool) -> Result<Arc<Dataset>, Error> {
        let slot = &self.datasets[usize::from(held_out)];
        if let Some(dataset) = slot.get() {
            return Ok(dataset.clone());
        }
        let dataset =
            self.evidence.fetch(if held_out { self.plan.held_out.dataset } else { self.plan.development.dataset })?;
        Ok(slot.get_or_init(|| dataset).clone())
    }

    fn crew(&self, scope: Scope) -> Result<Crew, Error> {
        let mut dataset = self.dataset(scope != Scope::Development)?;
        if let Scope::Query(index) | Scope::Audit(index) = scope {
            let workspace = self.plan.ability.as_ref().and_then(|ability| ability.workspaces.get(index as usize));
            let workspace =
                workspace.ok_or_else(|| Error::damaged("the plan", format!("it has no workspace {index}")))?;
            let cases = if scope == Scope::Query(index) { &workspace.query } else { &workspace.audit };
            dataset = Arc::new(dataset.only(|case| cases.contains(&case.id)));
        }
        Ok(Crew::new(self.means, self.plan, dataset))
    }
}

impl Bench {
    fn crew(&mut self, context: &Context<'_>, scope: Scope) -> Result<&mut Crew, Error> {
        let kept = self.0.take().filter(|(held, _)| *held == scope);
        Ok(&mut self.0.insert(kept.map_or_else(|| context.crew(scope).map(|crew| (scope, crew)), Ok)?).1)
    }
}
