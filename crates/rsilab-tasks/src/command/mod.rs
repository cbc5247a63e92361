//! Cases that bring their own evaluator: a shell command, another tool's evaluator, or a terminal task's tests.

pub mod evaluator;
pub mod shell;
pub mod terminal;
