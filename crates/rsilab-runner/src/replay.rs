//! Replay: resets every chain, runs it again, and names the first event that differs. It is what catches a forger
//! who holds the key.

use std::sync::{Mutex, PoisonError};

use rsilab_record::{Body, Chain, ENGINE_VERSION, Leak, Partition, Plan};
use rsilab_store::{Evidence, Home};
use rsilab_tasks::Dataset;
use serde_json::Value;

use crate::attempt::run_attempt;
use crate::calls::CallLog;
use crate::chains::{ChainRun, PoolCache, StudyContext};
use crate::clock::Clock;
use crate::error::{Divergence, Error};
use crate::executor::Executor;
use crate::journal::Journal;
use crate::progress::Advance;
use crate::replay_result::Replay;

pub fn replay(
    evidence: &dyn Evidence,
    chains: &[Chain],
    home: &Home,
    executor: &Executor<'_>,
) -> Result<Replay, Error> {
    let (plan_id, plan) = evidence.plan()?;
    require_engine(evidence, &plan, "replay")?;
    let resources = executor.resources(&plan, &executor.overridden(home.access(plan_id), &plan)?)?;
    let context = StudyContext::new(&plan, plan_id, evidence, &resources);
    let Some(remote) = executor.remote else {
        return replay_here(chains, &context, executor);
    };
    let (here, there): (Vec<Chain>, Vec<Chain>) = chains.iter().partition(|chain| **chain == Chain::Study);
    let here = replay_here(&here, &context, executor)?;
    Ok(remote.replay(&there, &context, executor)?.into_iter().fold(here, |all, one| all.and(one, &plan)))
}

/// Another engine would come to other events. That confirms nothing, and accuses nobody.
pub(crate) fn require_engine(evidence: &dyn Evidence, plan: &Plan, verb: &str) -> Result<(), Error> {
    if plan.engine == ENGINE_VERSION {
        return Ok(());
    }
    let writer = evidence.written_by();
    Err(Error::Refused(format!(
        "{writer} wrote {} with engine {}, and rsilab {} has engine {ENGINE_VERSION}: {verb} it with {writer}. This one \
         can still report on it, and check it without --replay",
        evidence.path().display(),
        plan.engine,
        env!("CARGO_PKG_VERSION")
    )))
}

pub(crate) fn replay_here(
    chains: &[Chain],
    context: &StudyContext<'_>,
    executor: &Executor<'_>,
) -> Result<Replay, Error> {
    let plan = context.plan;
    let total = Mutex::new(Replay::default());
    let lock_total = || total.lock().unwrap_or_else(PoisonError::into_inner);
    executor.each("replaying", chains, 0, |chain, pools, advance| {
        let is_later = |found: &Divergence| plan.chain_order(chain) > plan.chain_order(found.chain);
        if lock_total().divergence.as_ref().is_some_and(is_later) {
            return Ok(());
        }
        let replayed = match chain {
            Chain::Study => replay_lock(context),
            _ => replay_chain(chain, context, pools, advance),
        };
        let replayed = match replayed {
            Err(Error::Diverged(divergence)) => Replay { divergence: Some(*divergence), ..Replay::default() },
            other => other?,
        };
        let mut total = lock_total();
        *total = std::mem::take(&mut *total).and(replayed, plan);
        Ok(())
    })?;
    let total = std::mem::take(&mut *lock_total());
    Ok(Replay { chains: chains.len(), environment: context.resources.environment_change(plan), ..total })
}

/// The lock's own computations: the split as the datasets have it, and the search for leaks.
fn replay_lock(context: &StudyContext<'_>) -> Result<Replay, Error> {
    let plan = context.plan;
    let (development, held_out) = (context.development()?, context.held_out()?);
    let first = context.evidence.chain(Chain::Study)?.next().transpose()?;
    let event = first.as_ref().map(|first| first.id);
    let diverged =
        |difference| Error::Diverged(Box::new(Divergence { chain: Chain::Study, seq: 0, event, difference }));
    let is_listed = |dataset: &Dataset, partition: &Partition| {
        dataset.cases().into_iter().map(|case| (&case.id, &case.family)).eq(&partition.cases)
    };
    if !is_listed(&development, &plan.development) || !is_listed(&held_out, &plan.held_out) {
        return Err(diverged("the plan's cases and families are not those of its datasets".to_owned()));
    }
    let Some(Body::Locked { leaks: recorded, leak_check, .. }) =
        first.map(|first| first.event()).transpose()?.map(|event| event.body)
    else {
        return Err(diverged("the study does not open with its lock".to_owned()));
    };
    let found =
        rsilab_scenario::leaks_in_plan(plan, &development, &held_out, &|id| context.evidence.checked_artifact(id))?;
    if found == recorded {
        return Ok(Replay::default());
    }
    let difference = leak_difference(&recorded, &found);
    if leak_check == Some(rsilab_tasks::leakage::leak_check_id()) {
        return Err(diverged(difference));
    }
    Ok(Replay { other_leaks: Some(difference), ..Replay::default() })
}

