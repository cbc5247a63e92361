//! An improver's calls with their replies, and running code against them, which costs no query or token.

use std::collections::{HashMap, VecDeque};
use std::sync::{Mutex, PoisonError};

use rsilab_ctx::{Answer, AttemptInput, Run};
use rsilab_record::{ContentId, Cost, Failure, Outcome, canonical_id};
use rsilab_sandbox::Clock;
use serde_json::Value;

use super::call::{Call, case_info};
use super::frame::Frame;
use super::session::Session;
use crate::context::LineageContext;
use crate::error::Error;
use crate::workers::{Asked, Step, WorkerSet};

#[derive(Default)]
pub struct Transcript(Mutex<Vec<Entry>>);

struct Entry {
    /// Of the request, normalised.
    digest: ContentId,
    reply: Outcome<Value>,
    cost: Cost,
}

pub struct Rerun {
    pub run: Run<Answer>,
    /// It made a request that the transcript lacks, and was stopped there.
    pub extra_request: Option<ExtraRequest>,
    /// The transcript has a request that it did not make.
    pub missing_request: bool,
}

#[derive(Clone, Copy)]
pub struct ExtraRequest {
    pub is_to_model: bool,
}

impl Transcript {
    pub(super) fn add(&self, digest: ContentId, reply: &Outcome<Value>, cost: Cost) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(Entry { digest, reply: reply.clone(), cost });
    }

    /// Runs `input.acting`, and gives each of its requests the transcript's reply, in whatever order they come.
    pub fn rerun(
        &self,
        input: AttemptInput,
        frame: &Frame<'_>,
        context: &LineageContext<'_>,
        workers: &mut WorkerSet,
    ) -> Result<Rerun, Error> {
        let entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut unasked: HashMap<ContentId, VecDeque<&Entry>> = HashMap::new();
        for entry in entries.iter() {
            unasked.entry(entry.digest).or_default().push_back(entry);
        }
        let mut remaining = input.remaining;
        let mut extra_request = None;
        let mut session = Session::default();
        let clock = if frame.runtime.has_own_loop() { Clock::Restarts } else { Clock::GoesOn };
        let worker = workers.take_improver()?;
        let finished = worker.improve(frame.runtime, input, &frame.system.history, &mut |_, call| {
            let (asked, delivery) = Asked::read(call, context.plan);
            let free = |outcome| Ok(Step::Now(delivery.reply(outcome, remaining, Clock::GoesOn)));
            let is_to_model = matches!(asked, Asked::Model(_));
            let digest = match asked {
                Asked::Known(outcome) => return free(outcome),
                Asked::Task => return free(Ok(frame.task(context, &workers.spec.settings, remaining))),
                Asked::Remaining => return free(Ok(remaining.visible())),
                Asked::Log(_) => return free(Ok(Value::Null)),
                Asked::Commit(answer) => {
                    session.commit = Some(answer);
                    return Ok(Step::Pause);
                }
                Asked::Model(call) => Some(call.question.normalised_digest()?),
                Asked::WorkspaceResult(operation, _) => Some(canonical_id(&operation)?),
                Asked::Ctx(request) => match Call::resolve(request, frame, context) {
                    Err(denial) => return free(Err(denial.into_failure())),
                    Ok(Call::CaseInfo(position)) => return free(Ok(case_info(&workers.dataset, position))),
                    Ok(call) => call.normalised_digest()?,
                },
            };
            let Some(entry) = digest.and_then(|digest| unasked.get_mut(&digest)?.pop_front()) else {
                extra_request.get_or_insert(ExtraRequest { is_to_model });
                return Ok(Step::Now(Err(Failure::error("stopped: the original attempt did not make this request"))));
            };
            remaining = remaining.less(entry.cost);
            Ok(Step::Now(delivery.reply(entry.reply.clone(), remaining, clock)))
        })?;
        let missing_request = unasked.values().any(|left| !left.is_empty());
        Ok(Rerun { run: session.complete(workers.put_back(finished)?, None, false), extra_request, missing_request })
    }
}
