//! Signed method research on LABS. Agents sign proposals and critiques, the evaluator computes the results, and models
//! are trained on the evaluations.
//!
//! Invariant: a store holds only what [`admission`] has checked or recomputed. Objects whose `protocol` starts with
//! `sai-` or `proofwild-` have Proofwild's bytes and ids; our extensions have names that start with `rsilab-`.

mod admission;
pub mod critique;
mod error;
pub mod identity;
mod kind;
pub mod node;
pub mod partition;
pub mod proposal;
mod remote;
pub mod research;
pub mod search;
pub mod sequence;
pub mod server;
mod store;
pub mod study;
pub mod task;
pub mod traversal;
mod utility;
pub mod wire;

pub use error::{Error, Result};
pub use kind::Kind;
pub use node::Node;
pub use remote::Remote;
pub use store::{Cursor, DatasetPage, PreferencePair, Store};
pub use wire::Id;