fn leak_difference(recorded: &[Leak], found: &[Leak]) -> String {
    let counts = format!("the record lists {} leaks, and the search now finds {}", recorded.len(), found.len());
    match found.iter().find(|leak| !recorded.contains(leak)) {
        Some(Leak { development, held_out, cause }) => {
            format!("{counts}, among them {development:?} and the final group {held_out:?}: {cause}")
        }
        None => counts,
    }
}

fn replay_chain(
    chain: Chain,
    context: &StudyContext<'_>,
    pools: &mut PoolCache,
    advance: Advance<'_>,
) -> Result<Replay, Error> {
    let ReadBack { clock, calls, replies } = read_back(chain, context)?;
    let mut journal = Journal::replaying(chain, context.evidence, 0, tolerance(context.plan))?;
    let ran = context.run(ChainRun { journal: &mut journal, pools, clock: &clock, calls: &calls }, advance);
    let mut recorded = journal.into_recorded().expect("the journal is replaying");
    match ran {
        Err(Error::NotAsRecorded(difference)) => return Err(recorded.divergence(difference)),
        other => other?,
    }
    recorded.finish()?;
    Ok(Replay { replies_read_back: replies, messages_read_back: recorded.reworded, ..Replay::default() })
}

fn tolerance(plan: &Plan) -> f64 {
    plan.analysis.replay_tolerance.unwrap_or(0.0)
}

/// What replay takes from the record: time-outs, and calls that cannot be recomputed.
struct ReadBack<'a> {
    clock: Clock,
    calls: CallLog<'a>,
    replies: u64,
}

fn read_back<'a>(chain: Chain, context: &StudyContext<'a>) -> Result<ReadBack<'a>, Error> {
    let mut clock = Clock::replaying(context.plan.limits);
    let mut calls = Vec::new();
    for body in context.evidence.bodies(chain)? {
        match body? {
            Body::Called(called) => calls.push(called),
            other => clock.read_back(&other),
        }
    }
    let replies = calls.iter().filter(|call| call.usage.is_some()).count() as u64;
    Ok(ReadBack { clock, calls: CallLog::replaying(context.plan, context.evidence, calls), replies })
}

/// Runs one attempt again with tracing on. Returns each receipt's position in the chain and its results, once the
/// attempt has come out as it was recorded.
pub fn trace(
    evidence: &dyn Evidence,
    chain: Chain,
    attempt: u64,
    home: &Home,
    executor: &Executor<'_>,
) -> Result<Vec<(u64, Value)>, Error> {
    let (plan_id, plan) = evidence.plan()?;
    require_engine(evidence, &plan, "trace")?;
    let resources = executor.resources(&plan, &executor.overridden(home.access(plan_id), &plan)?)?;
    let context = StudyContext::new(&plan, plan_id, evidence, &resources);
    let is_in_attempt = |body: &Body| body.attempt() == Some(attempt);
    let start = evidence.bodies(chain)?.take_while(|body| !body.as_ref().is_ok_and(is_in_attempt)).count() as u64;

    let ReadBack { clock, calls, .. } = read_back(chain, &context)?;
    let mut journal = Journal::replaying(chain, evidence, start, tolerance(&plan))?;
    let mut pools = PoolCache::new(1);
    let run = ChainRun { journal: &mut journal, pools: &mut pools, clock: &clock, calls: &calls };
    let mut traces = Vec::new();
    run_attempt(&mut context.lineage(run, |_, body| is_in_attempt(body))?, Some(&mut traces))?;
    traces.sort_by_key(|(position, _)| *position);
    Ok(traces)
}
