//! When to ask Slurm about a phase's jobs, when to submit again, and when to give up.

use std::time::{Duration, Instant};

use super::call::{MAX_TRIES, SlurmFailure, pause_after};
use super::slurm::is_queue_full;
use crate::error::Error;
use crate::progress::Progress;

const MAX_IDLE_ROUNDS: u32 = 3;
/// Results arrive through the folder. The queue only shows that jobs have gone without them, and everybody shares it.
const SHORTEST_POLL: Duration = Duration::from_secs(5);
const LONGEST_POLL: Duration = Duration::from_secs(60);
/// A busy controller may still take an array after `sbatch` has given up on it.
const LATE_ARRIVAL: Duration = Duration::from_secs(20);

pub struct Rounds {
    last_submission: Option<Instant>,
    next_poll: Instant,
    /// Arrays since the last finished attempt.
    idle_rounds: u32,
    /// Submissions in a row that the cluster is not known to have taken.
    failures: u32,
}

impl Rounds {
    pub fn new() -> Self {
        Self { last_submission: None, next_poll: Instant::now(), idle_rounds: 0, failures: 0 }
    }

    pub fn has_submitted(&self) -> bool {
        self.last_submission.is_some()
    }

    pub fn is_poll_due(&self) -> bool {
        Instant::now() >= self.next_poll
    }

    pub fn is_stalled(&self) -> bool {
        self.idle_rounds >= MAX_IDLE_ROUNDS
    }

    /// The longer the jobs have been out, the less often they are asked about.
    pub fn polled(&mut self, waited: Duration) {
        let waited = self.last_submission.map_or(waited, |submitted| submitted.elapsed());
        self.next_poll = Instant::now() + (waited / 4).clamp(SHORTEST_POLL, LONGEST_POLL);
    }

    pub fn saw_progress(&mut self) {
        self.idle_rounds = 0;
        self.failures = 0;
    }

    /// Fails if the outcome is not worth waiting out.
    pub fn submitted(&mut self, outcome: Result<(), SlurmFailure>, progress: &dyn Progress) -> Result<(), Error> {
        self.failures = if outcome.is_ok() { 0 } else { self.failures + 1 };
        let may_wait = self.failures < MAX_TRIES;
        let pause = match outcome {
            Ok(()) => {
                self.idle_rounds += 1;
                SHORTEST_POLL
            }
            Err(SlurmFailure::NoAnswer(cause)) if may_wait => {
                progress.warn(&format!("{cause}. The jobs are sent again only if they do not appear."));
                pause_after(self.failures).max(LATE_ARRIVAL)
            }
            Err(SlurmFailure::Refused(cause)) if may_wait && is_queue_full(&cause) => {
                progress.warn(&format!("{cause}. Waiting for room in the queue."));
                pause_after(self.failures).max(SHORTEST_POLL)
            }
            Err(failure) => return Err(explained(failure)),
        };
        self.last_submission = Some(Instant::now());
        self.next_poll = Instant::now() + pause;
        Ok(())
    }
}

fn explained(failure: SlurmFailure) -> Error {
    let hint = match &failure {
        SlurmFailure::NoAnswer(_) => "Check that the cluster is up",
        SlurmFailure::Refused(cause) if is_queue_full(cause) => "Wait for your other jobs, or choose another --qos",
        _ => "Check --partition, --account, --qos, --time and --mem",
    };
    failure.with_hint(hint)
}
