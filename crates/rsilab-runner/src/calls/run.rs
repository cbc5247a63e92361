//! The calls of one run of a program or an improver: their keys, their tokens, and the events that they leave.

use std::collections::{HashMap, HashSet};

use rsilab_ctx::ModelRequest;
use rsilab_model::Prompt;
use rsilab_record::{
    Artifact, CallKey, Called, Callee, ContentId, Failure, FailureKind, Model, Outcome, RunId, Seed, WorkspaceOp,
    canonical_id,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::source::{ModelRecord, ReplySource};
use crate::error::Error;

pub struct RunCalls<'a> {
    source: &'a ReplySource<'a>,
    run: RunId,
    /// `None` within the runner's own scoring.
    attempt: Option<u64>,
    /// Seeds the weighted choice of a model, for a call that names none.
    seed: Seed,
    /// How often each request has been made.
    counts: HashMap<ContentId, u64>,
    answered: HashSet<CallKey>,
    pub tokens: u64,
    /// How many calls the broker has served it.
    pub served: u64,
    /// Those that are not in the journal yet.
    unlogged: Vec<RecordedCall>,
}

pub struct RecordedCall {
    pub event: Called,
    pub record: Artifact,
}

/// Bounds on [`RunCalls::tokens`].
#[derive(Clone, Copy)]
pub struct TokenLimits {
    /// A call is refused once this is reached, and fails if it passes it.
    pub max_total: u64,
    /// For a program. A call is refused once this is reached, but the one that passes it is answered.
    pub per_case: Option<u64>,
}

/// What is stored of a command in a workspace.
#[derive(Serialize, Deserialize)]
struct CommandRecord {
    request: WorkspaceOp,
    reply: Value,
}

impl<'a> RunCalls<'a> {
    pub fn new(source: &'a ReplySource<'a>, run: RunId, attempt: Option<u64>, seed: Seed) -> Self {
        Self {
            source,
            run,
            attempt,
            seed,
            counts: HashMap::new(),
            answered: HashSet::new(),
            tokens: 0,
            served: 0,
            unlogged: Vec::new(),
        }
    }

    /// The key of the next call with this request.
    pub fn next_key(&mut self, request: ContentId) -> CallKey {
        let count = self.counts.entry(request).or_default();
        *count += 1;
        self.run.call(request, *count - 1)
    }

    pub fn take_unlogged(&mut self) -> Vec<RecordedCall> {
        std::mem::take(&mut self.unlogged)
    }

    /// `ctx.model`.
    pub fn model(&mut self, request: ModelRequest, limits: TokenLimits) -> Result<Outcome<Value>, Error> {
        let digest = canonical_id(&("model", &request))?;
        let key = self.next_key(digest);
        if self.limit_failure(limits).is_some() && !self.replay_may_pass_case_limit(key, limits) {
            return self.fail_at_token_limit(limits);
        }
        // Not from the key, which differs from arm to arm.
        let draw = self.seed.named("model").numbered(&digest.hex(), self.counts[&digest]).stream().unit();
        let prompt = match self.prompt(request, draw) {
            Ok(prompt) => prompt,
            Err(message) => return Ok(Err(Failure::error(message))),
        };
        let Some(record) = self.source.stored_or_ask_model(key, prompt)? else {
            return self.fail_at_token_limit(limits);
        };
        let reply = self.add_model_call(key, record)?;
        if self.tokens > limits.max_total { self.fail_at_token_limit(limits) } else { Ok(reply) }
    }

    /// What an operation in a workspace gave, as the record has it. Only a command's result can vary, so only that is kept.
    pub fn workspace(&mut self, operation: WorkspaceOp, result: Value) -> Result<Value, Error> {
        if !matches!(operation, WorkspaceOp::Run { .. }) {
            return Ok(result);
        }
        let key = self.next_key(canonical_id(&("workspace", &operation))?);
        let fresh = CommandRecord { request: operation, reply: result };
        let record = self.source.load_or_store(key, &fresh, "a command")?;
        let CommandRecord { request, reply } = serde_json::from_slice(&record)?;
        if request != fresh.request {
            return Err(Error::NotAsRecorded("the recorded command is not the one that the code runs".to_owned()));
        }
        self.add(key, Callee::Workspace, record, None);
        Ok(reply)
    }

