//! The runner in this process, with workers on threads. What needs a real process is in the binary's tests.

mod budget;
mod files;
mod fixture;
mod history;
mod installation;
mod jobs;
