//! A short study on the development families alone, to learn how much lineages and families vary, and how much
//! more budget still gains.

use rsilab_record::{
    ArmRole, Artifact, Body, CaseFailure, Chain, ContentId, Cost, Event, EventId, Partition, Plan, Resource, Seed,
};
use rsilab_scenario::Package;
use rsilab_store::{Database, Evidence, Home};

use crate::chains::StudyContext;
use crate::error::Error;
use crate::executor::Executor;
use crate::exposure;
use crate::journal::Journal;
use crate::pilot_sample::sample;
use crate::resources::Resources;

/// Enough to meet a breakthrough or a wreck that comes in one lineage of five, which would decide the spread.
const LINEAGES: u32 = 14;
const MAX_ATTEMPTS: u64 = 8;
const MAX_CASES: usize = 500;
/// A case in the sandbox takes far longer than one in Starlark.
const MAX_SANDBOXED_CASES: usize = 100;
const ROLES: [ArmRole; 2] = [ArmRole::Recursive, ArmRole::Frozen];

/// A pilot that has run. Its record is kept for as long as this is.
pub struct Pilot {
    pub plan: Plan,
    pub plan_id: ContentId,
    database: Database,
}

impl Pilot {
    /// Chain by chain.
    pub fn read_events(&self, mut observe: impl FnMut(EventId, Event)) -> Result<(), Error> {
        for chain in baselines().chain(self.plan.development_chains()) {
            for stored in self.database.chain(chain)? {
                let stored = stored?;
                observe(stored.id, stored.event()?);
            }
        }
        Ok(())
    }
}

/// A curve starts from the score of the starting program with each lineage's seeds.
fn baselines() -> impl Iterator<Item = Chain> {
    (0..LINEAGES).map(|lineage| Chain::Baseline { lineage })
}

/// Also returns the dataset that it names, if that is a sample.
fn pilot_plan(package: &Package) -> Result<(Plan, Option<Artifact>), Error> {
    let mut plan = Plan {
        arms: ROLES.map(|role| rsilab_scenario::arm_with_start(role, &package.plan.start)).into(),
        compared: Vec::new(),
        lineages: LINEAGES,
        budget: package.plan.budget.for_attempts(package.plan.budget.attempts.min(MAX_ATTEMPTS)),
        // Another seed than the study's, so that planning is no preview of its lineages.
        seed: package.plan.seed ^ (Cost::MAX >> 1),
        held_out: Partition {
            dataset: package.plan.development.dataset,
            cases: Default::default(),
            reserved: Vec::new(),
        },
        ability: None,
        ..package.plan.clone()
    };
    let size = if plan.start.program.runtime.needs_sandbox() { MAX_SANDBOXED_CASES } else { MAX_CASES };
    let Some(chosen) = sample(&package.plan.development, size, Seed::new(plan.seed).named("pilot")) else {
        return Ok((plan, None));
    };
    let dataset = package.development.only(&|case| chosen.contains(case.id.as_str()));
    let artifact = Artifact::json(&dataset)?;
    plan.development.cases.retain(|case, _| chosen.contains(case.as_str()));
    plan.development.reserved.retain(|case| chosen.contains(case.as_str()));
    (plan.development.dataset, plan.held_out.dataset) = (artifact.id, artifact.id);

    // The budget shrinks with the cases as the default one would, but never below that.
    let [part, whole] = [&dataset, &package.development].map(|cases| {
        let each = cases.defaults().queries_per_attempt(plan.limits.queries_per_case);
        u128::from(each) * u128::from(plan.budget.attempts)
    });
    if let Some(cap) = plan.budget.cap(Resource::Queries).map(u128::from) {
        plan.budget.queries = (cap * part / whole.max(1)).max(part).min(cap) as u64;
    }
    Ok((plan, Some(artifact)))
}

/// Tells the ledger that the development families are about to be scored. Returns the id of the pilot's plan.
pub fn record_pilot(package: &Package, home: &Home) -> Result<ContentId, Error> {
    record_plan(&pilot_plan(package)?.0, package, home)
}

fn record_plan(plan: &Plan, package: &Package, home: &Home) -> Result<ContentId, Error> {
    let plan_id = Artifact::json(plan)?.id;
    exposure::record_trial(home, package, plan_id)?;
    Ok(plan_id)
}

/// If the starting program fails on every case there is nothing to plan for, and this gives its first failure.
pub fn pilot(
    package: &Package,
    resources: &Resources,
    home: &Home,
    executor: &Executor<'_>,
) -> Result<Result<Pilot, CaseFailure>, Error> {
    let (plan, sampled) = pilot_plan(package)?;
    let plan_id = record_plan(&plan, package, home)?;

    let database = Database::scratch()?;
    let mut journal = Journal::appending(Chain::Study, &database)?;
    let known = package.artifacts.values().filter(|artifact| artifact.id != package.plan.held_out.dataset);
    for artifact in known.chain(&sampled) {
        journal.keep(artifact.clone());
    }
    journal.commit()?;
    drop(journal);
    let context = StudyContext::new(&plan, plan_id, &database, resources);
    let baseline = Chain::Baseline { lineage: 0 };
    executor.write("baseline", &[baseline], &context, &database)?;
    let runs = plan.development.cases.len() * plan.analysis.repeats as usize;
    for body in context.evidence.bodies(baseline)? {
        if let Body::Scored(scoring) = body?
            && let Some((_, first)) = scoring.failures.first().filter(|_| scoring.failures.len() >= runs)
        {
            return Ok(Err(first.clone()));
        }
    }
    let chains = Vec::from_iter(baselines().skip(1).chain(plan.development_chains()));
    executor.write("pilot", &chains, &context, &database)?;
    drop(context);
    Ok(Ok(Pilot { plan, plan_id, database }))
}
