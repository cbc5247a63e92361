//! What one run of an improver has asked so far.

use rsilab_ctx::{Answer, MAX_LOG_ENTRIES, Run};
use rsilab_record::{Cost, Failure, FailureKind};
use serde_json::Value;

/// Requests that are free or refused spend nothing, so their number needs a bound of its own.
const MAX_REQUESTS: u64 = 100_000;

#[derive(Default)]
pub struct Session {
    /// How many calls the broker has served it.
    pub served: u64,
    /// Since it last spent a query.
    pub model_calls_in_a_row: u64,
    /// What its own calls to models have been charged so far.
    pub charged: Cost,
    pub commit: Option<Answer>,
    requests: u64,
    log: Vec<Value>,
}

impl Session {
    /// Fails once there are too many.
    pub fn count_request(&mut self) -> Result<(), Failure> {
        self.requests += 1;
        if self.requests > MAX_REQUESTS {
            Err(Failure::limit(format!("made over {MAX_REQUESTS} requests")))
        } else {
            Ok(())
        }
    }

    pub fn log(&mut self, value: Value) {
        if self.log.len() < MAX_LOG_ENTRIES {
            self.log.push(value);
        }
    }

    /// The run with what it said over HTTP. `refusal` is a limit that it was told of, and that explains its error.
    pub fn complete(self, mut run: Run<Answer>, refusal: Option<Failure>, has_own_loop: bool) -> Run<Answer> {
        run.log.splice(..0, self.log);
        run.log.truncate(MAX_LOG_ENTRIES);
        let is_explained = |failure: &Failure| {
            failure.kind == FailureKind::Error || (has_own_loop && failure.kind != FailureKind::Killed)
        };
        run.result = match (self.commit, run.result, refusal) {
            (Some(answer), ..) => Ok(answer),
            (None, Err(failure), Some(refusal)) if is_explained(&failure) => Err(refusal),
            (None, result, _) => result,
        };
        run
    }
}
