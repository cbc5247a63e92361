//! Leaks between development and final families, and fingerprints of data that has been used before.
//!
//! Each task kind says what is the same problem and what gives a truth away. This is what the kinds share.

mod fingerprint;
mod holders;
mod sample;
mod split;
pub(crate) mod start;

pub use self::fingerprint::{
    FINGERPRINT_VERSION, Fingerprint, fingerprints, is_same_data, keys, ledger_fingerprints, same_data,
};
pub(crate) use self::fingerprint::{equal_fingerprints, hash};
pub(crate) use self::holders::sharing;
pub use self::holders::{Holders, Listed, Match};
pub(crate) use self::sample::sample_of;
pub(crate) use self::split::components;
pub use self::split::{Duplicate, duplicate_families, leaks};
pub use self::start::{Text, leaks_in_start};

/// Names this build's search for leaks. A replay holds a record to the search only if the record names the same one.
pub fn leak_check_id() -> rsilab_record::ContentId {
    rsilab_record::ContentId::of(env!("RSILAB_TASKS_SOURCE").as_bytes())
}
