//! `rsilab review`.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::{Args, ValueEnum};
use rsilab_record::{Chain, Verdict};
use rsilab_report::{AuditedStudy, generation_details, generation_table};
use rsilab_runner::Study;
use rsilab_store::open_evidence;
use serde_json::json;

use crate::environment::home;
use crate::output::Output;

#[derive(Args)]
pub struct Review {
    /// A study; or a bundle, to read only
    study: PathBuf,
    /// Such as recursive/0
    #[arg(requires = "generation")]
    lineage: Option<Chain>,
    generation: Option<u32>,
    /// Sign this verdict, which outranks the ladder
    #[arg(long, requires_all = ["generation", "reason"])]
    verdict: Option<Judgement>,
    /// What in the diff decided it
    #[arg(long, value_name = "TEXT", requires = "verdict")]
    reason: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Judgement {
    /// The mechanism changed
    Real,
    /// It did not
    Inert,
}

impl Review {
    pub fn run(self) -> anyhow::Result<Output> {
        let evidence = open_evidence(&self.study)?;
        let generations = || anyhow::Ok(AuditedStudy::of(&*evidence)?.audit.generations);
        let Some((lineage, number)) = self.lineage.zip(self.generation) else {
            let generations = generations()?;
            let first = generations.first().map(|first| {
                format!("\nRead one: rsilab review {} {} {}", self.study.display(), first.lineage, first.generation)
            });
            return Output::new(generation_table(&generations) + &first.unwrap_or_default(), &generations);
        };
        let find = || {
            let found = generations()?
                .into_iter()
                .find(|generation| (generation.lineage, generation.generation) == (lineage, number));
            found.with_context(|| {
                format!(
                    "{lineage} has no revised generation {number}; `rsilab review {}` lists them",
                    self.study.display()
                )
            })
        };
        let mut generation = find()?;
        if let Some((judgement, reason)) = self.verdict.zip(self.reason.clone()) {
            ensure!(!reason.trim().is_empty(), "--reason is empty: say what in the diff decided the verdict");
            let verdict = if matches!(judgement, Judgement::Real) { Verdict::Real } else { Verdict::Inert };
            let (home, old, new) = (home()?, generation.replaced, generation.improver);
            Study::open(&self.study)?
                .review(rsilab_record::Review { old, new, verdict, reason, reviewer: home.user.clone() }, &home)?;
            generation = find()?;
        }
        let (text, diffs) = generation_details(&*evidence, &generation)?;
        Output::new(text, &json!({ "generation": generation, "diffs": diffs }))
    }
}
