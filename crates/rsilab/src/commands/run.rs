//! `rsilab run`.

use std::path::PathBuf;

use clap::Args;
use rsilab_audit::Status;
use rsilab_record::ClaimName;
use rsilab_report::{AuditedStudy, paragraph, summary};
use rsilab_runner::{Executor, Study};
use rsilab_scenario::Overrides;

use crate::environment::{Keys, Machine, home};
use crate::output::{Output, say};
use crate::placement::Placement;
use crate::signals::{RESUMABLE, stop_on_interrupt};

#[derive(Args)]
pub struct Run {
    /// The scenario's folder
    dir: PathBuf,
    /// The study's folder
    #[arg(long, value_name = "STUDY")]
    out: PathBuf,
    /// Out of recursive, frozen, memory, fixed-search, reference, no-install and external-tuning; for terminal tasks
    /// also broad-deep, broad, deep, no-memory and free-form; and the scenario's own
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    arms: Option<Vec<String>>,
    /// Independent repeats in each arm
    #[arg(long, value_name = "N")]
    lineages: Option<u32>,
    /// Attempts in each lineage; `auto` budgets grow to allow them
    #[arg(long, value_name = "N")]
    attempts: Option<u64>,
    /// It never moves a family across the split
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// The language model behind ctx.model
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Its server, such as http://127.0.0.1:8080/v1
    #[arg(long, value_name = "URL")]
    model_url: Option<String>,
    #[command(flatten)]
    keys: Keys,
    #[command(flatten)]
    machine: Machine,
    #[command(flatten)]
    placement: Placement,
}

impl Run {
    pub fn run(self) -> anyhow::Result<Output> {
        stop_on_interrupt(RESUMABLE)?;
        let Self { dir, out, arms, lineages, attempts, seed, model, model_url, keys, machine, placement } = self;
        let package = rsilab_scenario::load(
            &dir,
            &Overrides { arms, lineages, attempts, seed, model, model_url: model_url.clone(), python: None },
        )?;
        package.warnings.iter().for_each(|warning| say(&paragraph("warning: ", warning)));
        rsilab_report::max_cost(&package.plan).iter().for_each(|cost| say(&paragraph("", cost)));
        let (home, executor) = (home()?, placement.place(keys.permit(Executor { model_url, ..machine.executor()? })?)?);
        if let Some(script) = placement.dry_run(|| Ok(package.plan.development_chains()))? {
            return Ok(script);
        }
        let study = Study::lock(package, &dir, &out, &home, &executor)?;
        study.develop(&home, &executor)?;

        let examined = AuditedStudy::of(study.evidence())?;
        let start = examined.audit.claims.get(&ClaimName::ScientificReplay);
        let next = if let Some(unready) = start.filter(|claim| claim.status == Status::NotSupported) {
            format!(
                "Do not assess this study yet. {} `rsilab report {}` says what to do.",
                unready.reasons.join(" "),
                out.display()
            )
        } else if rsilab_report::export::unopened(&examined).is_some() {
            format!(
                "Next: rsilab assess {}. Only the first assessment of these final families can confirm a claim.",
                out.display()
            )
        } else {
            format!("Next: rsilab report {}", out.display())
        };
        Output::new(format!("{}\n{}", summary(&examined), paragraph("", &next)), &examined.audit)
    }
}
