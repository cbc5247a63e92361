//! `rsilab assess`.

use std::path::{Path, PathBuf};

use clap::Args;
use rsilab_report::{follow_ups, paragraph};
use rsilab_runner::{Intent, Study};

use crate::environment::{Resumed, home};
use crate::output::Output;
use crate::placement::Placement;
use crate::signals::{RESUMABLE, stop_on_interrupt};

#[derive(Args)]
pub struct Assess {
    study: PathBuf,
    /// Confirm nothing, and spend the final families even if other plans were developed for them
    #[arg(long)]
    exploratory: bool,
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
        study.assess(
            if self.exploratory { Intent::Explore } else { Intent::Confirm },
            &home()?,
            &executor,
            follow_ups,
        )?;
        assessed(&study, &self.study)
    }
}

/// What a command that has assessed the study ends with.
pub fn assessed(study: &Study, folder: &Path) -> anyhow::Result<Output> {
    let audit = crate::reading::audit(study.evidence())?.audit;
    let done = match audit.families.held_out.len() {
        0 => "There is nothing to assess.".to_owned(),
        families => format!(
            "Assessed on {}. Standing: {}.",
            rsilab_report::counted(families as u64, "final family"),
            audit.standing
        ),
    };
    let text = paragraph("", &format!("{done} {}", audit.standing_reasons.join(" ")));
    Output::new(format!("{text}Next: rsilab report {}", folder.display()), &audit)
}
