//! The product as its users meet it: the real binary, on files that the tests write.

mod bad_code;
mod commands;
mod experiments;
mod exploration;
mod forgery;
mod inertness;
mod invariants;
mod lab;
mod languages;
mod models;
mod negative_cases;
mod office;
mod peer_faults;
mod presentation;
mod published_pools;
mod resume;
mod server;
mod slurm;
mod starters;
mod terminal_tasks;
mod verdicts;
mod wall;
