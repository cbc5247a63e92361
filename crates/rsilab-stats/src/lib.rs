//! Contrasts between arms, with lineages and families as crossed samples.
//!
//! Invariant: every function is pure and knows nothing of arms or claims. What a table is too small to show is
//! `inconclusive`.

mod contrast;
mod dirichlet;
mod holm;
mod interval;
mod mean;
mod mean_squares;
mod planning;
mod sample_size;
mod sign_test;

pub use contrast::{Contrast, HoldsFor, Status, contrast, contrast_over_families};
pub use holm::holm;
pub use interval::t_test_above;
pub use mean::mean;
pub use planning::{MAX_SIZE, Size, Spread};
pub use sample_size::{lineages_for_mean, samples_for_sign_test};
pub use sign_test::sign_test;
