//! Reports, views and exports, from events and claims alone.
//!
//! Invariant: nothing here runs code or decides a claim. It returns text and values; the command line prints them.

mod arm_tables;
mod attempts;
mod audited;
mod cost;
mod diff;
mod exploration;
pub mod export;
mod generations;
pub mod html;
mod log;
mod lookup;
mod markdown;
mod show;
mod standing;
mod terminal;
mod text;
mod wording;

pub use audited::{AuditedStudy, follow_ups};
pub use cost::{matching_notice, max_cost};
pub use diff::{FileDiff, diff};
pub use exploration::{EntryTimeline, Exploration, timeline};
pub use generations::{generation_details, generation_table};
pub use log::{LogLine, log};
pub use lookup::{Target, find};
pub use markdown::markdown;
pub use show::show;
pub use terminal::{comparison, report, summary};
pub use text::{count, counted, escape_controls, paragraph};
pub use wording::alarm;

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
    #[error("cannot write: {0}")]
    Parquet(#[from] parquet::errors::ParquetError),
    /// The request cannot be met. The message says why, and what to do.
    #[error("{0}")]
    Refused(String),
}
