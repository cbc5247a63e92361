//! Where one chain's replies come from: the world, or the record. Runs on several threads may share it.

use std::collections::HashMap;

use rsilab_model::{Completion, Exchange, Fault, Gateway, Prompt};
use rsilab_record::{CallKey, Called, Callee, Chain, ContentId, NoteBody, Plan, RunId};
use rsilab_store::{ChainUpdate, Database, Evidence};
use serde::{Deserialize, Serialize};

use crate::error::Error;

pub struct CallLog<'a> {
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
        model_calls: HashMap<RunId, Vec<Called>>,
    },
    /// For a run outside any study.
    Empty,
}

/// What is stored of a call to a model.
#[derive(Serialize, Deserialize)]
pub struct ModelRecord {
    request: Prompt,
    /// The error is why the server rejected this prompt.
    pub reply: Result<Completion, String>,
}

impl<'a> CallLog<'a> {
    pub fn live(plan: &'a Plan, chain: Chain, database: &'a Database, gateway: Option<&'a Gateway>) -> Self {
        Self { plan, source: Source::Live { chain, database, gateway } }
    }

    pub fn replaying(plan: &'a Plan, evidence: &'a dyn Evidence, calls: Vec<Called>) -> Self {
        let records = calls.iter().map(|call| (call.key, call.record)).collect();
        let mut model_calls: HashMap<RunId, Vec<Called>> = HashMap::new();
        for call in calls.into_iter().filter(|call| call.callee == Callee::Model) {
            if let Some(run) = call.run {
                model_calls.entry(run).or_default().push(call);
            }
        }
        Self { plan, source: Source::Replay { evidence, records, model_calls } }
    }

    /// Any call to it ends in [`Error::NotAsRecorded`].
    pub fn empty(plan: &'a Plan) -> Self {
        Self { plan, source: Source::Empty }
    }

    pub fn is_replay(&self) -> bool {
        matches!(self.source, Source::Replay { .. })
    }

    /// The calls to a model that the record has for a run. Empty unless this is a replay.
    pub fn recorded_model_calls(&self, run: RunId) -> &[Called] {
        match &self.source {
            Source::Replay { model_calls, .. } => model_calls.get(&run).map_or(&[], Vec::as_slice),
            Source::Live { .. } | Source::Empty => &[],
        }
    }

    /// In a live study, what an interrupted step had already received.
    pub fn stored(&self, key: CallKey) -> Result<Option<Vec<u8>>, Error> {
        Ok(match &self.source {
            Source::Live { chain, database, .. } => database.reply(*chain, key.0)?,
            Source::Replay { evidence, records, .. } => {
                records.get(&key).map(|id| evidence.artifact(*id)).transpose()?
            }
            Source::Empty => None,
        })
    }

    /// The bytes of a [`ModelRecord`]. `None` in a replay whose record lacks the call.
    pub fn model_record(&self, key: CallKey, prompt: Prompt) -> Result<Option<Vec<u8>>, Error> {
        match (self.stored(key)?, &self.source) {
            (None, Source::Live { chain, database, gateway: Some(gateway) }) => {
                ask_model(gateway, prompt, database, *chain, key).map(Some)
            }
            (stored, _) => Ok(stored),
        }
    }

    /// For something that has just run again, such as a command: what was stored of it before, or else `fresh`.
    pub fn stored_or(&self, key: CallKey, fresh: &impl Serialize, what: &str) -> Result<Vec<u8>, Error> {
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
fn ask_model(
    gateway: &Gateway,
    request: Prompt,
    database: &Database,
    chain: Chain,
    key: CallKey,
) -> Result<Vec<u8>, Error> {
    let Exchange { outcomes, result } = gateway.complete(&request);
    let model = request.model.clone();
    let notes = vec![NoteBody::Requests { chain, model: model.clone(), outcomes, answered: result.is_ok() }];
    let reply = match result {
        Ok(completion) => Ok(completion),
        Err(Fault::Rejected(cause)) => Err(format!("the model's server rejected the request: {cause}")),
        Err(Fault::Unavailable(cause)) => {
            database.append(chain, &ChainUpdate { notes, ..ChainUpdate::default() })?;
            return Err(Error::Refused(format!(
                "model {model}: {cause}. The study is paused: no attempt was used up, nothing was scored from this, \
                 and the same command goes on from here"
            )));
        }
    };
    let bytes = serde_json::to_vec(&ModelRecord { request, reply })?;
    let replies = vec![(key.0, bytes.clone())];
    database.append(chain, &ChainUpdate { replies, notes, ..ChainUpdate::default() })?;
    Ok(bytes)
}
