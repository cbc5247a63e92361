//! The product as its users meet it: the real binary, on files that the tests write.

mod bad_code;
mod commands;
mod experiments;
mod forgery;
mod inertness;
mod invariants;
mod lab;
mod languages;
mod models;
mod negative_cases;
mod peer_faults;
mod published_pools;
mod resume;
mod server;
mod starters;
mod verdicts;
mod wall;
