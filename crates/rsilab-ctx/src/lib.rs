//! `ctx`: what a program or an improver is given, may ask and may answer, in any language.
//!
//! Invariant: code reaches the world only through the [`Host`] that it is handed. Every language turns its calls into
//! a [`Request`] through the one decoder here, so all have the same rules and messages.

mod choice;
mod code_rules;
mod decode;
mod host;
mod input;
mod request;

pub use choice::Choice;
pub use code_rules::{MAX_CODE_BYTES, check_files, entry_file, identity, outside_evolve_blocks};
pub use decode::{Argument, CHARGED_CALLS};
pub use host::{Host, MAX_LOG_ENTRIES, Role, Run, RunnerLink, Runtime};
pub use input::{AttemptInput, CaseInput, RunSettings};
pub use request::{Answer, EvaluateRequest, ModelRequest, Remembered, Reply, Request, TrialBudget, TrialRequest};
