//! What a replay found.

use serde::{Deserialize, Serialize};

use crate::error::Divergence;
use crate::replay_check::DifferingTexts;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Replay {
    pub chains: usize,
    /// Replies of models, which were read back and cannot be checked.
    pub replies_read_back: u64,
    pub differing_texts: DifferingTexts,
    /// Set if another version's search for leaks made the record, and this one's finds something else.
    pub other_leaks: Option<String>,
    /// How this machine's Python differs from the one that was locked.
    pub environment: Option<String>,
    /// The earliest in the bundle's order.
    pub divergence: Option<Divergence>,
}

impl Replay {
    /// For two sets of chains together.
    pub(crate) fn and(self, other: Self, plan: &rsilab_record::Plan) -> Self {
        let divergences = self.divergence.into_iter().chain(other.divergence);
        Self {
            chains: self.chains + other.chains,
            replies_read_back: self.replies_read_back + other.replies_read_back,
            differing_texts: self.differing_texts.and(other.differing_texts),
            other_leaks: self.other_leaks.or(other.other_leaks),
            environment: self.environment.or(other.environment),
            divergence: divergences.min_by_key(|found| plan.chain_order(found.chain)),
        }
    }
}
