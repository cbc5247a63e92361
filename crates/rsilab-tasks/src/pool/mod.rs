//! Recorded tables of experiments.

pub mod judge;
pub mod reference;
