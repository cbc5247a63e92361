//! The paired probe: would the generation's predecessor have done the same in the attempt that just ran?
//!
//! The predecessor gets the same inputs and randomness, and the recorded reply to each request that the attempt made
//! too, in whatever order. So a probe costs no query or token, and it compares what is asked and answered, never costs,
//! logs, labels or comments.

use std::collections::{HashMap, VecDeque};

use rsilab_ctx::{Answer, Reply, Run};
use rsilab_record::{Code, ContentId, Cost, Difference, Discarded, Failure, FailureKind, Lines, Probe, ProbeOutcome};

use crate::broker::{Call, Exchange, Frame, Transcript, case_info};
use crate::clock::Timed;
use crate::context::LineageContext;
use crate::error::Error;
use crate::install::select;
use crate::normalise::normalised_hash;
use crate::workers::WorkerPool;

/// How often a generation that seems to differ is run against itself.
const SELF_PROBES: usize = 5;

/// The attempt that just ran.
pub struct Observed<'a> {
    pub frame: &'a Frame<'a>,
    pub generation: u32,
    pub transcript: Transcript,
    pub run: &'a Run<Answer>,
}

/// What some code does in the observed attempt's place.
struct Rerun {
    run: Run<Answer>,
    /// It made a request that the attempt did not, and was stopped there.
    extra_request: Option<ExtraRequest>,
    /// The attempt made a request that it did not.
    missing_request: bool,
}

#[derive(Clone, Copy)]
struct ExtraRequest {
    is_to_model: bool,
}

pub fn probe(
    observed: &Observed<'_>,
    control: &Code,
    difference: &Difference,
    context: &LineageContext<'_>,
    workers: &mut WorkerPool,
) -> Result<Probe, Error> {
    let old = observed.rerun(control, context, workers)?;
    let mut outcome = observed.compare(&old, difference.discarded, context);
    // In the sandbox, code can read a clock. Then it differs from itself too, and a difference shows nothing.
    let may_vary = context.plan.sandbox.is_some() && cut_short(observed.run).is_none();
    if may_vary && matches!(outcome, ProbeOutcome::Differs { .. }) {
        outcome = observed.compare_with_itself(context, workers)?.unwrap_or(outcome);
    }
    Ok(Probe {
        attempt: observed.frame.number,
        generation: observed.generation,
        changed_ran: lines_in_both(&difference.changed, &observed.run.ran),
        deleted_ran: lines_in_both(&difference.deleted, &old.run.ran),
        outcome,
        audit_steps: old.run.steps,
    })
}

impl Observed<'_> {
    fn rerun(&self, code: &Code, context: &LineageContext<'_>, workers: &mut WorkerPool) -> Result<Rerun, Error> {
        let frame = self.frame;
        let seconds = context.clock.for_improver(|| Timed::Probe { attempt: frame.number });
        let input = Frame { acting: code, ..*frame }.input(context, Cost::default(), seconds, true);
        let mut unasked: HashMap<ContentId, VecDeque<&Exchange>> = HashMap::new();
        for exchange in &self.transcript {
            unasked.entry(exchange.digest).or_default().push_back(exchange);
        }
        let mut remaining = input.remaining;
        let mut extra_request = None;
        let worker = workers.take_improver()?;
        let finished = worker.improve(frame.runtime, input, &frame.system.history, &mut |_, call| {
            let value = match Call::resolve(call, frame, context) {
                Err(denial) => Err(denial.into_failure()),
                Ok(Call::CaseInfo(position)) => Ok(case_info(&workers.dataset, position)),
                Ok(call) => match call.normalised_digest()?.and_then(|digest| unasked.get_mut(&digest)?.pop_front()) {
                    Some(exchange) => {
                        remaining = remaining.less(exchange.cost);
                        exchange.reply.clone()
                    }
                    None => {
                        extra_request = Some(ExtraRequest { is_to_model: matches!(call, Call::Model(_)) });
                        Err(Failure::error("the probe has its answer"))
                    }
                },
            };
            Ok(value.map(|value| Reply { value, remaining }))
        })?;
        let missing_request = unasked.values().any(|left| !left.is_empty());
        Ok(Rerun { run: workers.put_back(finished), extra_request, missing_request })
    }

    fn compare(&self, old: &Rerun, discarded: Discarded, context: &LineageContext<'_>) -> ProbeOutcome {
        let differs = |at: &str, in_prompt| ProbeOutcome::Differs { at: at.to_owned(), in_prompt };
        let confounded =
            || ProbeOutcome::Unfinished(Failure::error("a call whose result is discarded may explain the difference"));
        let discards_calls = discarded != Discarded::default();

        if let Some(failure) = cut_short(&old.run) {
            return ProbeOutcome::Unfinished(failure);
        }
        // An attempt that was cut short might have made the extra request next, unless the two had parted before.
        let had_parted = old.missing_request && old.extra_request.is_some();
        if let Some(failure) = cut_short(self.run).filter(|_| !had_parted) {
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
        workers: &mut WorkerPool,
    ) -> Result<Option<ProbeOutcome>, Error> {
        for _ in 0..SELF_PROBES {
            let again = self.rerun(self.frame.acting, context, workers)?;
            if let Some(failure) = cut_short(&again.run) {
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
fn cut_short(run: &Run<Answer>) -> Option<Failure> {
    run.result.as_ref().err().filter(|failure| failure.kind != FailureKind::Error).cloned()
}

fn lines_in_both(wanted: &Lines, ran: &Lines) -> Lines {
    let both = wanted.iter().filter_map(|(path, lines)| Some((path.clone(), lines & ran.get(path)?)));
    both.filter(|(_, lines)| !lines.is_empty()).collect()
}
