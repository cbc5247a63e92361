//! Replay: resets every chain, runs it again, and names the first event that differs. It is what catches a forger
//! who holds the key.

use std::sync::{Mutex, PoisonError};

use rsilab_record::{Body, Chain, ENGINE_VERSION, Leak, Partition, Plan};
use rsilab_store::{Evidence, Home};
use rsilab_tasks::Dataset;
use serde_json::Value;

use crate::attempt::run_attempt;
use crate::calls::ReplySource;
use crate::chains::{ChainRun, StudyContext, WorkerCache};
use crate::error::{Divergence, Error};
use crate::executor::Executor;
use crate::journal::Journal;
use crate::progress::Advance;
use crate::replay_result::Replay;
use crate::time_limits::TimeLimits;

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
    executor.each("replaying", chains, 0, |chain, worker_cache, advance| {
        let is_later = |found: &Divergence| plan.chain_order(chain) > plan.chain_order(found.chain);
        if lock_total().divergence.as_ref().is_some_and(is_later) {
            return Ok(());
        }
        let replayed = match chain {
            Chain::Study => replay_lock(context),
            _ => replay_chain(chain, context, worker_cache, advance),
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
    worker_cache: &mut WorkerCache,
    advance: Advance<'_>,
) -> Result<Replay, Error> {
    let ReadBack { time_limits, replies, model_replies } = read_back(chain, context)?;
    let mut journal = Journal::replaying(chain, context.evidence, 0, tolerance(context.plan))?;
    let ran = context
        .run(ChainRun { journal: &mut journal, worker_cache, time_limits: &time_limits, replies: &replies }, advance);
    let mut recorded = journal.into_recorded().expect("the journal is replaying");
    match ran {
        Err(Error::NotAsRecorded(difference)) => return Err(recorded.divergence(difference)),
        other => other?,
    }
    recorded.finish()?;
    Ok(Replay { replies_read_back: model_replies, differing_texts: recorded.differing_texts, ..Replay::default() })
}

fn tolerance(plan: &Plan) -> f64 {
    plan.analysis.replay_tolerance.unwrap_or(0.0)
}

/// What replay takes from the record: time-outs, and calls that cannot be recomputed.
struct ReadBack<'a> {
    time_limits: TimeLimits,
    replies: ReplySource<'a>,
    model_replies: u64,
}

fn read_back<'a>(chain: Chain, context: &StudyContext<'a>) -> Result<ReadBack<'a>, Error> {
    let mut calls = Vec::new();
    let mut time_outs = Vec::new();
    for body in context.evidence.bodies(chain)? {
        match body? {
            Body::Called(called) => calls.push(called),
            Body::TimedOut(time_out) => time_outs.push(time_out),
            _ => {}
        }
    }
    Ok(ReadBack {
        time_limits: TimeLimits::replaying(context.plan.limits, &time_outs),
        model_replies: calls.iter().filter(|call| call.usage.is_some()).count() as u64,
        replies: ReplySource::replaying(context.plan, context.evidence, calls),
    })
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

    let ReadBack { time_limits, replies, .. } = read_back(chain, &context)?;
    let mut journal = Journal::replaying(chain, evidence, start, tolerance(&plan))?;
    let mut worker_cache = WorkerCache::new(1);
    let run = ChainRun {
        journal: &mut journal,
        worker_cache: &mut worker_cache,
        time_limits: &time_limits,
        replies: &replies,
    };
    let mut traces = Vec::new();
    run_attempt(&mut context.lineage(run, |_, body| is_in_attempt(body))?, Some(&mut traces))?;
    traces.sort_by_key(|(position, _)| *position);
    Ok(traces)
}
