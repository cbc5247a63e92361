//! `rsilab export`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::{Args, ValueEnum};
use rsilab_report::{Examined, export};
use rsilab_store::{Evidence, open_evidence, write_bundle};
use serde_json::json;

use crate::environment::home;
use crate::output::{Output, write_file};

#[derive(Args)]
pub struct Export {
    /// A study or a bundle
    study: PathBuf,
    #[arg(long)]
    format: Format,
    /// Which table, for csv and parquet [default: scores]
    #[arg(long)]
    table: Option<Table>,
    /// A new folder for a bundle; otherwise a file
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
    /// Leave the recorded outcomes and the histories out of a bundle [default: if the scenario calls them restricted]
    #[arg(long)]
    withhold: bool,
    /// Export outcomes that the scenario calls restricted
    #[arg(long, conflicts_with = "withhold")]
    include_restricted: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// Everything that a stranger needs to verify and replay the study
    Bundle,
    /// The evidence contract's run records, as JSON Lines
    Runs,
    /// Development traces only, as JSON Lines
    Training,
    /// One tidy table
    Csv,
    /// The same, with types
    Parquet,
}

#[derive(Clone, Copy, ValueEnum)]
enum Table {
    /// Each lineage's score on each case
    Scores,
    /// Each attempt, with its decision and cost
    Attempts,
    /// Each claim's contrasts, with their intervals
    Contrasts,
}

impl Export {
    pub fn run(self) -> anyhow::Result<Output> {
        let evidence = open_evidence(&self.study)?;
        let study = Examined::of(&*evidence)?;
        ensure!(!study.is_damaged(), "{0} is damaged; `rsilab verify {0}` says where", self.study.display());
        let withhold = self.withhold || (evidence.provenance()?.restricted && !self.include_restricted);
        ensure!(!self.withhold || self.format == Format::Bundle, "--withhold is for --format bundle");
        ensure!(
            self.table.is_none() || matches!(self.format, Format::Csv | Format::Parquet),
            "--table is for csv and parquet"
        );
        let table = match self.table {
            None | Some(Table::Scores) => export::Table::Scores,
            Some(Table::Attempts) => export::Table::Attempts,
            Some(Table::Contrasts) => export::Table::Contrasts,
        };
        let (evidence, path) = (&*evidence, &self.out);
        let (count, records) = match self.format {
            Format::Bundle => return self.bundle(evidence, &study, withhold),
            Format::Runs => (write_file(path, |out| Ok(export::runs(evidence, &study, out)?))?, "lineages"),
            Format::Training => {
                ensure!(
                    !withhold,
                    "training traces hold outcomes that the scenario calls restricted; if you may use them, add --include-restricted"
                );
                (write_file(path, |out| Ok(export::training(evidence, &study, out)?))?, "attempts")
            }
            Format::Csv => (write_file(path, |out| Ok(export::csv(table, evidence, &study, out)?))?, "rows"),
            Format::Parquet => (write_file(path, |out| Ok(export::parquet(table, evidence, &study, out)?))?, "rows"),
        };
        Output::new(
            format!("Wrote {count} {records} to {}.", self.out.display()),
            &json!({ "out": self.out.to_string_lossy(), records: count }),
        )
    }

    fn bundle(&self, evidence: &dyn Evidence, study: &Examined, withhold: bool) -> anyhow::Result<Output> {
        let root = study
            .root
            .clone()
            .context("the study is not sealed: run the command that was stopped again, then export it")?;
        let mut withheld = if withhold {
            export::outcome_artifacts(evidence, study)?
        } else {
            BTreeSet::from_iter(export::unopened(study))
        };
        withheld.extend(&root.body.withheld);
        let note = match withheld.len() {
            0 => "",
            1 => " The final outcomes have not been opened, so they were left out.",
            _ => " The recorded outcomes, the histories and the stored calls were left out; scores and logs remain.",
        };
        let replay = if withheld.len() > 1 { "" } else { " --replay" };
        let summary = json!({ "out": self.out.to_string_lossy(), "events": study.events, "withheld": withheld.len() });
        let key = (withheld != root.body.withheld).then(|| anyhow::Ok(home()?.key()?)).transpose()?;
        write_bundle(evidence, root, key.as_ref().map(|key| (withheld, key)), &self.out)?;
        Output::new(
            format!(
                "Wrote {} events to {1}.{note}\nAnyone can check it: rsilab verify {1}{replay}",
                study.events,
                self.out.display()
            ),
            &summary,
        )
    }
}
