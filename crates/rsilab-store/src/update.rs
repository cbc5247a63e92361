//! The unit of writing.

use std::collections::BTreeMap;

use rsilab_record::{Artifact, ContentId, NoteBody};

use crate::StoredEvent;

/// What one transaction adds to one chain, such as an attempt with all that it named.
#[derive(Default)]
pub struct ChainUpdate {
    /// Each with its position in the chain.
    pub events: Vec<(u64, StoredEvent)>,
    pub artifacts: BTreeMap<ContentId, Artifact>,
    pub notes: Vec<NoteBody>,
    /// Replies that were paid for, kept by key until the chain's next events are stored. They are no evidence yet.
    pub replies: Vec<(ContentId, Vec<u8>)>,
    /// What evaluators said when they crashed. It may give answers away, so it is for the user and is no evidence.
    pub evaluator_errors: Vec<String>,
}
