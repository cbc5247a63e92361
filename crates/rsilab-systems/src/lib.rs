//! The systems that ship with rsilab: what `init` writes, and the standard controls.

mod starters;

pub use starters::{Starter, fixed_search, model_improver, python_starter, starter};
