//! CPU limits, the one place where a clock can decide an outcome.
//!
//! Replay reads time-outs back, but does not take them on trust: what timed out gets a tenth of the limit and
//! everything else ten times it. So a machine ten times faster or slower agrees, and an invented time-out does not.

use std::collections::HashSet;

use rsilab_record::{Body, CaseFailure, ContentId, Decision, Failure, FailureKind, Limits, ProbeOutcome};

const LEEWAY: f64 = 10.0;

/// One limited run, named by what a record of it holds.
#[derive(PartialEq, Eq, Hash)]
pub enum Timed {
    Improver { attempt: u64, code: ContentId },
    Probe { attempt: u64 },
    Case { attempt: u64, program: ContentId, seed: i64, case: String },
    Scoring { attempt: u64, repeat: u32, case: String },
}

pub struct Clock {
    limits: Limits,
    /// `None` in a live run.
    time_outs: Option<HashSet<Timed>>,
}

impl Clock {
    pub fn live(limits: Limits) -> Self {
        Self { limits, time_outs: None }
    }

    pub fn replaying(limits: Limits) -> Self {
        Self { limits, time_outs: Some(HashSet::new()) }
    }

    pub fn read_back(&mut self, body: &Body) {
        let Some(time_outs) = &mut self.time_outs else { return };
        let late = |failure: &Failure| failure.kind == FailureKind::TimedOut;
        match body {
            Body::Evaluated(receipt) => {
                time_outs.extend(receipt.failures.iter().filter(|failed| late(&failed.failure)).map(|failed| {
                    Timed::Case {
                        attempt: receipt.attempt,
                        program: receipt.program,
                        seed: receipt.seed,
                        case: failed.case.clone(),
                    }
                }));
            }
            Body::Scored(scoring) => {
                let timed_out = scoring.failures.iter().filter(|(_, failed)| late(&failed.failure));
                time_outs.extend(timed_out.map(|(repeat, CaseFailure { case, .. })| Timed::Scoring {
                    attempt: scoring.after_attempt,
                    repeat: *repeat,
                    case: case.clone(),
                }));
            }
            Body::Tried(trial) if trial.failure.as_ref().is_some_and(late) => {
                time_outs.insert(Timed::Improver { attempt: trial.attempt, code: trial.improver });
            }
            Body::Attempted(attempt) if matches!(&attempt.decision, Decision::Failed(failure) if late(failure)) => {
                time_outs.insert(Timed::Improver { attempt: attempt.attempt, code: attempt.acting });
            }
            Body::Probed(probe) if matches!(&probe.outcome, ProbeOutcome::Unfinished(failure) if late(failure)) => {
                time_outs.insert(Timed::Probe { attempt: probe.attempt });
            }
            _ => {}
        }
    }

    pub fn for_case(&self, run: impl FnOnce() -> Timed) -> f64 {
        self.limits.seconds_per_case * self.scale(run)
    }

    pub fn for_improver(&self, run: impl FnOnce() -> Timed) -> f64 {
        self.limits.seconds_per_attempt * self.scale(run)
    }

    fn scale(&self, run: impl FnOnce() -> Timed) -> f64 {
        match &self.time_outs {
            None => 1.0,
            Some(time_outs) if !time_outs.is_empty() && time_outs.contains(&run()) => 1.0 / LEEWAY,
            Some(_) => LEEWAY,
        }
    }
}
