//! The audit, tested on made-up events. Each case changes one thing in a study that supports every claim it tests.

mod bookkeeping;
mod claims;
mod curves;
mod events;
mod findings;
mod gate;
mod generations;
mod study;
