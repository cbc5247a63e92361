//! `rsilab run`, and `rsilab compare`, which is the same with one arm for each system.

use std::path::{Path, PathBuf};

use anyhow::anyhow;
use clap::Args;
use rsilab_audit::{Status, what_size_can_show};
use rsilab_record::ClaimName;
use rsilab_report::{comparison, paragraph, summary};
use rsilab_runner::{Executor, Intent, Purpose, Study};
use rsilab_scenario::Overrides;
use serde_json::json;

use super::assess::assessed;
use crate::environment::{Machine, ModelAccess, amount, home, whole_amount};
use crate::output::{Output, say};
use crate::placement::Placement;
use crate::reading;
use crate::signals::{RESUMABLE, stop_on_interrupt};

#[derive(Args)]
pub struct Run {
    /// The scenario's folder
    dir: PathBuf,
    /// Out of recursive, frozen, memory, fixed-search, reference, no-install and external-tuning; for terminal tasks
    /// also broad-deep, broad, deep, no-memory and free-form; the scenario's own; and the systems of `compare`
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    arms: Option<Vec<String>>,
    #[command(flatten)]
    study: StudyFlags,
}

#[derive(Args)]
pub struct Compare {
    /// The scenario's folder
    dir: PathBuf,
    /// A folder with a system.yaml, or start, best-of-n, evolve, openevolve, gepa or shinka. The first is contrasted with
    /// each of the others, or else with start
    #[arg(required = true, value_name = "SYSTEM")]
    systems: Vec<String>,
    #[command(flatten)]
    study: StudyFlags,
}

#[derive(Args)]
struct StudyFlags {
    /// The study's folder
    #[arg(long, value_name = "STUDY")]
    out: PathBuf,
    /// Independent repeats in each arm
    #[arg(long, value_name = "N")]
    lineages: Option<u32>,
    /// Attempts in each lineage; `auto` budgets grow to allow them
    #[arg(long, value_name = "N")]
    attempts: Option<u64>,
    /// Tokens for each lineage, such as 200k. With this, --queries or --cost, and no --attempts, attempts do not end a lineage
    #[arg(long, value_name = "N", value_parser = whole_amount)]
    tokens: Option<u64>,
    /// Queries for each lineage
    #[arg(long, value_name = "N", value_parser = whole_amount)]
    queries: Option<u64>,
    /// Money for each lineage, at the prices of the scenario's models
    #[arg(long, value_name = "X", value_parser = amount)]
    cost: Option<f64>,
    /// It never moves a family across the split
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Name this plan as the one that confirms on its final families, draw its seed, develop it and assess it
    #[arg(long, conflicts_with = "seed")]
    confirm: bool,
    /// Stop before the assessment, to review the generations
    #[arg(long, requires = "confirm")]
    wait_for_review: bool,
    /// Lock the plan and print its id, to publish before anything runs
    #[arg(long)]
    lock_only: bool,
    /// The language model behind ctx.model and the endpoint
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Its server, such as http://127.0.0.1:8080/v1
    #[arg(long, value_name = "URL")]
    model_url: Option<String>,
    /// Pass this field of a client's request on to the server, beside those that are known to be harmless
    #[arg(long, value_name = "NAME")]
    allow_field: Vec<String>,
    #[command(flatten)]
    access: ModelAccess,
    #[command(flatten)]
    machine: Machine,
    #[command(flatten)]
    placement: Placement,
}

impl Run {
    pub fn run(self) -> anyhow::Result<Output> {
        self.study.run(&self.dir, Overrides { arms: self.arms, ..Overrides::default() })
    }
}

impl Compare {
    pub fn run(self) -> anyhow::Result<Output> {
        self.study.run(&self.dir, Overrides { arms: Some(self.systems), compares: true, ..Overrides::default() })
    }
}

