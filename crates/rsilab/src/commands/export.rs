//! `rsilab export`.

use std::collections::BTreeSet;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::{Args, ValueEnum};
use rsilab_record::FindingCode;
use rsilab_report::{Examined, export};
use rsilab_store::{Database, Evidence, open_evidence, write_bundle};
use serde_json::json;

use crate::environment::home;
use crate::output::Output;

#[derive(Args)]
pub struct Export {
    /// A study or a bundle
    study: PathBuf,
    #[arg(long)]
    format: Format,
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
    /// Each lineage's score on each case
    Csv,
}

type Writer = fn(&dyn Evidence, &Examined, &mut dyn Write) -> Result<u64, rsilab_report::Error>;

impl Export {
    pub fn run(self) -> anyhow::Result<Output> {
        let evidence = open_evidence(&self.study)?;
        let study = Examined::of(&*evidence)?;
        ensure!(
            !study.has(FindingCode::RecordMismatch),
            "{0} is damaged; `rsilab verify {0}` says where",
            self.study.display()
        );
        let withhold = self.withhold || (evidence.provenance()?.restricted && !self.include_restricted);
        ensure!(!self.withhold || self.format == Format::Bundle, "--withhold is for --format bundle");
        let (write, records): (Writer, _) = match self.format {
            Format::Bundle => return self.bundle(&*evidence, &study, withhold),
            Format::Runs => (export::runs, "lineages"),
            Format::Training => {
                ensure!(
                    !withhold,
                    "training traces hold outcomes that the scenario calls restricted; if you may use them, add --include-restricted"
                );
                (export::training, "attempts")
            }
            Format::Csv => (export::scores, "rows"),
        };
        let count = write_file(&self.out, |out| Ok(write(&*evidence, &study, out)?))
            .with_context(|| self.out.display().to_string())?;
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

/// The file appears whole or not at all.
fn write_file(path: &Path, write: impl FnOnce(&mut dyn Write) -> anyhow::Result<u64>) -> anyhow::Result<u64> {
    ensure!(!path.is_dir() && !path.ends_with(Database::FILE), "this is a folder or a study; give a file's name");
    ensure!(path.is_file() || !path.exists(), "this is not a plain file");
    let folder = std::path::absolute(path)?.with_file_name("");
    std::fs::create_dir_all(&folder)?;
    let scratch = tempfile::tempdir_in(folder)?;
    let draft = scratch.path().join("export");
    let mut out = BufWriter::new(std::fs::File::create(&draft)?);
    let count = write(&mut out)?;
    out.flush()?;
    std::fs::rename(draft, path)?;
    Ok(count)
}
