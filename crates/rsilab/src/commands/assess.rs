//! `rsilab assess`.

use std::path::PathBuf;

use clap::Args;
use rsilab_report::{AuditedStudy, paragraph};
use rsilab_runner::Study;

use crate::environment::{Resumed, home};
use crate::output::Output;
use crate::placement::Placement;
use crate::signals::{RESUMABLE, stop_on_interrupt};

#[derive(Args)]
pub struct Assess {
    study: PathBuf,
    #[command(flatten)]
    machine: Resumed,
    #[command(flatten)]
    placement: Placement,
}

impl Assess {
    pub fn run(self) -> anyhow::Result<Output> {
        stop_on_interrupt(RESUMABLE)?;
        let study = Study::open(&self.study)?;
        let executor = self.placement.place(self.machine.executor()?)?;
        if let Some(script) = self.placement.dry_run(|| Ok(study.evidence().plan()?.1.assessment_chains()))? {
            return Ok(script);
        }
        study.assess(&home()?, &executor)?;
        let audit = AuditedStudy::of(study.evidence())?.audit;
        let done = match audit.families.held_out.len() {
            0 => "There is nothing to assess.".to_owned(),
            families => format!(
                "Assessed on {}. Standing: {}.",
                rsilab_report::counted(families as u64, "final family"),
                audit.standing
            ),
        };
        let text = paragraph("", &format!("{done} {}", audit.standing_reasons.join(" ")));
        Output::new(format!("{text}Next: rsilab report {}", self.study.display()), &audit)
    }
}
