//! The scenario package: its format, its split, what `init` and `import` write, and the static checks.
//!
//! Invariant: this crate runs no program and parses none. It reads what users write, and either gives a plan that
//! depends on content alone or says what is wrong, where, and how to put it right.

mod check;
pub mod defaults;
mod format;
mod harbor;
mod import;
mod init;
mod load;
mod split_rule;

pub use check::{CheckKind, CheckReport, check};
pub use format::schema::schema;
pub use harbor::{Exploration, Explorer, import_harbor};
pub use import::{ImportOptions, Imported, Tool, import};
pub use init::{Initialised, Starter, init};
pub use load::models::host as model_host;
pub use load::{Overrides, Package, arm_with_start, leaks_in_plan, load, scenario_file};
pub use rsilab_input::secrets::is_variable;
pub use rsilab_input::{Error, Fault};
