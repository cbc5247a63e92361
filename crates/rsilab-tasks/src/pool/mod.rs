//! Recorded tables of experiments.

pub mod judge;
