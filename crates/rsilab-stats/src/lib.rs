//! Contrasts between arms, with lineages and families as crossed samples.
//!
//! Invariant: every function is pure and knows nothing of arms or claims. Where a table cannot support an interval,
//! there is none, and the status is `inconclusive`.

mod contrast;
mod holm;
mod mean;
mod mean_squares;
mod planning;

pub use contrast::{Contrast, Status, contrast};
pub use holm::holm;
pub use mean::mean;
pub use planning::{MAX_SIZE, MIN_LINEAGES, Size, Spread};
