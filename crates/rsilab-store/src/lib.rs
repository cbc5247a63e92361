//! Where evidence lives: a study's database, a bundle for strangers, and the exposure ledger.
//!
//! Invariant: an update is stored whole or not at all, and nothing stored is ever changed. This crate checks that bytes
//! match their ids and seals; what the events mean is the audit's business.

mod access;
mod bundle;
mod bundle_writer;
mod database;
mod disk;
mod error;
mod evidence;
mod home;
mod ledger;
mod reader;
mod seal;
mod segment;
mod sharing;

pub use access::{read_access, write_access};
pub use bundle::Bundle;
pub use bundle_writer::BundleWriter;
pub use database::{ChainUpdate, Database};
pub use error::Error;
pub use evidence::{Evidence, StoredEvent, Stream, open_evidence};
pub use home::Home;
pub use ledger::{Ledger, LedgerEntry, LedgerFault, LedgerItem};
pub use seal::{Seal, check_seal, side_log_id};
pub use segment::{SegmentEntry, read_segment, write_segment};
pub use sharing::{is_own, make_shared_folder, user_id};

/// The present moment as the side log and the ledger write it.
pub fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}
