//! `rsilab exposure`.

use std::path::PathBuf;

use anyhow::{bail, ensure};
use clap::{Args, Subcommand, ValueEnum};
use rsilab_record::{ExposureKind, Material};
use rsilab_report::{Examined, paragraph};
use rsilab_scenario::Overrides;
use rsilab_store::open_evidence;

use crate::environment::home;
use crate::output::Output;

#[derive(Args)]
pub struct Exposure {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// List the ledger; this is the default
    List {
        /// List the entries that this study or bundle carries instead
        study: Option<PathBuf>,
    },
    /// Record what a person knows of a scenario's final families
    Record {
        kind: Kind,
        /// The scenario's folder
        dir: PathBuf,
        /// What was seen, changed or known, and where
        #[arg(long, value_name = "TEXT")]
        note: String,
        /// One family, final or not; repeat it for more [default: all final families]
        #[arg(long, value_name = "NAME")]
        family: Vec<String>,
        /// The person, if not you
        #[arg(long, value_name = "NAME")]
        who: Option<String>,
    },
}

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    /// Looked at the outcomes
    Saw,
    /// Changed the system after seeing results on them
    Changed,
    /// Knew them from a public source
    Public,
}

impl Exposure {
    pub fn run(self) -> anyhow::Result<Output> {
        let (mut home, mut entries) = (home()?, Vec::new());
        match self.action {
            None | Some(Action::List { study: None }) => home.ledger()?.read(|entry| entries.push(entry.exposure))?,
            Some(Action::List { study: Some(study) }) => entries = Examined::of(&*open_evidence(&study)?)?.exposures,
            Some(Action::Record { kind, dir, note, family, who }) => {
                let package = rsilab_scenario::load(&dir, &Overrides::default())?;
                let (development, protected) = (package.plan.development.families(), package.plan.protected.families());
                if let Some(unknown) = family
                    .iter()
                    .find(|name| !development.contains(name.as_str()) && !protected.contains(name.as_str()))
                {
                    bail!("{} has no family {unknown:?}; its scenario.yaml lists them", dir.display());
                }
                ensure!(
                    !family.is_empty() || !protected.is_empty(),
                    "{} has no final families; name one with --family",
                    dir.display()
                );
                let chosen = |name: &String| {
                    if family.is_empty() { protected.contains(name.as_str()) } else { family.contains(name) }
                };
                let materials: [Material; 2] =
                    [&package.development, &package.protected].map(|all| all.only(|case| chosen(&case.family)));
                let kind = match kind {
                    Kind::Saw => ExposureKind::Saw,
                    Kind::Changed => ExposureKind::Changed,
                    Kind::Public => ExposureKind::Public,
                };
                home.user = who.unwrap_or(home.user);
                entries.push(rsilab_runner::record_exposure(
                    &home,
                    kind,
                    package.provenance.scenario_id.clone(),
                    &materials,
                    note,
                )?);
            }
        }
        let line = |entry: &rsilab_record::Exposure| {
            let note = entry.note.as_ref().map_or(String::new(), |note| format!(": {note}"));
            let what = format!("{}, {} families of {:?}{note}", entry.who, entry.families.len(), entry.scenario);
            paragraph(&format!("{}  {:<9}  ", entry.when, entry.kind.to_string()), &what)
        };
        let empty = format!("The ledger in {} is empty.", home.folder.display());
        Output::new(if entries.is_empty() { empty } else { entries.iter().map(line).collect() }, &entries)
    }
}
