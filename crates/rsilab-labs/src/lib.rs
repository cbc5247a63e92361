//! Kernels for low-autocorrelation binary sequences (LABS), and searches built on them.
//!
//! A sequence is a slice of signs, each +1 or −1. With `C[k] = Σ s[i]·s[i+k]`, its energy is the sum of `C[k]²` over
//! k ≥ 1. Invariant: every kernel gives exactly the energy of that definition, so no result depends on the processor.

mod energy;
mod kernel;
mod search;
mod signs;
mod subspace;
mod walker;

pub use energy::{energy, merit_factor};
pub use kernel::Kernel;
pub use search::{Method, Progress, Search, SearchError};
pub use signs::{MAX_LENGTH, MIN_LENGTH, SignsError, format_signs, is_skew_symmetric, parse_signs};
pub use subspace::{MAX_TOGGLES, subspace_energies};
pub use walker::Walker;
