//! Reports, views and exports, from events and claims alone.
//!
//! Invariant: nothing here runs code or decides a claim. It returns text and values; the command line prints them.

mod attempts;
mod cost;
mod diff;
mod examine;
pub mod export;
mod generations;
mod log;
mod lookup;
mod show;
mod terminal;
mod text;

pub use cost::most_cost;
pub use diff::{FileDiff, diff};
pub use examine::Examined;
pub use generations::{generation_details, generation_table};
pub use log::{LogLine, log};
pub use lookup::{Target, find};
pub use show::show;
pub use terminal::{report, summary};
pub use text::{count, paragraph};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] rsilab_store::Error),
    #[error("cannot write: {0}")]
    Write(#[from] std::io::Error),
    #[error("cannot write: {0}")]
    Json(#[from] serde_json::Error),
    #[error("cannot write: {0}")]
    Csv(#[from] csv::Error),
    /// The request cannot be met. The message says why, and what to do.
    #[error("{0}")]
    Refused(String),
}
