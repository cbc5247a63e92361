//! Calls that cannot be recomputed: a model's reply, a command's output, and what the command judge said.
//!
//! Invariant: a reply is on disk before anyone sees it, so an attempt that runs again after a crash gets the same
//! replies and pays for none twice. Replay never calls a model; it runs the command judge again to check it, and then
//! goes on from what was recorded.

use std::collections::HashMap;

use rsilab_model::{Completion, Exchange, Fault, Gateway, Prompt};
use rsilab_record::{
    Artifact, Body, Called, Callee, Chain, ContentId, Cost, Failure, FailureKind, JudgeKind, NoteBody, Plan, Seed,
    canonical_id,
};
use rsilab_sandbox::workspace::Chore;
use rsilab_sandbox::{ModelRequest, Request};
use rsilab_store::{ChainUpdate, Database};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::crew::{self, Crew};
use crate::journal::Journal;
use crate::worker::protocol::CaseRun;
use crate::{Divergence, Error};

pub enum Tape<'a> {
    /// For a chain that calls nothing.
    Blank,
    Recording {
        database: &'a Database,
        gateway: Option<&'a Gateway>,
    },
    /// Record by key.
    Playing {
        records: HashMap<ContentId, ContentId>,
    },
}

#[derive(Serialize, Deserialize)]
struct ModelRecord {
    request: Prompt,
    reply: Result<Completion, String>,
}

#[derive(Serialize, Deserialize)]
struct CommandRecord {
    request: Chore,
    reply: Value,
}

/// Where a call belongs, and what it may use.
#[derive(Clone, Copy)]
pub struct Occasion<'a> {
    pub plan: &'a Plan,
    pub seed: Seed,
    /// The attempt in progress, or for the runner's own scoring the last one.
    pub attempt: u64,
    pub is_scoring: bool,
}

impl Journal<'_> {
    /// Returns the reply and its tokens. A call is refused once `tokens_left` is 0, and fails if it passes them.
    pub fn call_model(
        &mut self,
        at: Occasion<'_>,
        request: ModelRequest,
        tokens_left: u64,
    ) -> Result<(Result<Value, Failure>, Cost), Error> {
        let over_budget = || Failure::new(FailureKind::OverBudget, "the budget of tokens is spent");
        let key = self.next_key(at, &request)?;
        let prompt = match prompt(at, request, self.calls) {
            Ok(_) if tokens_left == 0 => return Ok((Err(over_budget()), Cost::default())),
            Ok(prompt) => prompt,
            Err(message) => return Ok((Err(Failure::new(FailureKind::Error, message)), Cost::default())),
        };
        let bytes = match (self.stored(key)?, &self.tape) {
            (Some(bytes), _) => bytes,
            (None, Tape::Recording { database, gateway: Some(gateway) }) => {
                ask(gateway, prompt, database, self.chain, key)?
            }
            (None, _) => return Err(self.diverged("a model was asked something that the record has no reply to")),
        };
        let reply = serde_json::from_slice::<ModelRecord>(&bytes)?.reply;
        let usage = reply.as_ref().ok().map(|completion| completion.usage.clone());
        let cost = usage.as_ref().map(|usage| usage.cost()).unwrap_or_default();
        self.log_call(at, (Callee::Model, key), bytes, usage)?;
        let reply =
            reply.map(|completion| completion.visible()).map_err(|words| Failure::new(FailureKind::Error, words));
        Ok((if cost.tokens > tokens_left { Err(over_budget()) } else { reply }, cost))
    }

    /// What a command did, as the record has it, or else as it is told now.
    pub fn observe(&mut self, at: Occasion<'_>, request: Chore, reply: Value) -> Result<Value, Error> {
        if !matches!(request, Chore::Run { .. }) {
            return Ok(reply);
        }
        let key = self.next_key(at, &request)?;
        let bytes = self.stored_or(at, key, &CommandRecord { request, reply }, "a command")?;
        let recorded: CommandRecord = serde_json::from_slice(&bytes)?;
        self.log_call(at, (Callee::Workspace, key), bytes, None).map(|()| recorded.reply)
    }

    fn stored_or(&self, at: Occasion<'_>, key: ContentId, fresh: &impl Serialize, who: &str) -> Result<Vec<u8>, Error> {
        match (self.stored(key)?, &self.tape) {
            (Some(bytes), _) => Ok(bytes),
            (None, Tape::Recording { database, .. }) => {
                let bytes = serde_json::to_vec(fresh)?;
                // A later prompt may quote this, and must be the same prompt if the attempt runs again.
                if at.plan.models.is_some() {
                    database.append(
                        self.chain,
                        &ChainUpdate { replies: vec![(key, bytes.clone())], ..ChainUpdate::default() },
                    )?;
                }
                Ok(bytes)
            }
            (None, _) => Err(self.diverged(&format!("{who} was run that the record has no result for"))),
        }
    }

    /// Runs a batch, serving the program's calls to a model. Returns the runs and those calls' tokens.
    pub fn run_batch(
        &mut self,
        at: Occasion<'_>,
        crew: &mut Crew,
        batch: crew::Batch<'_>,
    ) -> Result<(Vec<CaseRun>, Cost), Error> {
        let mut tokens = Cost::default();
        let fresh = crew.solve(batch, &mut |request| match request {
            Request::Model(request) => {
                let (reply, cost) = self.call_model(at, request, batch.allowance.less(tokens).tokens)?;
                tokens += cost;
                Ok(reply)
            }
            Request::Observed(chore, reply) => self.observe(at, chore, reply).map(Ok),
            _ => Ok(Err(Failure::new(FailureKind::Error, "only an improver can ask the broker"))),
        })?;
        for output in crew.evaluator_output.drain(..).filter(|output| output.crashed) {
            self.keep_evaluator_error(at.attempt, &output);
        }
        if at.plan.task.judge != JudgeKind::Command {
            return Ok((fresh, tokens));
        }
        let cases: Vec<usize> = batch.cases.iter().map(|case| case.0).collect();
        let key = self.next_key(at, &(batch.program.id, batch.history.id(), cases, batch.seed))?;
        let bytes = self.stored_or(at, key, &fresh, "a judge's command")?;
        let recorded: Vec<CaseRun> = serde_json::from_slice(&bytes)?;
        if let Tape::Playing { .. } = self.tape
            && let Some(difference) = disagreement(&recorded, &fresh, at.plan.analysis.replay_tolerance.unwrap_or(0.0))
        {
            let doubt = match at.plan.analysis.replay_tolerance {
                Some(_) => "",
                None => ". With no `replay_tolerance` declared, a judge that varies cannot be told from a forgery",
            };
            return Err(self.diverged(&format!("{difference}{doubt}")));
        }
        // A terminal task's feedback is the program's own account, which the record alone decides.
        let accounts = |runs: &[CaseRun]| runs.iter().map(|run| (run.feedback.clone(), run.tokens)).collect::<Vec<_>>();
        if matches!(self.tape, Tape::Playing { .. })
            && at.plan.practice.is_some()
            && accounts(&recorded) != accounts(&fresh)
        {
            return Err(self.diverged("the program's account of a task is not the recorded one"));
        }
        self.log_call(at, (Callee::Judge, key), bytes, None)?;
        Ok((recorded, tokens))
    }

    fn next_key(&mut self, at: Occasion<'_>, request: &impl Serialize) -> Result<ContentId, Error> {
        self.calls += 1;
        Ok(canonical_id(&(at.attempt, at.is_scoring, self.calls, request))?)
    }

    fn stored(&self, key: ContentId) -> Result<Option<Vec<u8>>, Error> {
        Ok(match &self.tape {
            Tape::Blank => None,
            Tape::Recording { database, .. } => database.reply(self.chain, key)?,
            Tape::Playing { records, .. } => {
                records.get(&key).map(|record| self.evidence.artifact(*record)).transpose()?
            }
        })
    }

    fn log_call(
        &mut self,
        at: Occasion<'_>,
        (callee, key): (Callee, ContentId),
        bytes: Vec<u8>,
        usage: Option<rsilab_record::Usage>,
    ) -> Result<(), Error> {
        let record = self.keep(Artifact::new(bytes));
        self.log(Body::Called(Called { attempt: (!at.is_scoring).then_some(at.attempt), key, callee, record, usage }))
            .map(drop)
    }

    fn diverged(&self, difference: &str) -> Error {
        Error::Diverged(Box::new(Divergence {
            chain: self.chain,
            seq: self.length(),
            event: None,
            difference: difference.to_owned(),
        }))
    }
}

