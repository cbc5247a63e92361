//! The command line: parse, call, print. This is the only crate that prints, reads the environment or exits.

mod commands;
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
    match Arguments::try_parse() {
        Ok(arguments) => output::finish(arguments.command.run(), arguments.json),
        Err(error) => output::usage(&error, std::env::args_os().any(|argument| argument == "--json")),
    }
}
