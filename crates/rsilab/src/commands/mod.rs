//! One module for each command.

mod assess;
mod branch;
mod check;
mod completions;
mod demo;
mod doctor;
mod explore;
mod export;
mod exposure;
mod import;
mod init;
mod inspect;
mod labs;
mod methods;
mod report;
mod review;
mod run;
mod verify;
mod view;

use clap::Subcommand;

use crate::output::Output;

#[derive(Subcommand)]
pub enum Command {
    /// Run a whole study of job-shop scheduling, in under a minute
    Demo(demo::Demo),
    /// Write a scenario folder that runs as it is
    Init(init::Init),
    /// Turn another tool's task folders into a scenario
    Import(import::Import),
    /// Check a scenario, a data set, or run records from any runner
    Check(check::Check),
    /// Lock a scenario and develop its arms; the same command resumes
    Run(run::Run),
    /// Run systems side by side at the same cost, and say whether the first beats the others
    Compare(run::Compare),
    /// Open the final families, and score the frozen study on them
    Assess(assess::Assess),
    /// Say what a study may claim
    Report(report::Report),
    /// Browse a study, also while it runs, or a method node
    View(view::View),
    /// Check a study or a bundle, and with --replay run it all again
    Verify(verify::Verify),
    /// Write a bundle, run records, training traces or a tidy table
    Export(export::Export),
    /// List a study's attempts
    Log(inspect::Log),
    /// Show a lineage, an attempt, an event or an artifact
    Show(inspect::Show),
    /// Show how the program and the improver changed
    Diff(inspect::Diff),
    /// List the improver's generations, read one, or sign a verdict on it
    Review(review::Review),
    /// Compare a generation with its parent from the moment it was installed
    Branch(branch::Branch),
    /// List the exposure ledger, or add to it
    Exposure(exposure::Exposure),
    /// Check that this machine can run code outside Starlark
    Doctor(doctor::Doctor),
    /// Print a shell's completions
    Completions(completions::Completions),
    /// Explore terminal tasks, with a memory in which rules earn their place
    #[command(subcommand)]
    Explore(explore::Explore),
    /// Score and search low-autocorrelation binary sequences
    #[command(subcommand)]
    Labs(labs::Labs),
    /// Do signed method research on LABS, or serve a node for it
    Methods(methods::Methods),
}

impl Command {
    pub fn run(self) -> anyhow::Result<Output> {
        match self {
            Self::Demo(command) => command.run(),
            Self::Init(command) => command.run(),
            Self::Import(command) => command.run(),
            Self::Doctor(command) => command.run(),
            Self::Check(command) => command.run(),
            Self::Run(command) => command.run(),
            Self::Compare(command) => command.run(),
            Self::Assess(command) => command.run(),
            Self::Report(command) => command.run(),
            Self::Verify(command) => command.run(),
            Self::Export(command) => command.run(),
            Self::Log(command) => command.run(),
            Self::Show(command) => command.run(),
            Self::Diff(command) => command.run(),
            Self::Review(command) => command.run(),
            Self::Branch(command) => command.run(),
            Self::Exposure(command) => command.run(),
            Self::View(command) => command.run(),
            Self::Completions(command) => command.run(),
            Self::Explore(command) => command.run(),
            Self::Labs(command) => command.run(),
            Self::Methods(command) => command.run(),
        }
    }
}
