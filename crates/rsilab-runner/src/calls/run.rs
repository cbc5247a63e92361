//! The calls of one run of a program or an improver: their keys, their tokens, and the events that they leave.

use std::collections::{HashMap, HashSet};

use rsilab_ctx::ModelRequest;
use rsilab_model::Prompt;
use rsilab_record::{
    Artifact, CallKey, Called, Callee, ContentId, Failure, FailureKind, Outcome, RunId, Seed, WorkspaceOp, canonical_id,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::log::{CallLog, ModelRecord};
use crate::error::Error;

pub struct RunCalls<'a> {
    log: &'a CallLog<'a>,
    run: RunId,
    /// `None` within the runner's own scoring.
    attempt: Option<u64>,
    /// With a call's key, it draws the model.
    seed: Seed,
    /// How often each request has been made.
    counts: HashMap<ContentId, u64>,
    answered: HashSet<CallKey>,
    pub tokens: u64,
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
    pub budget: u64,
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
    pub fn new(log: &'a CallLog<'a>, run: RunId, attempt: Option<u64>, seed: Seed) -> Self {
        Self {
            log,
            run,
            attempt,
            seed,
            counts: HashMap::new(),
            answered: HashSet::new(),
            tokens: 0,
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
        let key = self.next_key(canonical_id(&("model", &request))?);
        if self.refusal(limits).is_some() && !self.was_answered_within(key, limits) {
            return self.cut_short(limits);
        }
        let prompt = match self.prompt(request, key) {
            Ok(prompt) => prompt,
            Err(message) => return Ok(Err(Failure::error(message))),
        };
        let Some(record) = self.log.model_record(key, prompt)? else {
            return self.cut_short(limits);
        };
        let reply = self.add_model_call(key, record)?;
        if self.tokens > limits.budget { self.cut_short(limits) } else { Ok(reply) }
    }

    /// What an operation in a workspace gave, as the record has it. Only a command's result can vary, so only that is kept.
    pub fn workspace(&mut self, operation: WorkspaceOp, result: Value) -> Result<Value, Error> {
        if !matches!(operation, WorkspaceOp::Run { .. }) {
            return Ok(result);
        }
        let key = self.next_key(canonical_id(&("workspace", &operation))?);
        let record = self.log.stored_or(key, &CommandRecord { request: operation, reply: result }, "a command")?;
        let CommandRecord { reply, .. } = serde_json::from_slice(&record)?;
        self.add(key, Callee::Workspace, record, None);
        Ok(reply)
    }

    fn refusal(&self, limits: TokenLimits) -> Option<Failure> {
        let over_budget = Failure::new(FailureKind::OverBudget, "the budget of tokens is spent");
        match limits.per_case {
            _ if self.tokens > limits.budget => Some(over_budget),
            Some(limit) if self.tokens >= limit => {
                Some(Failure::limit(format!("a program may use {limit} tokens of a language model on a case")))
            }
            // Without a model there is no budget of tokens, and the caller should hear of the model.
            _ if self.tokens == limits.budget && self.log.plan.models.is_some() => Some(over_budget),
            _ => None,
        }
    }

    /// In a replay, threads may reach a case's limit sooner than they did. A recorded call still gets its reply if the
    /// run's recorded calls are within the limit in some order.
    fn was_answered_within(&self, key: CallKey, limits: TokenLimits) -> bool {
        let recorded = self.log.recorded_model_calls(self.run);
        let tokens = || recorded.iter().filter_map(|call| call.usage.as_ref()).map(|usage| usage.cost().tokens);
        let before_largest = tokens().fold(0, u64::saturating_add) - tokens().max().unwrap_or(0);
        let is_recorded = recorded.iter().any(|call| call.key == key);
        is_recorded && self.tokens < limits.budget && limits.per_case.is_some_and(|limit| before_largest < limit)
    }

    /// Ends the run at a limit on tokens. In a replay, threads may get there by other calls than they did, so the run is
    /// first charged the recorded calls that it has not made yet.
    fn cut_short(&mut self, limits: TokenLimits) -> Result<Outcome<Value>, Error> {
        for call in self.log.recorded_model_calls(self.run) {
            if !self.answered.contains(&call.key)
                && let Some(record) = self.log.stored(call.key)?
            {
                let _unseen_reply = self.add_model_call(call.key, record)?;
            }
        }
        let missing = || Error::NotAsRecorded("a model was asked something that the record has no reply to".to_owned());
        self.refusal(limits).map(Err).ok_or_else(missing)
    }

    /// A call that names no model draws one by weight.
    fn prompt(&self, request: ModelRequest, key: CallKey) -> Result<Prompt, String> {
        let models =
            self.log.plan.models.as_ref().ok_or("this study has no language model: give --model and --model-url")?;
        let model = match &request.model {
            Some(name) => models.choices.iter().find(|model| model.name == *name),
            None => {
                let total: f64 = models.choices.iter().map(|model| model.weight).sum();
                let mut draw = total * self.seed.named("model").named(&key.0.hex()).stream().unit();
                let drawn = models.choices.iter().find(|model| {
                    draw -= model.weight;
                    draw < 0.0
                });
                drawn.or(models.choices.last())
            }
        };
        let model = model.ok_or("there is no such model: see ctx.task[\"models\"]")?;
        Prompt::new(model, request.messages, request.parameters)
    }

    fn add_model_call(&mut self, key: CallKey, record: Vec<u8>) -> Result<Outcome<Value>, Error> {
        let ModelRecord { reply, .. } = serde_json::from_slice(&record)?;
        let usage = reply.as_ref().ok().map(|completion| completion.usage.clone());
        self.tokens = self.tokens.saturating_add(usage.as_ref().map_or(0, |usage| usage.cost().tokens));
        self.answered.insert(key);
        self.add(key, Callee::Model, record, usage);
        Ok(reply.map(|completion| completion.visible()).map_err(Failure::error))
    }

    fn add(&mut self, key: CallKey, callee: Callee, record: Vec<u8>, usage: Option<rsilab_record::Usage>) {
        let record = Artifact::new(record);
        let event = Called { attempt: self.attempt, run: Some(self.run), key, callee, record: record.id, usage };
        self.unlogged.push(RecordedCall { event, record });
    }
}
