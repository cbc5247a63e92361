//! What replay takes from the record: time-outs, and calls that cannot be recomputed.

use rsilab_record::{Body, Chain};

use crate::calls::ReplySource;
use crate::chains::StudyContext;
use crate::error::Error;
use crate::journal::Journal;
use crate::time_limits::TimeLimits;

pub struct ReadBack<'a> {
    pub time_limits: TimeLimits,
    pub replies: ReplySource<'a>,
    pub model_replies: u64,
}

pub fn read_back<'a>(chain: Chain, context: &StudyContext<'a>) -> Result<ReadBack<'a>, Error> {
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

/// A journal that checks the chain from the first event of this attempt, or else from its start.
pub fn journal_from<'a>(attempt: Option<u64>, chain: Chain, context: &StudyContext<'a>) -> Result<Journal<'a>, Error> {
    let is_earlier =
        |body: &Result<Body, _>| attempt.is_some() && !body.as_ref().is_ok_and(|it| it.attempt() == attempt);
    let start = context.evidence.bodies(chain)?.take_while(is_earlier).count() as u64;
    Journal::replaying(chain, context.evidence, start, context.plan.analysis.replay_tolerance.unwrap_or(0.0))
}