    /// In a replay, adds the recorded calls that the run ended without making. It does nothing in a live study.
    pub fn add_unreached_calls(&mut self) -> Result<(), Error> {
        for call in self.source.recorded_calls(self.run) {
            if self.answered.contains(&call.key) {
                continue;
            }
            match (call.callee, self.source.stored(call.key)?) {
                (Callee::Model, Some(record)) => drop(self.add_model_call(call.key, record)?),
                (callee, Some(record)) => self.add(call.key, callee, record, None),
                (_, None) => {}
            }
        }
        Ok(())
    }

    /// Why the run may make no further call to a model, if it may not.
    fn limit_failure(&self, limits: TokenLimits) -> Option<Failure> {
        let over_budget = Failure::new(FailureKind::OverBudget, "the budget of tokens is spent");
        if self.tokens > limits.max_total {
            return Some(over_budget);
        }
        if let Some(limit) = limits.per_case.filter(|limit| self.tokens >= *limit) {
            return Some(Failure::limit(format!("a program may use {limit} tokens of a language model on a case")));
        }
        // With no model the budget of tokens is 0, and the error should say that there is no model.
        let is_spent = self.tokens == limits.max_total && self.source.plan.models.is_some();
        is_spent.then_some(over_budget)
    }

    /// Starlark has no threads, so its calls always come in the same order.
    fn may_have_threads(&self) -> bool {
        self.source.plan.sandbox.is_some()
    }

    /// Threads can reorder calls in a replay. A recorded call is allowed if the recorded calls stay under the case's
    /// limit in some order, which is that with the largest last.
    fn replay_may_pass_case_limit(&self, key: CallKey, limits: TokenLimits) -> bool {
        let recorded = self.source.recorded_calls(self.run);
        let tokens = || recorded.iter().filter_map(|call| call.usage.as_ref()).map(|usage| usage.cost().tokens);
        let before_largest = tokens().fold(0, u64::saturating_add) - tokens().max().unwrap_or(0);
        self.may_have_threads()
            && recorded.iter().any(|call| call.key == key)
            && self.tokens < limits.max_total
            && limits.per_case.is_some_and(|limit| before_largest < limit)
    }

    /// In a replay, threads may reach the limit by other calls than they did, so all the recorded ones are charged first.
    fn fail_at_token_limit(&mut self, limits: TokenLimits) -> Result<Outcome<Value>, Error> {
        if self.may_have_threads() {
            self.add_unreached_calls()?;
        }
        match self.limit_failure(limits) {
            Some(failure) => Ok(Err(failure)),
            None => Err(Error::NotAsRecorded("a model was asked something that the record has no reply to".to_owned())),
        }
    }

    /// `draw`, from 0 up to 1, picks the model by weight if the call names none.
    fn prompt(&self, request: ModelRequest, draw: f64) -> Result<Prompt, String> {
        let models =
            self.source.plan.models.as_ref().ok_or("this study has no language model: give --model and --model-url")?;
        let model = match &request.model {
            Some(name) => models.choices.iter().find(|model| model.name == *name),
            None => by_weight(&models.choices, draw),
        };
        let model = model.ok_or("there is no such model: see ctx.task[\"models\"]")?;
        Prompt::new(model, request.messages, request.parameters)
    }

    fn add_model_call(&mut self, key: CallKey, record: Vec<u8>) -> Result<Outcome<Value>, Error> {
        let ModelRecord { reply, .. } = serde_json::from_slice(&record)?;
        let usage = reply.as_ref().ok().map(|completion| completion.usage.clone());
        self.tokens = self.tokens.saturating_add(usage.as_ref().map_or(0, |usage| usage.cost().tokens));
        self.add(key, Callee::Model, record, usage);
        Ok(reply.map(|completion| completion.visible()).map_err(Failure::error))
    }

    fn add(&mut self, key: CallKey, callee: Callee, record: Vec<u8>, usage: Option<rsilab_record::Usage>) {
        self.answered.insert(key);
        let record = Artifact::new(record);
        let event = Called { attempt: self.attempt, run: Some(self.run), key, callee, record: record.id, usage };
        self.unlogged.push(RecordedCall { event, record });
    }
}

fn by_weight(models: &[Model], draw: f64) -> Option<&Model> {
    let mut left = draw * models.iter().map(|model| model.weight).sum::<f64>();
    for model in models {
        left -= model.weight;
        if left < 0.0 {
            return Some(model);
        }
    }
    models.last()
}
