//! The command line: parse, call, print. This is the only crate that prints, reads the environment or exits.

mod commands;
mod environment;
mod output;

use std::process::ExitCode;

use clap::Parser;

use crate::commands::Command;

/// Runs a self-improving system and gives a verdict on each claim, with evidence that a stranger can replay.
#[derive(Parser)]
#[command(name = "rsilab", version)]
struct Arguments {
    /// Print exactly one JSON value on stdout
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|argument| argument == rsilab_runner::WORKER_COMMAND) {
        // A worker's only way to end is for its parent to hang up.
        return ExitCode::from(u8::from(rsilab_runner::serve().is_err()));
    }
    match Arguments::try_parse() {
        Ok(arguments) => output::finish(arguments.command.run(), arguments.json),
        Err(error) => output::usage(&error),
    }
}
