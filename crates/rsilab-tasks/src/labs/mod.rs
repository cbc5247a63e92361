//! Low-autocorrelation binary sequences.

pub mod judge;
pub mod reference;
