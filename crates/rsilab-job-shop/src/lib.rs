//! Job-shop scheduling by a priority formula. It is a crate of its own so that every build can optimise it.
//!
//! Invariant: a formula gives the same schedule on every machine. This crate knows nothing of cases or studies.

mod features;
mod formula;
mod jobs;
mod schedule;

pub use formula::Formula;
pub use jobs::{MAX_MACHINES, MAX_SIZE, MAX_TIME, Operation, lower_bound, machine_loads, size};
pub use schedule::{Scheduler, Shop};
