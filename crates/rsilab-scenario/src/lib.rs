//! The scenario package: its format, its data sources, its split and the static checks.
//!
//! Invariant: this crate runs no program and parses none. It reads what users write, and either gives a plan that
//! depends on content alone or says what is wrong, where, and how to put it right.

mod check;
pub mod defaults;
mod format;
mod harbor;
mod import;
mod init;
mod leakage;
mod load;
mod source;

pub use check::{CheckKind, CheckReport, check};
pub use format::schema::schema;
pub use harbor::{Exploration, Explorer, import_harbor};
pub use import::{ImportOptions, Imported, Tool, import};
pub use init::{InitRequest, Initialised, PoolRequest, Starter, init};
pub use leakage::{FINGERPRINT_VERSION, fingerprints, is_same_data, leaks, leaks_in_start};
pub use load::models::host as model_host;
pub use load::{Overrides, Package, arm_with_start, leaks_in_plan, load, scenario_file};
pub use rsilab_input::secrets::is_variable;
pub use rsilab_input::table::Decimal;
pub use rsilab_input::{Error, Fault};
use rsilab_input::{bounds, document, files, secrets};
pub use rsilab_tasks::leak_check_id;
