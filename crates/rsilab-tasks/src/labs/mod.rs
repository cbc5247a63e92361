//! Low-autocorrelation binary sequences.

pub mod judge;