fn prompt(at: Occasion<'_>, request: ModelRequest, call: u64) -> Result<Prompt, String> {
    let models =
        &at.plan.models.as_ref().ok_or("this study has no language model: give --model and --model-url")?.choices;
    let mut draw = at.seed.numbered("attempt", at.attempt).numbered("model", call).stream().unit()
        * models.iter().map(|model| model.weight).sum::<f64>();
    let model = models.iter().find(|model| {
        draw -= model.weight;
        request.model.as_ref().map_or(draw < 0.0, |name| *name == model.name)
    });
    let model = model
        .or(models.last().filter(|_| request.model.is_none()))
        .ok_or("there is no such model: see ctx.task[\"models\"]")?;
    Prompt::new(model, request.messages, request.parameters)
}

/// Only a rejection of this very prompt is the caller's failure. Anything else pauses the study.
fn ask(
    gateway: &Gateway,
    request: Prompt,
    database: &Database,
    chain: Chain,
    key: ContentId,
) -> Result<Vec<u8>, Error> {
    let Exchange { outcomes, result } = gateway.complete(&request);
    let model = request.model.clone();
    let notes = vec![NoteBody::Requests { chain, model: model.clone(), outcomes, answered: result.is_ok() }];
    let reply = match result {
        Ok(completion) => Ok(completion),
        Err(Fault::Rejected(words)) => Err(format!("the model's server rejected the request: {words}")),
        Err(Fault::Unavailable(words)) => {
            database.append(chain, &ChainUpdate { notes, ..ChainUpdate::default() })?;
            return Err(Error::Refused(format!(
                "model {model}: {words}. The study is paused: no attempt was used up, nothing was scored from this, \
                 and the same command goes on from here"
            )));
        }
    };
    let bytes = serde_json::to_vec(&ModelRecord { request, reply })?;
    database.append(chain, &ChainUpdate { replies: vec![(key, bytes.clone())], notes, ..ChainUpdate::default() })?;
    Ok(bytes)
}

fn disagreement(recorded: &[CaseRun], fresh: &[CaseRun], tolerance: f64) -> Option<String> {
    let words = |run: &CaseRun| {
        run.outcome.as_ref().map_or_else(|failure| format!("a failure ({})", failure.message), f64::to_string)
    };
    let agree = |(a, b): &(&CaseRun, &CaseRun)| match (&a.outcome, &b.outcome) {
        (Ok(ours), Ok(theirs)) => (ours - theirs).abs() <= tolerance && (tolerance > 0.0 || a.queries == b.queries),
        (ours, theirs) => ours.is_err() && theirs.is_err(),
    };
    let first = recorded.iter().zip(fresh).find(|pair| !agree(pair));
    first.map(|(a, b)| format!("the command judge is recorded as giving {}, and now gives {}", words(a), words(b)))
}
