//! Cases that bring their own evaluator: a shell command, another tool's evaluator, or a terminal task's tests.

mod evaluator;
pub mod judge;
mod shell;
mod terminal;