impl StudyFlags {
    fn run(self, dir: &Path, arms: Overrides) -> anyhow::Result<Output> {
        stop_on_interrupt(RESUMABLE)?;
        let Self { out, model_url, access, machine, placement, .. } = self;
        let overrides = Overrides {
            lineages: self.lineages,
            attempts: self.attempts,
            tokens: self.tokens,
            queries: self.queries,
            cost: self.cost,
            seed: self.seed,
            model: self.model,
            model_url: model_url.clone(),
            allowed_fields: self.allow_field,
            ..arms
        };
        let package = rsilab_scenario::load(dir, &overrides)?;
        let summary = if overrides.compares { comparison } else { summary };
        package.warnings.iter().for_each(|warning| say(&paragraph("warning: ", warning)));
        what_size_can_show(&package.plan).iter().for_each(|reach| say(&paragraph("", reach)));
        rsilab_report::max_cost(&package.plan).iter().for_each(|cost| say(&paragraph("", cost)));
        rsilab_report::matching_notice(&package.plan).iter().for_each(|notice| say(&paragraph("", notice)));
        let (home, executor) =
            (home()?, placement.place(access.apply(Executor { model_url, ..machine.executor()? })?)?);
        if let Some(script) = placement.dry_run(|| Ok(package.plan.development_chains()))? {
            return Ok(script);
        }
        let purpose = if self.confirm { Purpose::Confirm } else { Purpose::Develop };
        let study = Study::lock(package, purpose, dir, &out, &home, &executor)?;
        if self.lock_only {
            return locked(&study, purpose);
        }
        if self.confirm {
            say(&format!("Confirming plan {}, with the seed {}.", study.plan_id(), study.plan().seed));
        }
        study.develop(&home, &executor)?;

        let examined = reading::audit(study.evidence())?;
        let with_summary =
            |next: &str| Output::new(format!("{}\n{}", summary(&examined), paragraph("", next)), &examined.audit);
        let folder = out.display();
        let is_unopened = rsilab_report::export::unopened(&examined).is_some();
        let start = examined.audit.claims.get(&ClaimName::ScientificReplay);
        if let Some(unready) = start.filter(|claim| claim.status == Status::NotSupported) {
            let cause = format!("{} `rsilab report {folder}` says what to do.", unready.reasons.join(" "));
            if self.confirm && is_unopened {
                let stopped = anyhow!("the start is not ready, so the final families were not opened. {cause}");
                return with_summary("")?.failed_with(stopped);
            }
            return with_summary(&format!("Do not assess this study yet. {cause}"));
        }
        if self.confirm && !self.wait_for_review {
            study.assess(Intent::Confirm, &home, &executor, rsilab_report::follow_ups)?;
            if !overrides.compares {
                return assessed(&study, &out);
            }
            let assessed = reading::audit(study.evidence())?;
            return Output::new(format!("{}\nNext: rsilab report {folder}", summary(&assessed)), &assessed.audit);
        }
        let compared = examined.audit.claims.get(&ClaimName::Comparison);
        if let Some([_, fault, ..]) = compared.filter(|_| is_unopened).map(|claim| &claim.reasons[..]) {
            return with_summary(&format!("Do not assess this study yet. {fault}"));
        }
        let next = match is_unopened.then(|| study.refusal_to_assess(&home)).transpose()? {
            None => format!("Next: rsilab report {folder}"),
            Some(Some(refusal)) => format!("Next: a plain `rsilab assess` would refuse this study. {refusal}"),
            Some(None) if self.confirm => format!("Next: rsilab review {folder}, and then rsilab assess {folder}"),
            Some(None) => format!(
                "Next: rsilab assess {folder}. Only the first assessment of these final families can confirm a claim. \
                 If you try another plan first, name the one that counts with `run --confirm`."
            ),
        };
        with_summary(&next)
    }
}

fn locked(study: &Study, purpose: Purpose) -> anyhow::Result<Output> {
    let (plan, seed, confirming) = (study.plan_id(), study.plan().seed, purpose == Purpose::Confirm);
    let role = match purpose {
        Purpose::Confirm => "It is the confirming plan of its final families.",
        Purpose::Develop => "It is not named as the confirming plan; --confirm does that, with a seed of its own.",
    };
    let next = "Next: publish the id, and run the same command without --lock-only.";
    Output::new(
        format!("Locked plan {plan}\n{}{next}", paragraph("", &format!("Its seed is {seed}. {role}"))),
        &json!({ "study": plan, "plan": plan, "seed": seed, "confirming": confirming }),
    )
}
