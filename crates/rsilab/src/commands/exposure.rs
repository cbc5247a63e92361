//! `rsilab exposure`.

use std::path::PathBuf;

use anyhow::{bail, ensure};
use clap::{Args, Subcommand, ValueEnum};
use rsilab_record::ExposureKind;
use rsilab_report::paragraph;
use rsilab_scenario::Overrides;
use rsilab_store::{LedgerFault, LedgerItem, open_evidence};
use rsilab_tasks::Dataset;
use serde::Serialize;

use crate::environment::home;
use crate::output::{Output, say};
use crate::reading;

const COUNTS_FOR_ALL: &str = "Without --after, this also counts against studies that were assessed on these families.";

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
        /// It happened only after this study's results were in, so that study keeps its standing
        #[arg(long, value_name = "STUDY")]
        after: Option<PathBuf>,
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

#[derive(Serialize)]
#[serde(untagged)]
enum Row {
    Entry(Box<rsilab_record::Exposure>),
    Fault {
        #[serde(flatten)]
        fault: LedgerFault,
        note: String,
    },
}

impl From<LedgerItem> for Row {
    fn from(item: LedgerItem) -> Self {
        match item {
            LedgerItem::Entry(entry) => Self::Entry(Box::new(entry.exposure)),
            LedgerItem::Fault(fault) => Self::Fault { fault, note: fault.to_string() },
        }
    }
}

impl Row {
    fn in_words(&self) -> String {
        match self {
            Self::Entry(entry) => {
                let note = entry.note.as_ref().map_or(String::new(), |note| format!(": {note}"));
                let families = match entry.families.len() {
                    0 => String::new(),
                    count => format!("{count} families of "),
                };
                let plan = match entry.study.map(|id| id.short()) {
                    None => String::new(),
                    Some(_) if entry.is_pilot => ", a pilot".to_owned(),
                    Some(id) if entry.kind.is_admission() => format!(", after the results of plan {id}"),
                    Some(id) => format!(", plan {id}"),
                };
                let what = format!("{}, {families}{:?}{plan}{note}", entry.who, entry.scenario);
                paragraph(&format!("{}  {:<10}  ", entry.when, entry.kind.to_string()), &what)
            }
            Self::Fault { note, .. } => {
                paragraph("warning: ", &format!("{note} Until then, new assessments are exploratory."))
            }
        }
    }
}

impl Exposure {
    pub fn run(self) -> anyhow::Result<Output> {
        let mut home = home()?;
        let mut rows = Vec::new();
        match self.action {
            None | Some(Action::List { study: None }) => home.list_ledger(|item| rows.push(Row::from(item)))?,
            Some(Action::List { study: Some(study) }) => {
                rows.extend(
                    reading::audit(&*open_evidence(&study)?)?.exposures.into_iter().map(Box::new).map(Row::Entry),
                );
            }
            Some(Action::Record { kind, dir, note, family, who, after }) => {
                let package = rsilab_scenario::load(&dir, &Overrides::default())?;
                let (development, held_out) = (package.plan.development.families(), package.plan.held_out.families());
                if let Some(unknown) =
                    family.iter().find(|name| !development.contains(name.as_str()) && !held_out.contains(name.as_str()))
                {
                    bail!("{} has no family {unknown:?}; its scenario.yaml lists them", dir.display());
                }
                ensure!(
                    !family.is_empty() || !held_out.is_empty(),
                    "{} has no final families; name one with --family",
                    dir.display()
                );
                let chosen = |name: &String| {
                    if family.is_empty() { held_out.contains(name.as_str()) } else { family.contains(name) }
                };
                let datasets: [Dataset; 2] =
                    [&package.development, &package.held_out].map(|all| all.only(&|case| chosen(&case.family)));
                let kind = match kind {
                    Kind::Saw => ExposureKind::Saw,
                    Kind::Changed => ExposureKind::Changed,
                    Kind::Public => ExposureKind::Public,
                };
                let after = after.map(|study| open_evidence(&study)).transpose()?;
                home.user = who.unwrap_or(home.user);
                rows.push(Row::Entry(Box::new(rsilab_runner::record_exposure(
                    &home,
                    kind,
                    package.provenance.scenario_id.clone(),
                    &datasets,
                    note,
                    after.as_deref(),
                )?)));
                if after.is_none() {
                    say(&paragraph("", COUNTS_FOR_ALL));
                }
            }
        }
        let empty = format!("The ledger in {} is empty.", home.folder.display());
        Output::new(if rows.is_empty() { empty } else { rows.iter().map(Row::in_words).collect() }, &rows)
    }
}
