//! An improver's calls with their replies, and running code against them, which costs no query or token.

use std::collections::{HashMap, VecDeque};

use rsilab_ctx::{Answer, AttemptInput, Reply, Run};
use rsilab_record::{ContentId, Cost, Failure, Outcome};
use serde_json::Value;

use super::call::{Call, case_info};
use super::frame::Frame;
use crate::context::LineageContext;
use crate::error::Error;
use crate::workers::WorkerSet;

#[derive(Default)]
pub struct Transcript(pub(super) Vec<TranscriptEntry>);

pub(super) struct TranscriptEntry {
    /// [`Call::normalised_digest`].
    pub digest: ContentId,
    pub reply: Outcome<Value>,
    pub cost: Cost,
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
    /// Runs `input.acting`, and gives each of its requests the transcript's reply, in whatever order they come.
    pub fn rerun(
        &self,
        input: AttemptInput,
        frame: &Frame<'_>,
        context: &LineageContext<'_>,
        workers: &mut WorkerSet,
    ) -> Result<Rerun, Error> {
        let mut unasked: HashMap<ContentId, VecDeque<&TranscriptEntry>> = HashMap::new();
        for entry in &self.0 {
            unasked.entry(entry.digest).or_default().push_back(entry);
        }
        let mut remaining = input.remaining;
        let mut extra_request = None;
        let worker = workers.take_improver()?;
        let finished = worker.improve(frame.runtime, input, &frame.system.history, &mut |_, call| {
            let value = match Call::resolve(call, frame, context) {
                Err(denial) => Err(denial.into_failure()),
                Ok(Call::CaseInfo(position)) => Ok(case_info(&workers.dataset, position)),
                Ok(call) => match call.normalised_digest()?.and_then(|digest| unasked.get_mut(&digest)?.pop_front()) {
                    Some(entry) => {
                        remaining = remaining.less(entry.cost);
                        entry.reply.clone()
                    }
                    None => {
                        extra_request = Some(ExtraRequest { is_to_model: matches!(call, Call::Model(_)) });
                        Err(Failure::error("stopped: the original attempt did not make this request"))
                    }
                },
            };
            Ok(value.map(|value| Reply { value, remaining }))
        })?;
        let missing_request = unasked.values().any(|left| !left.is_empty());
        Ok(Rerun { run: workers.put_back(finished), extra_request, missing_request })
    }
}
