//! One module for each command.

mod labs;

use clap::Subcommand;

use crate::output::Output;

#[derive(Subcommand)]
pub enum Command {
    /// Score and search low-autocorrelation binary sequences
    #[command(subcommand)]
    Labs(labs::Labs),
}

impl Command {
    pub fn run(self) -> anyhow::Result<Output> {
        match self {
            Self::Labs(command) => command.run(),
        }
    }
}
