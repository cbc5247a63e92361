//! The systems that ship with rsilab: what `init` writes, and the standard controls.

mod controls;
mod starters;

pub use controls::fixed_search;
pub use starters::{Starter, model_improver, python_starter, starter};
