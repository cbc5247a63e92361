//! The language of local searches, and the policies that learn which of its options work.
//!
//! Invariant: all arithmetic is in integers and all randomness is derived, so any node recomputes the same bytes.

mod evaluation;
mod interpreter;
mod landscape;
mod learning;
mod policy;
mod program;
mod vocabulary;

pub use evaluation::SearchEvaluation;
pub use interpreter::{SearchResult, run};
pub use landscape::{Landscape, SearchTask};
pub use learning::{AdditiveTrainer, Evidence, Preferences, Proposer, Trainer, Uniform};
pub use policy::{EvidenceSet, MAX_EVIDENCE, Policy, SET_SIZE};
pub use program::{Acceptance, Neighbourhood, Order, Restart, SearchProgram, Stage, Start};
