//! The systems that ship with rsilab: what `init` writes, the standard controls, the rivals, and the preset arms.

mod controls;
mod presets;
mod rivals;
mod starters;
mod stateless;

pub use controls::fixed_search;
pub use presets::{PRESETS, Preset};
pub use rivals::Rival;
pub use starters::{Starter, model_improver, python_starter, starter};
pub use stateless::is_stateless;
