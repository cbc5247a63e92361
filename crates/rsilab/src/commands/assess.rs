//! `rsilab assess`.

use std::path::PathBuf;

use clap::Args;
use rsilab_report::{Examined, paragraph};
use rsilab_runner::Study;

use crate::environment::{RESUMABLE, Resumed, home, stop_on_interrupt};
use crate::output::Output;

#[derive(Args)]
pub struct Assess {
    study: PathBuf,
    #[command(flatten)]
    machine: Resumed,
}

impl Assess {
    pub fn run(self) -> anyhow::Result<Output> {
        stop_on_interrupt(RESUMABLE)?;
        let study = Study::open(&self.study)?;
        study.assess(&home()?, &self.machine.executor()?)?;
        let audit = Examined::of(study.evidence())?.audit;
        let done = match audit.families.protected.len() {
            0 => "There is nothing to assess.".to_owned(),
            families => format!("Assessed on {families} final families. Standing: {}.", audit.standing),
        };
        let text = paragraph("", &format!("{done} {}", audit.standing_reasons.join(" ")));
        Output::new(format!("{text}Next: rsilab report {}", self.study.display()), &audit)
    }
}
