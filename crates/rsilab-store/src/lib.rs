//! Where evidence lives: a study's database, a bundle for strangers, and the exposure ledger.
//!
//! Invariant: an update is stored whole or not at all, and nothing stored is ever changed. This crate checks that bytes
//! match their ids and seals; what the events mean is the audit's business.

mod access;
mod bundle;
mod compression;
mod database;
mod delta;
mod disk;
mod error;
mod evidence;
mod home;
mod ledger;
mod migration;
mod seal;
mod segment;
mod segment_entry;
mod sharing;
#[cfg(test)]
mod tests;
mod unpack;
mod update;

use std::path::Path;

pub use access::{read_access, write_access};
pub use bundle::{Amendment, Bundle, BundleWriter};
pub use database::Database;
pub use delta::PackedArtifact;
pub use error::Error;
pub use evidence::{Evidence, Layout, StoredEvent, Stream};
pub use home::Home;
pub use ledger::{Fingerprints, Ledger, LedgerEntry, LedgerFault, LedgerItem};
pub use seal::{Seal, check_seal, side_log_id};
pub use segment::{read_segment, write_segment};
pub use segment_entry::SegmentEntry;
pub use sharing::{is_own, make_shared_folder, user_id};
pub use update::ChainUpdate;

/// Opens a study or a bundle to read, in any format that was ever released.
pub fn open_evidence(path: &Path) -> Result<Box<dyn Evidence>, Error> {
    if path.join(Database::FILE).is_file() { database::open_evidence(path) } else { Ok(Box::new(Bundle::open(path)?)) }
}

/// The present moment as the side log and the ledger write it.
pub fn now() -> String {
    humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string()
}

/// From the operating system, so that nobody can choose or foresee it.
pub fn random_number() -> Result<u64, Error> {
    getrandom::u64().map_err(|cause| Error::NoRandomness(cause.to_string()))
}
