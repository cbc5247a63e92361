//! Brings back the process of an improver with its own loop, when a study goes on after an interruption.
//!
//! What it had in memory is lost. So it runs again from its start, on the recorded replies, and if it makes the same
//! commits it goes on from the last. Otherwise it starts afresh from that commit.

use std::ops::RangeInclusive;

use rsilab_record::{Body, Chain};

use crate::attempt::run_attempt;
use crate::chains::{ChainRun, StudyContext, WorkerCache};
use crate::error::Error;
use crate::read_back::{ReadBack, journal_from, read_back};

pub fn catch_up(chain: Chain, context: &StudyContext<'_>, worker_cache: &mut WorkerCache) -> Result<(), Error> {
    let Some(attempts) = attempts_of_live_process(chain, context)? else { return Ok(()) };
    let ReadBack { time_limits, replies, .. } = read_back(chain, context)?;
    let first = Some(*attempts.start());
    let mut journal = journal_from(first, chain, context)?;
    let run = ChainRun { journal: &mut journal, worker_cache, time_limits: &time_limits, replies: &replies };
    let mut lineage = context.lineage(run, |_, body| body.attempt() == first)?;
    let caught_up = attempts.into_iter().try_for_each(|_| {
        if let Some(Body::Scored(_)) = lineage.journal.recorded_step()?.last() {
            lineage.journal.skip_recorded_step();
        }
        run_attempt(&mut lineage, None)?;
        lineage.journal.commit()
    });
    match caught_up {
        Err(Error::Diverged(_) | Error::NotAsRecorded(_)) => {
            worker_cache.clear();
            Ok(())
        }
        other => other,
    }
}

/// `None` unless the chain stops at a commit.
fn attempts_of_live_process(chain: Chain, context: &StudyContext<'_>) -> Result<Option<RangeInclusive<u64>>, Error> {
    if !context.plan.code().any(|code| code.runtime.has_own_loop()) {
        return Ok(None);
    }
    let mut attempts = None;
    for body in context.evidence.bodies(chain)? {
        match body? {
            Body::Attempted(attempt) => {
                let span = attempt.span.filter(|span| span.commits);
                let earlier = attempts.filter(|_| span.is_some_and(|span| span.continues));
                let first = earlier.map_or(attempt.attempt, |earlier: RangeInclusive<u64>| *earlier.start());
                attempts = span.map(|_| first..=attempt.attempt);
            }
            Body::Revised(_) | Body::Ended(_) => attempts = None,
            _ => {}
        }
    }
    Ok(attempts)
}
