//! `rsilab export`.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::{Args, ValueEnum};
use rsilab_report::{AuditedStudy, export};
use rsilab_store::{Amendment, Evidence, Layout, open_evidence};
use serde_json::json;

use crate::destination::Destination;
use crate::environment::home;
use crate::output::Output;
use crate::reading;
use crate::signals::{NOT_WRITTEN, stop_on_interrupt};

pub const GAIN_ON_ONE_CASE: &str = "the scenario calls its outcomes restricted, and a gain on a single case would give \
                                    them away; if you may use them, add --include-restricted";

#[derive(Args)]
pub struct Export {
    /// A study or a bundle
    study: PathBuf,
    #[arg(long)]
    format: Format,
    /// Which table, for csv and parquet [default: scores]
    #[arg(long)]
    table: Option<Table>,
    /// A folder for a bundle; otherwise a file
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
    /// Leave outcomes, scores, code and logs out of a bundle, which then gives no verdict [default: if the data is restricted]
    #[arg(long)]
    withhold: bool,
    /// Export outcomes that the scenario calls restricted
    #[arg(long, conflicts_with = "withhold")]
    include_restricted: bool,
    /// Write a bundle's events as plain text, and each artifact as a file
    #[arg(long)]
    uncompressed: bool,
    /// Replace a file or a bundle that rsilab did not write, or that has changed since
    #[arg(long)]
    force: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// Everything that a stranger needs to verify and replay the study
    Bundle,
    /// One run record for each lineage, as JSON Lines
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
        ensure!(!self.withhold || self.format == Format::Bundle, "--withhold is for --format bundle");
        ensure!(!self.uncompressed || self.format == Format::Bundle, "--uncompressed is for --format bundle");
        ensure!(
            self.table.is_none() || matches!(self.format, Format::Csv | Format::Parquet),
            "--table is for csv and parquet"
        );
        stop_on_interrupt(NOT_WRITTEN)?;
        let evidence = &*open_evidence(&self.study)?;
        let study = &reading::audit(evidence)?;
        ensure!(!study.is_damaged(), "{0} is damaged; `rsilab verify {0}` says where", self.study.display());
        let destination = Destination::new(&self.out, Some(&self.study), self.force)?;
        let (count, records) = match self.format {
            Format::Bundle => return self.bundle(evidence, study, &destination),
            Format::Runs => {
                self.require_outcomes(study, "run records")?;
                (destination.write_file(|out| Ok(export::runs(evidence, study, out)?))?, "lineages")
            }
            Format::Training => {
                self.require_outcomes(study, "training traces")?;
                (destination.write_file(|out| Ok(export::training(evidence, study, out)?))?, "attempts")
            }
            Format::Csv => {
                let table = self.table(study)?;
                (destination.write_file(|out| Ok(export::csv(table, evidence, study, out)?))?, "rows")
            }
            Format::Parquet => {
                let table = self.table(study)?;
                (destination.write_file(|out| Ok(export::parquet(table, evidence, study, out)?))?, "rows")
            }
        };
        Output::new(
            format!("Wrote {count} {records} to {}.", self.out.display()),
            &json!({ "out": self.out.to_string_lossy(), records: count }),
        )
    }

    fn is_restricted(&self, study: &AuditedStudy) -> bool {
        study.is_restricted() && !self.include_restricted
    }

    fn require_scores(&self, study: &AuditedStudy, what: &str) -> anyhow::Result<()> {
        ensure!(
            !study.audit.scores_withheld,
            "{} withholds its scores, so it has no {what}; ask its signer for a whole bundle",
            self.study.display()
        );
        Ok(())
    }

    fn require_outcomes(&self, study: &AuditedStudy, what: &str) -> anyhow::Result<()> {
        self.require_scores(study, what)?;
        ensure!(
            !self.is_restricted(study),
            "{what} hold outcomes that the scenario calls restricted; if you may use them, add --include-restricted"
        );
        Ok(())
    }

    fn table(&self, study: &AuditedStudy) -> anyhow::Result<export::Table> {
        Ok(match self.table {
            None | Some(Table::Scores) => {
                self.require_outcomes(study, "tables of scores")?;
                export::Table::Scores
            }
            Some(Table::Attempts) if self.is_restricted(study) => export::Table::RestrictedAttempts,
            Some(Table::Attempts) => export::Table::Attempts,
            Some(Table::Contrasts) => {
                self.require_scores(study, "contrasts")?;
                ensure!(!(self.is_restricted(study) && study.has_gain_on_one_case()), GAIN_ON_ONE_CASE);
                export::Table::Contrasts
            }
        })
    }

    fn bundle(
        &self,
        evidence: &dyn Evidence,
        study: &AuditedStudy,
        destination: &Destination,
    ) -> anyhow::Result<Output> {
        let root = study
            .root
            .clone()
            .context("the study is not sealed: run the command that was stopped again, then export it")?;
        let must_redact = (self.withhold || self.is_restricted(study)) && !study.audit.scores_withheld;
        let layout = if self.uncompressed { Layout::Plain } else { evidence.layout() };
        let written = destination.write_bundle(layout, |writer| {
            if must_redact {
                export::withheld_bundle(evidence, study, &home()?.key()?, writer)?;
            } else {
                let mut withheld = root.body.withheld.clone();
                withheld.extend(export::unopened(study));
                let notes = &study.additions[..];
                let is_amended = withheld != root.body.withheld || !notes.is_empty();
                let key = is_amended.then(|| anyhow::Ok(home()?.key()?)).transpose()?;
                writer.copy(evidence, root, key.as_ref().map(|key| Amendment { withheld, notes, key }))?;
            }
            writer.written()?.root()?.context("the bundle has no root")
        })?;
        let withheld = written.body.withheld.len();
        let scores_withheld = written.body.withholds_scores();
        let (note, replay) = match withheld {
            _ if scores_withheld => {
                (" The outcomes, the scores, the code and the logs were left out, so it gives no verdict.", "")
            }
            _ if study.plan.engine != rsilab_record::ENGINE_VERSION => {
                (" Only the rsilab that ran it can replay it.", "")
            }
            0 => ("", " --replay"),
            1 => (" The final outcomes have not been opened, so they were left out.", " --replay"),
            _ => (" Like its source, it lacks the tables but holds scores and logs; --withhold leaves those out.", ""),
        };
        let has_packages = study.plan.sandbox.as_ref().is_some_and(|sandbox| !sandbox.packages.is_empty());
        let python = if has_packages && !replay.is_empty() { " [--python VENV]" } else { "" };
        Output::new(
            format!(
                "Wrote {} events to {1}.{note}\nAnyone can check it: rsilab verify {1}{replay}{python}",
                study.events,
                self.out.display()
            ),
            &json!({
                "out": self.out.to_string_lossy(),
                "events": study.events,
                "withheld": withheld,
                "scores_withheld": scores_withheld,
            }),
        )
    }
}
