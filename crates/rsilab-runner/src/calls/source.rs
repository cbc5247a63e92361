//! Supplies one chain's replies: from the model's server in a live study, and from stored events in a replay. Runs on
//! several threads may share it.

use std::collections::HashMap;

use rsilab_model::{Completion, Exchange, Fault, Gateway, Prompt};
use rsilab_record::{CallKey, Called, Chain, ContentId, NoteBody, Plan, RunId, canonical_id};
use rsilab_store::{ChainUpdate, Database, Evidence};
use serde::{Deserialize, Serialize};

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
    request: Prompt,
    /// The error is why the server rejected this prompt.
    pub reply: Result<Completion, String>,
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

    /// The bytes of a [`ModelRecord`]. `None` in a replay whose record lacks the call.
    pub fn stored_or_ask_model(&self, key: CallKey, prompt: Prompt) -> Result<Option<Vec<u8>>, Error> {
        match (self.stored(key)?, &self.source) {
            (None, Source::Live { chain, database, gateway: Some(gateway) }) => {
                ask_model(gateway, prompt, database, *chain, key).map(Some)
            }
            (Some(bytes), Source::Replay { .. }) => {
                let ModelRecord { request, .. } = serde_json::from_slice(&bytes)?;
                if canonical_id(&request)? != canonical_id(&prompt)? {
                    return Err(Error::NotAsRecorded(
                        "the recorded prompt is not the one that the code sends".to_owned(),
                    ));
                }
                Ok(Some(bytes))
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
