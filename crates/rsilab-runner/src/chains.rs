//! From a chain's name to its events: what each kind of chain starts from, may see and runs.

use std::sync::OnceLock;

use rsilab_record::{
    ArmName, ArmRole, ArmSpec, Body, Branch, Chain, ContentId, Cost, Entry, Event, History, NoteBody, Omission, Plan,
    Seed, Side, Start,
};
use rsilab_store::Evidence;
use rsilab_tasks::Dataset;
use serde_json::Value;

use crate::calls::ReplySource;
use crate::context::{LineageContext, open_cases};
use crate::develop::{develop, end};
use crate::error::Error;
use crate::install::Rules;
use crate::journal::Journal;
use crate::lineage::Lineage;
use crate::progress::Advance;
use crate::rescore::rescore;
use crate::resources::Resources;
use crate::scoring::score;
use crate::state::{LoadedSystem, State};
use crate::time_limits::TimeLimits;
use crate::workers::{WorkerSet, WorkerSpec};

/// What all of a study's chains share.
pub struct StudyContext<'a> {
    pub plan: &'a Plan,
    pub plan_id: ContentId,
    pub evidence: &'a dyn Evidence,
    pub resources: &'a Resources,
    /// Hears what a lineage has spent so far.
    pub(crate) after_attempt: Option<&'a (dyn Fn(Chain, Cost) + Sync)>,
    development: OnceLock<Dataset>,
    /// Read on first use, which no chain of the development phase makes.
    held_out: OnceLock<Dataset>,
}

/// What one chain runs with, live or in a replay.
pub struct ChainRun<'a, 'j> {
    pub journal: &'a mut Journal<'j>,
    pub worker_cache: &'a mut WorkerCache,
    pub time_limits: &'a TimeLimits,
    pub replies: &'a ReplySource<'a>,
}

/// The cases whose outcomes the workers' judge holds.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Development,
    Final,
    /// One side of a split of the ability test.
    AbilityQuery(u32),
    AbilityAudit(u32),
}

/// One thread's workers, kept from chain to chain while they would be started alike.
pub struct WorkerCache {
    cases_at_once: usize,
    last: Option<(Scope, WorkerSet)>,
}

/// What a chain that runs attempts starts from.
struct LineageSpec<'a> {
    arm: &'a ArmSpec,
    start: LoadedSystem,
    rules: Rules<'a>,
    budget: Cost,
    seed: Seed,
    scope: Scope,
    earlier_attempts: u64,
    /// What acts in the installed improver's place.
    old_logic: Option<ContentId>,
}

/// What a chain that only scores has to score. An `arm` of `None` is the scenario's own start.
struct ScoringSpec<'a> {
    arm: Option<&'a ArmSpec>,
    state: State,
    lineage: u32,
    scope: Scope,
}

impl<'a> StudyContext<'a> {
    pub fn new(plan: &'a Plan, plan_id: ContentId, evidence: &'a dyn Evidence, resources: &'a Resources) -> Self {
        Self {
            plan,
            plan_id,
            evidence,
            resources,
            after_attempt: None,
            development: OnceLock::new(),
            held_out: OnceLock::new(),
        }
    }

    /// Writes the rest of a chain, after what the journal already has of it.
    pub(crate) fn run(&self, run: ChainRun<'_, '_>, advance: Advance<'_>) -> Result<(), Error> {
        match run.journal.chain {
            Chain::Study => Ok(()),
            chain if chain.only_scores() => self.run_scoring(run),
            _ => self.run_lineage(run, advance),
        }
    }

    fn run_lineage(&self, run: ChainRun<'_, '_>, advance: Advance<'_>) -> Result<(), Error> {
        let chain = run.journal.chain;
        // A replay has an empty journal, and must not resume from the stored events.
        let stop_at_first_event = run.journal.is_empty();
        let mut lineage = self.lineage(run, |_, _| stop_at_first_event)?;
        if lineage.state.has_ended {
            return Ok(());
        }
        let scored_apart = match chain {
            Chain::Retuned { .. } => Some(Scope::Final),
            Chain::Ability { workspace, .. } => Some(Scope::AbilityAudit(workspace)),
            _ => None,
        };
        let scoring_workers = |workers: &WorkerSet| {
            scored_apart.map(|scope| Ok::<_, Error>(workers.on(self.dataset(scope)?))).transpose()
        };
        if lineage.context.replies.is_replay() && lineage.context.start.improver.runtime.has_own_loop() {
            let workers = scoring_workers(lineage.workers)?;
            return rescore(lineage, workers);
        }
        let checkpoints = if matches!(chain, Chain::Develop { .. }) { self.plan.checkpoints } else { 1 };
        develop(&mut lineage, self.plan_id, checkpoints, advance, &|spent| {
            self.after_attempt.iter().for_each(|tell| tell(chain, spent))
        })?;
        let mut workers = scoring_workers(lineage.workers)?;
        end(lineage, workers.as_mut())
    }

