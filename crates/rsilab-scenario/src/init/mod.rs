//! Writes a scenario folder that runs as it is.
//!
//! Invariant: everything proposed from outcomes (the margin, the failure score) comes from development families only.

pub mod folder;
mod propose;
pub mod split;
pub mod template;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rsilab_input::table::{Decimal, tidy};
use rsilab_input::wording::{count, some_of};
use rsilab_input::{Error, files};
use rsilab_record::{Direction, JudgeKind};
pub use rsilab_systems::Starter;
use serde::Serialize;

use self::propose::Proposal;
use self::split::Split;
use crate::format::*;
use crate::source::{self, Source};
use crate::{defaults, leakage, load};

#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "one value is made for each command")]
pub enum InitRequest {
    Labs,
    Pool(PoolRequest),
    Answers { file: PathBuf },
}

#[derive(Clone, Debug, Default)]
pub struct PoolRequest {
    pub file: PathBuf,
    pub group: Vec<String>,
    pub family: Option<String>,
    /// `--one-family`: all groups are related, though no column says so.
    pub one_family: bool,
    pub candidate: Vec<String>,
    /// The outcome's column; for a wide table, only what to call the outcome.
    pub outcome: Option<String>,
    /// Columns that describe a group, and that a program may see.
    pub features: Vec<String>,
    pub wide: bool,
    pub minimize: bool,
    pub queries: Option<u64>,
    pub sheet: Option<String>,
    /// `--header-row`: the row that names the columns, or 0 if none does.
    pub header_row: Option<u32>,
    /// `--decimal`: settles whether `1,234` is above a thousand.
    pub decimal: Option<Decimal>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Initialised {
    /// The path of `scenario.yaml`.
    pub scenario: String,
    pub judge: JudgeKind,
    pub groups: usize,
    pub families: usize,
    pub development: Vec<String>,
    #[serde(rename = "final")]
    pub held_out: Vec<String>,
    /// Families that hold the same material, and now go by the first name of their list.
    pub merged: Vec<Vec<String>>,
    pub workspaces: usize,
    pub queries_per_case: u64,
    pub margin: f64,
    pub failure_score: f64,
    /// All of this and any warnings, as sentences for the terminal.
    pub lines: Vec<String>,
}

pub fn init(dir: &Path, request: &InitRequest, starter: &Starter) -> Result<Initialised, Error> {
    folder::refuse_existing(dir)?;
    let (mut manifest, mut source, data) = read_source(request)?;
    let one_family = matches!(request, InitRequest::Pool(pool) if pool.one_family);
    let merged = if one_family { Vec::new() } else { leakage::duplicate_families(&source.dataset) };
    manifest.same_family = if one_family { vec![source.families().into_iter().collect()] } else { merged.clone() };
    source.merge(&manifest.same_family);
    let split = Split::draw(&source.families(), source.judge());
    let development = source.side(&split.development.iter().cloned().collect::<BTreeSet<_>>());
    let proposal = Proposal::new(request, &development)?;

    let mut lines = source.summary.clone();
    lines.extend(merged.iter().take(20).map(|names| {
        format!("{} hold duplicate or near-duplicate records, so they are one family.", some_of(names, 8))
    }));
    lines.extend(
        merged
            .get(20..)
            .filter(|rest| !rest.is_empty())
            .map(|rest| format!("{} of duplicates are listed under `same_family`.", count(rest.len(), "more set"))),
    );
    lines.push(load::split_sentence(split.development.len(), split.held_out.len()));
    lines.extend(load::transfer_limit(&source, split.held_out.len()));
    lines.push(split.workspace_sentence());
    lines.extend(proposal.lines.iter().chain(&source.warnings).cloned());
    let initialised = Initialised {
        scenario: dir.join(FILE_NAME).display().to_string(),
        judge: source.judge(),
        groups: source.dataset.cases().len(),
        families: split.development.len() + split.held_out.len(),
        development: split.development.clone(),
        held_out: split.held_out.clone(),
        merged,
        workspaces: split.query.len(),
        queries_per_case: proposal.queries,
        margin: proposal.margin,
        failure_score: proposal.problem.failure_score,
        lines,
    };

    let mut scenario = template::scenario(dir, proposal.problem, manifest, source.judge(), split, starter);
    scenario.feedback_contract.queries_per_case = Some(proposal.queries);
    scenario.analysis_plan.smallest_meaningful_effect = Some(proposal.margin);
    let bytes = data.map(|path| files::read(path, rsilab_input::bounds::TABLE_BYTES)).transpose()?;
    let data_name = data.map(data_name).unwrap_or_default();
    let copy = bytes.as_deref().map(|bytes| (data_name.as_str(), bytes));
    folder::write(dir, &scenario, starter, copy.as_slice())?;
    Ok(initialised)
}

fn read_source(request: &InitRequest) -> Result<(Manifest, Source, Option<&Path>), Error> {
    let mut manifest = Manifest::default();
    let (source, data) = match request {
        InitRequest::Labs => {
            let labs = manifest.labs.insert(LabsSource { lengths: defaults::labs_lengths() });
            manifest.origin = Some("Computed: the judge works out each energy exactly.".into());
            (source::labs::read(&labs.lengths), None)
        }
        InitRequest::Answers { file } => {
            let answers = manifest.answers.insert(AnswersSource { file: data_name(file), ..Default::default() });
            (source::answers::read(file, answers)?, Some(file.as_path()))
        }
        InitRequest::Pool(request) => {
            let one = |name: &Option<String>| name.as_deref().map(|name| tidy(name).into_owned());
            let all = |names: &[String]| names.iter().map(|name| tidy(name).into_owned()).collect();
            let pool = manifest.pool.insert(PoolSource {
                file: data_name(&request.file),
                sheet: one(&request.sheet),
                header_row: request.header_row,
                decimal: request.decimal,
                wide: request.wide,
                group: all(&request.group),
                family: one(&request.family),
                candidate: all(&request.candidate),
                outcome: one(&request.outcome).filter(|_| !request.wide),
                features: all(&request.features),
            });
            (source::pool::read(&request.file, pool)?, Some(request.file.as_path()))
        }
    };
    Ok((manifest, source, data))
}

fn data_name(file: &Path) -> String {
    let extension = files::extension(file);
    let usable = !extension.is_empty() && extension.chars().all(|letter| letter.is_ascii_alphanumeric());
    format!("data.{}", if usable { &extension } else { "csv" })
}

impl PoolRequest {
    fn direction(&self) -> Direction {
        if self.minimize { Direction::Minimize } else { Direction::Maximize }
    }
}
