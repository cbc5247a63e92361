//! `rsilab branch`.

use std::path::PathBuf;

use anyhow::{Context, bail};
use clap::{Args, value_parser};
use rsilab_record::{ArmRole, Chain, ClaimName};
use rsilab_report::{AuditedStudy, follow_ups, paragraph};
use rsilab_runner::{BranchRequest, Study};

use crate::environment::{Resumed, home};
use crate::output::Output;
use crate::signals::{RESUMABLE, stop_on_interrupt};

#[derive(Args)]
pub struct Branch {
    study: PathBuf,
    /// Such as recursive/0
    lineage: Chain,
    /// As `rsilab review STUDY` lists them
    generation: u32,
    /// How many pairs of old and new to run, each pair with the same randomness [default: 16, or 8 with a model]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=10_000))]
    repeats: Option<u32>,
    /// Attempts on each side, with that share of the study's budget
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = value_parser!(u64).range(1..=1_000_000))]
    attempts: u64,
    #[command(flatten)]
    machine: Resumed,
}

impl Branch {
    pub fn run(self) -> anyhow::Result<Output> {
        stop_on_interrupt(RESUMABLE)?;
        let study = Study::open(&self.study)?;
        let recursive = study.plan().arm_in_role(ArmRole::Recursive).map(|arm| arm.name);
        let lineage = match self.lineage {
            Chain::Develop { arm, lineage } if Some(arm) == recursive => lineage,
            _ => bail!("only a lineage of the recursive arm, such as recursive/0, can be branched"),
        };
        let repeats = self.repeats.unwrap_or(rsilab_scenario::defaults::lineages(study.plan().models.is_some()));
        let request = BranchRequest { lineage, generation: self.generation, repeats, attempts: self.attempts };
        study.branch(&request, &home()?, &self.machine.executor()?, follow_ups)?;
        let claim = AuditedStudy::of(study.evidence())?
            .audit
            .claims
            .remove(&ClaimName::RevisionEffect)
            .context("the audit has no such claim")?;
        Output::new(paragraph("revision_effect: ", &format!("{}. {}", claim.status, claim.reasons.join(" "))), &claim)
    }
}
