//! The kinds of task, one folder each: how its data is read and stored, what counts as a leak, how a case is judged,
//! and the field's reference method.
//!
//! Invariant: [`KINDS`] is the only place that lists them. All else reaches a kind through [`TaskKind`].

pub mod answers;
mod builtin;
pub mod command;
mod dataset;
mod defaults;
pub mod init;
pub mod job_shop;
mod judge;
mod kind;
pub mod labs;
pub mod leakage;
mod meter;
pub mod pool;
mod registry;
mod simulated_user;
mod source;

pub use crate::builtin::{BuiltinRuntime, ReferenceMethod};
pub use crate::dataset::Dataset;
pub use crate::defaults::Defaults;
pub use crate::judge::{CaseJob, EvaluatorOutput, Judge, no_workspace};
pub use crate::kind::{Setup, TaskKind};
pub use crate::registry::Kind;
pub use crate::source::{Declaration, Source};

/// In the order in which the scenario's format lists them.
pub static KINDS: &[Kind] = &[
    Kind::of::<pool::Pool>(),
    Kind::of::<labs::Labs>(),
    Kind::of::<job_shop::JobShop>(),
    Kind::of::<answers::Answers>(),
    Kind::of::<command::Commands>(),
];
