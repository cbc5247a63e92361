//! `rsilab labs`: the LABS kernels as a tool of their own.

mod checkpoint;
mod search;

use clap::Subcommand;
use rsilab_labs::{energy, merit_factor, parse_signs};
use serde_json::json;

use crate::output::Output;

#[derive(Subcommand)]
pub enum Labs {
    /// Print the energy and merit factor of a sequence
    Energy {
        /// 2 to 4096 characters, each + or - (write the sequence `--` as "- -")
        #[arg(allow_hyphen_values = true)]
        sequence: String,
    },
    /// Search for a sequence of low energy, on all cores
    Search(search::SearchCommand),
}

impl Labs {
    pub fn run(self) -> anyhow::Result<Output> {
        match self {
            Self::Energy { sequence } => show_energy(&sequence),
            Self::Search(command) => command.run(),
        }
    }
}

fn show_energy(sequence: &str) -> anyhow::Result<Output> {
    let signs = parse_signs(sequence)?;
    let length = signs.len();
    let energy = energy(&signs);
    Output::new(
        describe(length, energy),
        &json!({ "length": length, "energy": energy, "merit_factor": merit_factor(length, energy) }),
    )
}

fn describe(length: usize, energy: u64) -> String {
    format!("length {length}, energy {energy}, merit factor {:.4}", merit_factor(length, energy))
}
