//! Each run's limit of time, the one place where a clock can decide a result.
//!
//! Replay reads time-outs back, but does not take them on trust: what timed out gets a tenth of the limit and
//! everything else ten times it. So a machine ten times faster or slower agrees, and an invented time-out does not.

use std::collections::HashMap;

use rsilab_record::{Limits, RunId, TimeOut};

const LEEWAY: f64 = 10.0;

pub struct TimeLimits {
    limits: Limits,
    /// For each run that timed out, how many calls it had made. `None` in a live study.
    time_outs: Option<HashMap<RunId, u64>>,
}

impl TimeLimits {
    pub fn live(limits: Limits) -> Self {
        Self { limits, time_outs: None }
    }

    pub fn replaying(limits: Limits, time_outs: &[TimeOut]) -> Self {
        Self { limits, time_outs: Some(time_outs.iter().map(|time_out| (time_out.run, time_out.calls)).collect()) }
    }

    /// `run` is only called in a replay that has time-outs, since a case can cost less than its id.
    pub fn for_case(&self, run: impl FnOnce() -> RunId) -> f64 {
        self.limits.seconds_per_case * self.scale(run)
    }

    pub fn for_improver(&self, run: RunId) -> f64 {
        self.limits.seconds_per_attempt * self.scale(|| run)
    }

    /// For an improver that timed out in the record: how many calls it made first, and the time to make them in.
    pub fn calls_before_time_out(&self, run: RunId) -> Option<(u64, f64)> {
        let calls = *self.time_outs.as_ref()?.get(&run)?;
        (calls > 0).then_some((calls, self.limits.seconds_per_attempt * LEEWAY))
    }

    fn scale(&self, run: impl FnOnce() -> RunId) -> f64 {
        match &self.time_outs {
            None => 1.0,
            Some(time_outs) if !time_outs.is_empty() && time_outs.contains_key(&run()) => 1.0 / LEEWAY,
            Some(_) => LEEWAY,
        }
    }
}
