//! The paired probe: would the generation's predecessor have done the same in the attempt that just ran?
//!
//! The predecessor gets the same inputs and randomness, and the recorded reply to each request that the attempt made
//! too, in whatever order. So a probe costs no query or token, and it compares what is asked and answered, never costs,
//! logs, labels or comments.

use rsilab_ctx::{Answer, AttemptInput, Run};
use rsilab_record::{
    Body, Code, Cost, Difference, Discarded, Failure, FailureKind, Lines, Probe, ProbeOutcome, RunId, TimeOut,
};

use crate::broker::{Frame, Rerun, Transcript};
use crate::context::LineageContext;
use crate::error::Error;
use crate::install::select;
use crate::journal::Journal;
use crate::normalise::normalised_hash;
use crate::workers::WorkerSet;

/// How often a generation that seems to differ is run against itself.
const SELF_PROBES: u64 = 5;
pub const RUNS_PER_PROBE: u64 = SELF_PROBES + 2;
/// Recording which lines run can slow Python down this much. So it is done in reruns, for which no lineage pays.
const COVERAGE_SLOWDOWN: f64 = 20.0;

/// The attempt that just ran.
pub struct Observed<'a> {
    pub frame: &'a Frame<'a>,
    pub generation: u32,
    /// Where the numbers of its runs start, since an attempt may have two probes.
    pub first_run: u64,
    pub transcript: &'a Transcript,
    pub run: &'a Run<Answer>,
}

pub fn probe(
    observed: &Observed<'_>,
    control: &Code,
    difference: &Difference,
    context: &LineageContext<'_>,
    workers: &mut WorkerSet,
    journal: &mut Journal<'_>,
) -> Result<Probe, Error> {
    let old = observed.rerun(control, 0, !difference.deleted.is_empty(), context, workers, journal)?;
    let mut outcome = observed.compare(&old, difference.discarded, context);
    // In the sandbox, code can read a clock. Then it differs from itself too, and a difference shows nothing.
    let may_vary = context.plan.sandbox.is_some() && limit_failure(observed.run).is_none();
    if may_vary && matches!(outcome, ProbeOutcome::Differs { .. }) {
        outcome = observed.compare_with_itself(context, workers, journal)?.unwrap_or(outcome);
    }
    let mut changed_ran = Lines::new();
    let mut audit_steps = old.run.steps;
    if !difference.changed.is_empty() && !observed.run.result.as_ref().is_err_and(Failure::is_time_out) {
        let again = observed.rerun(observed.frame.acting, SELF_PROBES + 1, true, context, workers, journal)?;
        changed_ran = lines_in_both(&difference.changed, &again.run.ran);
        audit_steps += again.run.steps;
    }
    Ok(Probe {
        attempt: observed.frame.number,
        generation: observed.generation,
        changed_ran,
        deleted_ran: lines_in_both(&difference.deleted, &old.run.ran),
        outcome,
        audit_steps,
    })
}

impl Observed<'_> {
    /// What `code` does in the attempt's place. `number` tells the probe's runs apart.
    fn rerun(
        &self,
        code: &Code,
        number: u64,
        coverage: bool,
        context: &LineageContext<'_>,
        workers: &mut WorkerSet,
        journal: &mut Journal<'_>,
    ) -> Result<Rerun, Error> {
        let number = number + self.first_run;
        let frame = Frame { acting: code, run: RunId::of_probe(self.frame.number, number), ..*self.frame };
        let seconds = context.time_limits.for_improver(frame.run) * if coverage { COVERAGE_SLOWDOWN } else { 1.0 };
        let input = AttemptInput { coverage, ..frame.input(context, Cost::default(), seconds) };
        let rerun = self.transcript.rerun(input, &frame, context, workers)?;
        if rerun.run.result.as_ref().is_err_and(Failure::is_time_out) {
            journal.log(Body::TimedOut(TimeOut { attempt: Some(frame.number), run: frame.run, calls: 0 }))?;
        }
        Ok(rerun)
    }

    fn compare(&self, old: &Rerun, discarded: Discarded, context: &LineageContext<'_>) -> ProbeOutcome {
        let differs = |at: &str, in_prompt| ProbeOutcome::Differs { at: at.to_owned(), in_prompt };
        let confounded =
            || ProbeOutcome::Unfinished(Failure::error("a call whose result is discarded may explain the difference"));
        let discards_calls = discarded != Discarded::default();

        if let Some(failure) = limit_failure(&old.run) {
            return ProbeOutcome::Unfinished(failure);
        }
        // An attempt that was cut short might have made the extra request next, unless the two had parted before.
        let had_parted = old.missing_request && old.extra_request.is_some();
        if let Some(failure) = limit_failure(self.run).filter(|_| !had_parted) {
            return ProbeOutcome::Unfinished(failure);
        }
        match old.extra_request {
            Some(_) if discards_calls => confounded(),
            Some(extra) => differs("a request that only the predecessor makes", extra.is_to_model),
            None if !self.selects_the_same(&old.run, context) => {
                if discarded.draws == 0 {
                    differs("the answer", false)
                } else {
                    confounded()
                }
            }
            None if old.missing_request && !discards_calls => {
                differs("a request that the predecessor does not make", false)
            }
            None => ProbeOutcome::Equal {},
        }
    }

    /// `None` if the generation does the same every time.
    fn compare_with_itself(
        &self,
        context: &LineageContext<'_>,
        workers: &mut WorkerSet,
        journal: &mut Journal<'_>,
    ) -> Result<Option<ProbeOutcome>, Error> {
        for number in 1..=SELF_PROBES {
            let again = self.rerun(self.frame.acting, number, false, context, workers, journal)?;
            if let Some(failure) = limit_failure(&again.run) {
                return Ok(Some(ProbeOutcome::Unfinished(failure)));
            }
            if again.extra_request.is_some() || again.missing_request || !self.selects_the_same(&again.run, context) {
                return Ok(Some(ProbeOutcome::Nondeterministic {}));
            }
        }
        Ok(None)
    }

    fn selects_the_same(&self, other: &Run<Answer>, context: &LineageContext<'_>) -> bool {
        let selection = |run: &Run<Answer>| {
            let system = select(run.result.as_ref().ok()?, self.frame.system, self.frame.rules, context.plan).system;
            Some((normalised_hash(&system.program), normalised_hash(&system.improver), system.history.id()))
        };
        selection(self.run) == selection(other)
    }
}

/// The limit that ended a run. An error of its own is behaviour like any other.
fn limit_failure(run: &Run<Answer>) -> Option<Failure> {
    run.result.as_ref().err().filter(|failure| failure.kind != FailureKind::Error).cloned()
}

fn lines_in_both(wanted: &Lines, ran: &Lines) -> Lines {
    let both = wanted.iter().filter_map(|(path, lines)| Some((path.clone(), lines & ran.get(path)?)));
    both.filter(|(_, lines)| !lines.is_empty()).collect()
}
