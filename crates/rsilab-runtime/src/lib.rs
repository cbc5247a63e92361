//! The languages that programs and improvers are written in, and the comparison of two improvers.
//!
//! Invariant: untrusted code can take its process down, so a runtime is only ever used inside a worker.

mod compare;
#[cfg(test)]
mod fuzz;
mod process;
mod starlark;
mod syntax_tree;

pub use crate::process::ProcessRuntime;
pub use crate::starlark::StarlarkRuntime;
