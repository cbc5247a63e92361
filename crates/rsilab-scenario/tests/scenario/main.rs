//! The crate as its callers see it: files in, a plan, a report or a message out.

mod answers;
mod arms;
mod command;
mod damage;
mod datasets;
mod defaults;
mod edited_data;
mod fixture;
mod format;
mod import;
mod leakage;
mod models;
mod packages;
mod published;
mod run_claims;
mod runs;
mod start;
mod tables;
mod typing;
mod untidy_tables;
