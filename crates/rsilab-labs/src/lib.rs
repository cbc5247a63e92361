//! Kernels for low-autocorrelation binary sequences (LABS).
//!
//! A sequence is a slice of signs, each +1 or −1. With `C[k] = Σ s[i]·s[i+k]`, its energy is the sum of `C[k]²` over
//! k ≥ 1. Invariant: every kernel gives exactly the energy of that definition.

mod energy;
mod signs;
mod subspace;
mod walker;

pub use energy::{energy, merit_factor};
pub use signs::{MAX_LENGTH, MIN_LENGTH, SignsError, format_signs, parse_signs};
pub use subspace::{MAX_TOGGLES, subspace_energies};
pub use walker::Walker;
