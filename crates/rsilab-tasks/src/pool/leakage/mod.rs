//! How a pool's groups are known again: as copies of each other, in a ledger, and in a starting file.

mod copies;
mod fingerprint;
mod neighbours;
mod order;
mod same_data;
mod sieve;
mod spacing;
mod values;

use rsilab_record::Leak;

pub use self::copies::copies;
pub use self::fingerprint::{fingerprints, samples};
pub use self::same_data::same_data;
use super::Pool;
use crate::leakage::Text;
use crate::leakage::start::{Truth, TruthKind, find_truths};

pub fn in_start(texts: &[Text<'_>], development: &Pool, held_out: &Pool) -> Vec<Leak> {
    find_truths(texts, &truths(development), &truths(held_out), TruthKind::Outcomes)
}

fn truths(pool: &Pool) -> Vec<Truth<'_>> {
    let groups = pool.groups.iter();
    groups
        .map(|group| Truth { case: &group.case.id, question: "", numbers: group.outcomes().collect(), text: None })
        .collect()
}