    fn run_scoring(&self, run: ChainRun<'_, '_>) -> Result<(), Error> {
        let ChainRun { journal, worker_cache, time_limits, replies } = run;
        if !journal.is_empty() {
            return Ok(());
        }
        let chain = journal.chain;
        let ScoringSpec { arm, state, lineage, scope } = self.scoring_spec(chain)?;
        let workers = worker_cache.get(self, scope, arm)?;
        let start = arm.map_or(&self.plan.start, |arm| &arm.start);
        let context = self.lineage_context(start, self.seed(lineage), workers, time_limits, replies)?;
        let cpu_before = workers.cpu_seconds;
        // The evidence for `scientific_replay` is a second scoring of the start, in fresh processes.
        let scorings = if chain == (Chain::Baseline { lineage: 0 }) { 2 } else { 1 };
        for earlier in 0..scorings {
            if earlier > 0 {
                workers.restart();
            }
            let scoring =
                score(&state.system, state.spent.attempts, self.plan.analysis.repeats, &context, workers, journal)?;
            journal.log(Body::Scored(scoring))?;
        }
        journal.note(NoteBody::Cpu { chain, system: 0.0, audit: workers.cpu_seconds - cpu_before });
        journal.commit()
    }

    /// A chain that runs attempts, as it stood before the first stored event that `stop` accepts.
    pub(crate) fn lineage<'s, 'j>(
        &'s self,
        run: ChainRun<'s, 'j>,
        stop: impl FnMut(&State, &Body) -> bool,
    ) -> Result<Lineage<'s, 'j>, Error> {
        let ChainRun { journal, worker_cache, time_limits, replies } = run;
        let LineageSpec { arm, start, rules, budget, seed, scope, earlier_attempts, old_logic } =
            self.lineage_spec(journal.chain)?;
        let tuning = match &arm.tuning {
            Some(tuning) => Some((tuning, self.evidence.load_code(tuning.optimizer.code, Some(&start.improver))?)),
            None => None,
        };
        let workers = worker_cache.get(self, scope, Some(arm))?;
        let context = self.lineage_context(&arm.start, seed, workers, time_limits, replies)?;
        let context = LineageContext { earlier_attempts, ..context };
        let mut state = State::new(start);
        state.old_logic = old_logic;
        let state = state.fold_stored(self.evidence, journal.chain, stop)?;
        let peers = self.plan.spending_peers(journal.chain).into_iter().map(|peer| self.spent_by(peer));
        Ok(Lineage {
            context,
            rules,
            tuning,
            is_fixed: arm.is_fixed(),
            budget,
            peers: peers.collect::<Result<_, _>>()?,
            state,
            workers,
            journal,
        })
    }

    fn spent_by(&self, chain: Chain) -> Result<Cost, Error> {
        match self.evidence.chain(chain)?.last().transpose()?.map(|last| last.event()).transpose()? {
            Some(Event { body: Body::Ended(ending), .. }) => Ok(ending.spent),
            _ => Err(Error::damaged(chain, "it has not ended")),
        }
    }

