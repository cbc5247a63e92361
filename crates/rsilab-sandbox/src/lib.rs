//! Runs untrusted programs and improvers under limits.
//!
//! Invariant: code reaches the world only through the [`Oracle`] or [`Broker`] that it is handed. This crate knows
//! nothing of judges, arms or budgets. Untrusted code can still take its process down, so a [`Language`] is only ever
//! used inside a confined [`Process`].

mod compare;
mod confine;
mod ctx;
mod monitor;
pub mod outside;
mod process;
mod source;
mod starlark;
mod tree;
pub mod workspace;

pub use confine::{CpuLimit, confine, cpu_seconds};
pub use ctx::*;
pub use process::{Channel, Process, Silence};
pub use source::{check_files, identity, is_inside, outside_evolve_blocks};

pub use crate::starlark::Starlark;
