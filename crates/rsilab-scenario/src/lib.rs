//! The scenario package: its format, its data sources, its split and the static checks.
//!
//! Invariant: this crate runs no program and parses none. It reads what users write, and either gives a plan that
//! depends on content alone or says what is wrong, where, and how to put it right.

mod bounds;
mod check;
pub mod defaults;
mod document;
mod error;
mod files;
mod format;
mod harbor;
mod import;
mod init;
mod load;
mod secrets;
mod source;
mod table;
mod wall;
mod words;

pub use check::{CheckKind, CheckReport, check};
pub use error::{Error, Fault};
pub use format::Decimal;
pub use format::schema::schema;
pub use harbor::{Exploration, Explorer, import_harbor};
pub use import::{ImportOptions, Imported, Tool, import};
pub use init::{InitRequest, Initialised, PoolRequest, Starter, init};
pub use load::models::host as model_host;
pub use load::{Overrides, Package, load, scenario_file};
pub use secrets::is_variable;
pub use wall::{FINGERPRINT_VERSION, fingerprints, is_same_data, leaks, leaks_in_start};
