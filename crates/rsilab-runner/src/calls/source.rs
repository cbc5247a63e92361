//! Supplies one chain's replies: from the model's server in a live study, and from stored events in a replay. Runs on
//! several threads may share it.

use std::collections::HashMap;

use rsilab_model::{Completion, Exchange, Fault, Gateway, Prompt};
use rsilab_record::{CallKey, Called, Chain, ContentId, Cost, Failure, NoteBody, Outcome, Plan, RunId, canonical_id};
use rsilab_store::{ChainUpdate, Database, Evidence};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::Error;

pub struct ReplySource<'a> {
    pub plan: &'a Plan,
    source: Source<'a>,
}

enum Source<'a> {
    Live {
        chain: Chain,
        database: &'a Database,
        gateway: Option<&'a Gateway>,
    },
    Replay {
        evidence: &'a dyn Evidence,
        records: HashMap<CallKey, ContentId>,
        by_run: HashMap<RunId, Vec<Called>>,
    },
    /// For a run outside any study.
    Empty,
}

/// What is stored of a call to a model.
#[derive(Serialize, Deserialize)]
pub struct ModelRecord {
    pub request: Prompt,
    /// The error is why this request was rejected.
    pub reply: Result<Completion, String>,
}

impl ModelRecord {
    pub fn visible(&self) -> Outcome<Value> {
        self.reply.as_ref().map(Completion::visible).map_err(Failure::error)
    }
}

impl<'a> ReplySource<'a> {
    pub fn live(plan: &'a Plan, chain: Chain, database: &'a Database, gateway: Option<&'a Gateway>) -> Self {
        Self { plan, source: Source::Live { chain, database, gateway } }
    }

    pub fn replaying(plan: &'a Plan, evidence: &'a dyn Evidence, calls: Vec<Called>) -> Self {
        let records = calls.iter().map(|call| (call.key, call.record)).collect();
        let mut by_run: HashMap<RunId, Vec<Called>> = HashMap::new();
        for call in calls {
            if let Some(run) = call.run {
                by_run.entry(run).or_default().push(call);
            }
        }
        Self { plan, source: Source::Replay { evidence, records, by_run } }
    }

    /// Any call to it ends in [`Error::NotAsRecorded`].
    pub fn empty(plan: &'a Plan) -> Self {
        Self { plan, source: Source::Empty }
    }

    pub fn is_replay(&self) -> bool {
        matches!(self.source, Source::Replay { .. })
    }

    /// The calls that the record has for a run. Empty unless this is a replay.
    pub fn recorded_calls(&self, run: RunId) -> &[Called] {
        match &self.source {
            Source::Replay { by_run, .. } => by_run.get(&run).map_or(&[], Vec::as_slice),
            Source::Live { .. } | Source::Empty => &[],
        }
    }

    /// The stored reply for this key: from an interrupted attempt or, in a replay, from the evidence.
    pub fn stored(&self, key: CallKey) -> Result<Option<Vec<u8>>, Error> {
        Ok(match &self.source {
            Source::Live { chain, database, .. } => database.reply(*chain, key.0)?,
            Source::Replay { evidence, records, .. } => {
                records.get(&key).map(|id| evidence.artifact(*id)).transpose()?
            }
            Source::Empty => None,
        })
    }

    fn gateway(&self) -> Option<&'a Gateway> {
        if let Source::Live { gateway, .. } = self.source { gateway } else { None }
    }

    /// What a call sets aside while it is in flight.
    pub fn reservation(&self, prompt: &Prompt) -> Cost {
        self.gateway().map(|gateway| self.plan.cost_of(&gateway.reservation(prompt))).unwrap_or_default()
    }

    pub fn note_refusal(&self, cause: &str) {
        self.gateway().inspect(|gateway| gateway.note_refusal(cause));
    }

    /// `None` in a replay whose record lacks the call. `overlaps` says that its run has another in flight.
    pub fn stored_or_ask_model(
        &self,
        key: CallKey,
        prompt: &Prompt,
        overlaps: bool,
    ) -> Result<Option<ModelRecord>, Error> {
        let stored = self.stored(key)?.map(|bytes| serde_json::from_slice::<ModelRecord>(&bytes)).transpose()?;
        match (stored, &self.source) {
            (None, Source::Live { chain, database, gateway: Some(gateway) }) => {
                let Exchange { outcomes, result } = gateway.complete(prompt);
                let completion = result.as_ref().ok();
                let note = NoteBody::Requests {
                    chain: *chain,
                    model: prompt.model.clone(),
                    outcomes,
                    answered: completion.is_some(),
                    money: completion.and_then(|completion| self.plan.money(&completion.usage)).unwrap_or_default(),
                    may_not_repeat: overlaps || completion.is_some_and(|it| *it != it.without_reasoning()),
                };
                let record = record_of(prompt, key, result);
                let replies = record.iter().map(|record| Ok((key.0, serde_json::to_vec(record)?)));
                let replies = replies.collect::<Result<_, Error>>()?;
                database.append(*chain, &ChainUpdate { replies, notes: vec![note], ..ChainUpdate::default() })?;
                record.map(Some)
            }
            (Some(record), Source::Replay { .. })
                if canonical_id(&record.request)? != canonical_id(&prompt.without_reasoning())? =>
            {
                Err(Error::NotAsRecorded("the recorded prompt is not the one that the code sends".to_owned()))
            }
            (stored, _) => Ok(stored),
        }
    }

    /// For something that has just run again, such as a command: what was stored of it before, or else `fresh`.
    pub fn load_or_store(&self, key: CallKey, fresh: &impl Serialize, what: &str) -> Result<Vec<u8>, Error> {
        match (self.stored(key)?, &self.source) {
            (Some(bytes), _) => Ok(bytes),
            (None, Source::Live { chain, database, .. }) => {
                let bytes = serde_json::to_vec(fresh)?;
                // A later prompt may quote this, and must be the same prompt if the attempt runs again.
                if self.plan.models.is_some() {
                    let replies = vec![(key.0, bytes.clone())];
                    database.append(*chain, &ChainUpdate { replies, ..ChainUpdate::default() })?;
                }
                Ok(bytes)
            }
            (None, _) => Err(Error::NotAsRecorded(format!("{what} was run that the record has no result for"))),
        }
    }
}

/// Only a rejection of this very prompt is the caller's failure. Anything else pauses the study.
fn record_of(prompt: &Prompt, key: CallKey, result: Result<Completion, Fault>) -> Result<ModelRecord, Error> {
    let reply = match result {
        Ok(mut completion) => {
            completion.rename(key.0);
            Ok(completion)
        }
        Err(Fault::Rejected(cause)) => Err(format!("the model's server rejected the request: {cause}")),
        Err(Fault::Unavailable(cause)) => {
            return Err(Error::Refused(format!(
                "model {}: {cause}. The study is paused: no attempt was used up, nothing was scored from this, and the \
                 same command goes on from here",
                prompt.model
            )));
        }
    };
    Ok(ModelRecord { request: prompt.without_reasoning(), reply })
}
