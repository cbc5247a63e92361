//! The crate as its callers see it: files in, a plan, a report or a message out.

mod answers;
mod damage;
mod datasets;
mod fixture;
mod format;
mod packages;
mod published;
mod runs;
mod tables;
mod wall;