    fn lineage_context<'s>(
        &'s self,
        start: &'s Start,
        seed: Seed,
        workers: &WorkerSet,
        time_limits: &'s TimeLimits,
        replies: &'s ReplySource<'s>,
    ) -> Result<LineageContext<'s>, Error> {
        let open = open_cases(self.plan, &workers.dataset);
        Ok(LineageContext {
            plan: self.plan,
            start,
            seed,
            earlier_attempts: 0,
            initial: self.evidence.load_code(start.program.code, None)?,
            cases: open.iter().map(|(id, _)| id.clone()).collect(),
            positions: open.into_iter().collect(),
            time_limits,
            replies,
        })
    }

    fn lineage_spec(&self, chain: Chain) -> Result<LineageSpec<'a>, Error> {
        let absent = || Error::damaged(chain, "the study has no such lineage");
        let recursive = || self.plan.arm_in_role(ArmRole::Recursive).ok_or_else(absent);
        match chain {
            Chain::Develop { arm, lineage } => self.whole_lineage_spec(self.arm(arm)?, lineage),
            Chain::Retuned { lineage } => self.whole_lineage_spec(recursive()?, lineage),
            Chain::Ability { lineage, workspace, side } => {
                self.ability_spec(recursive()?, lineage, workspace, side)?.ok_or_else(absent)
            }
            Chain::Branch { branch, repeat, side } => {
                let branch = *self.branches()?.get(branch as usize).ok_or_else(absent)?;
                self.branch_spec(recursive()?, branch, repeat, side)?.ok_or_else(absent)
            }
            _ => Err(absent()),
        }
    }

    fn whole_lineage_spec(&self, arm: &'a ArmSpec, lineage: u32) -> Result<LineageSpec<'a>, Error> {
        Ok(LineageSpec {
            arm,
            start: self.load(&arm.start)?,
            rules: Rules::of(arm),
            budget: self.plan.budget,
            seed: self.seed(lineage),
            scope: Scope::Development,
            earlier_attempts: 0,
            old_logic: None,
        })
    }

    fn ability_spec(
        &self,
        arm: &'a ArmSpec,
        lineage: u32,
        workspace: u32,
        side: Side,
    ) -> Result<Option<LineageSpec<'a>>, Error> {
        let (improver, old_logic) = match side {
            Side::Old => (arm.start.improver.code, None),
            Side::New | Side::Retuned => {
                let last = self.last_state(arm, lineage)?;
                (last.system.improver.id, last.old_logic.filter(|_| side == Side::Retuned))
            }
            Side::EarlierOld | Side::EarlierNew => return Ok(None),
        };
        let Some(ability) = &self.plan.ability else { return Ok(None) };
        let whole = self.whole_lineage_spec(arm, lineage)?;
        Ok(Some(LineageSpec {
            start: self.with_improver(whole.start, improver)?,
            rules: Rules::FROZEN,
            budget: ability.budget,
            seed: whole.seed.numbered("workspace", workspace.into()),
            scope: Scope::AbilityQuery(workspace),
            old_logic,
            ..whole
        }))
    }

    fn branch_spec(
        &self,
        arm: &'a ArmSpec,
        branch: Branch,
        repeat: u32,
        side: Side,
    ) -> Result<Option<LineageSpec<'a>>, Error> {
        let Branch { lineage, generation, budget, .. } = branch;
        let Some(installed) = self.at_installation(arm, lineage, generation)? else { return Ok(None) };
        let Some(revision) = installed.revision() else { return Ok(None) };
        let (improver, old_logic) = revision.improvers_of(side);
        let state = match side {
            Side::EarlierOld | Side::EarlierNew => {
                self.state_until(arm, lineage, |_, body| body.attempt() == Some(revision.attempt))?
            }
            _ => installed,
        };
        Ok(Some(LineageSpec {
            arm,
            start: self.with_improver(state.system, improver)?,
            rules: Rules::FROZEN,
            budget,
            seed: self.seed(lineage).numbered("branch", generation.into()).numbered("repeat", repeat.into()),
            scope: Scope::Development,
            earlier_attempts: state.spent.attempts,
            old_logic,
        }))
    }

    fn with_improver(&self, system: LoadedSystem, improver: ContentId) -> Result<LoadedSystem, Error> {
        Ok(LoadedSystem { improver: self.evidence.load_code(improver, Some(&system.improver))?, ..system })
    }

    fn scoring_spec(&self, chain: Chain) -> Result<ScoringSpec<'a>, Error> {
        let absent = || Error::damaged(chain, "the study has no such scoring");
        if let Chain::Without { omission } = chain {
            let omission = self.omissions()?.into_iter().nth(omission as usize).ok_or_else(absent)?;
            let (state, _) = self.without(&omission)?;
            let arm = Some(self.arm(omission.arm)?);
            return Ok(ScoringSpec { arm, state, lineage: omission.lineage, scope: Scope::Development });
        }
        let (arm, lineage) = chain.arm_and_lineage().ok_or_else(absent)?;
        let arm = arm.map(|name| self.arm(name)).transpose()?;
        let state = match arm {
            Some(arm) => self.last_state(arm, lineage)?,
            None => State::new(self.load(&self.plan.start)?),
        };
        Ok(ScoringSpec { arm, state, lineage, scope: if chain.is_final() { Scope::Final } else { Scope::Development } })
    }

    /// A lineage's state at the moment that a revised generation was installed.
    pub(crate) fn at_installation(&self, arm: &ArmSpec, lineage: u32, generation: u32) -> Result<Option<State>, Error> {
        let state = self.state_until(arm, lineage, |state, _| state.generation == generation)?;
        Ok((state.generation == generation && state.parent().is_some()).then_some(state))
    }

    pub(crate) fn branches(&self) -> Result<Vec<Branch>, Error> {
        self.study_events(|body| if let Body::Branched(branch) = body { Some(branch) } else { None })
    }

    pub(crate) fn omissions(&self) -> Result<Vec<Omission>, Error> {
        self.study_events(|body| if let Body::Omitted(omission) = body { Some(omission) } else { None })
    }

    fn study_events<T>(&self, pick: impl Fn(Body) -> Option<T>) -> Result<Vec<T>, Error> {
        let picked = self.evidence.bodies(Chain::Study)?.filter_map(|body| body.map(&pick).transpose());
        Ok(picked.collect::<Result<_, _>>()?)
    }

    /// A lineage's last state without the entries that have the omitted id, and how many those were.
    pub(crate) fn without(&self, omission: &Omission) -> Result<(State, usize), Error> {
        let mut state = self.last_state(self.arm(omission.arm)?, omission.lineage)?;
        let is_named =
            |entry: &Entry| serde_json::from_str::<Value>(entry.get()).is_ok_and(|entry| entry["id"] == omission.entry);
        let (omitted, kept): (Vec<_>, Vec<_>) = state.system.history.entries().into_iter().partition(is_named);
        state.system.history = History::default().extended(kept);
        Ok((state, omitted.len()))
    }

    pub(crate) fn last_state(&self, arm: &ArmSpec, lineage: u32) -> Result<State, Error> {
        self.state_until(arm, lineage, |_, _| false)
    }

    fn state_until(
        &self,
        arm: &ArmSpec,
        lineage: u32,
        stop: impl FnMut(&State, &Body) -> bool,
    ) -> Result<State, Error> {
        State::new(self.load(&arm.start)?).fold_stored(self.evidence, Chain::Develop { arm: arm.name, lineage }, stop)
    }

    fn arm(&self, name: ArmName) -> Result<&'a ArmSpec, Error> {
        self.plan.arm(name).ok_or_else(|| Error::Refused(format!("the study has no arm called {name}")))
    }

    fn load(&self, start: &Start) -> Result<LoadedSystem, Error> {
        Ok(LoadedSystem {
            program: self.evidence.load_code(start.program.code, None)?,
            improver: self.evidence.load_code(start.improver.code, None)?,
            history: History::default().extended(self.evidence.load::<Vec<Entry>>(start.history)?),
        })
    }

    /// The arm has no part in it, so lineage `n` meets the same randomness in every arm.
    fn seed(&self, lineage: u32) -> Seed {
        Seed::new(self.plan.seed).numbered("lineage", lineage.into())
    }

    pub(crate) fn development(&self) -> Result<Dataset, Error> {
        self.load_once(&self.development, self.plan.development.dataset)
    }

    pub(crate) fn held_out(&self) -> Result<Dataset, Error> {
        self.load_once(&self.held_out, self.plan.held_out.dataset)
    }

    fn load_once(&self, slot: &OnceLock<Dataset>, id: ContentId) -> Result<Dataset, Error> {
        if let Some(dataset) = slot.get() {
            return Ok(dataset.clone());
        }
        let dataset = self.evidence.load(id)?;
        Ok(slot.get_or_init(|| dataset).clone())
    }

    fn dataset(&self, scope: Scope) -> Result<Dataset, Error> {
        let split = |index: u32| {
            let split = self.plan.ability.as_ref().and_then(|ability| ability.workspaces.get(index as usize));
            split.ok_or_else(|| Error::damaged("the plan", format!("it has no workspace {index}")))
        };
        let cases = match scope {
            Scope::Development => return self.development(),
            Scope::Final => return self.held_out(),
            Scope::AbilityQuery(index) => &split(index)?.query,
            Scope::AbilityAudit(index) => &split(index)?.audit,
        };
        Ok(self.held_out()?.only(&|case| cases.contains(&case.id)))
    }
}

impl WorkerCache {
    pub(crate) fn new(cases_at_once: usize) -> Self {
        Self { cases_at_once, last: None }
    }

    pub(crate) fn clear(&mut self) {
        self.last = None;
    }

    fn get(
        &mut self,
        context: &StudyContext<'_>,
        scope: Scope,
        arm: Option<&ArmSpec>,
    ) -> Result<&mut WorkerSet, Error> {
        let spec = context.resources.worker_spec(context.plan, arm);
        let is_alike = |other: &WorkerSpec| other.settings == spec.settings && other.own_python == spec.own_python;
        let workers = match self.last.take() {
            Some((last_scope, workers)) if last_scope == scope && is_alike(&workers.spec) => workers,
            _ => {
                WorkerSet::new(spec, context.dataset(scope)?, self.cases_at_once, context.resources.concurrency.clone())
            }
        };
        Ok(&mut self.last.insert((scope, workers)).1)
    }
}
