//! `rsilab report`.

use std::path::PathBuf;

use clap::Args;
use rsilab_report::{Examined, report};
use rsilab_store::open_evidence;

use crate::output::Output;

#[derive(Args)]
pub struct Report {
    /// A study or a bundle
    study: PathBuf,
    /// Give every reason, the scope and the events of each claim
    #[arg(long)]
    full: bool,
}

impl Report {
    pub fn run(self) -> anyhow::Result<Output> {
        let examined = Examined::of(&*open_evidence(&self.study)?)?;
        Output::new(report(&examined, self.full), &examined.audit)
    }
}
