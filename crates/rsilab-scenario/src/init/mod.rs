//! Writes a scenario folder that runs as it is.
//!
//! Invariant: everything proposed from outcomes (the margin, the failure score) comes from development families only.

pub mod folder;
pub mod split;
pub mod template;

use std::path::Path;

use rsilab_input::wording::{count, some_of};
use rsilab_input::{Error, bounds, files};
use rsilab_record::File;
pub use rsilab_systems::Starter;
use rsilab_tasks::init::{InitRequest, NewSource, StartingCode, name_of_copy};
use rsilab_tasks::leakage;
use serde::Serialize;

use self::split::Split;
use crate::format::{FILE_NAME, FreeForm, Problem, SourceManifest};
use crate::load;

const MAX_LISTED_DUPLICATES: usize = 20;

#[derive(Clone, Debug, Serialize)]
pub struct Initialised {
    /// The path of `scenario.yaml`.
    pub scenario: String,
    pub judge: &'static str,
    pub groups: usize,
    pub families: usize,
    pub development: Vec<String>,
    #[serde(rename = "final")]
    pub held_out: Vec<String>,
    /// Families that hold the same data, and now go by the first name of their list.
    pub merged: Vec<Vec<String>>,
    pub workspaces: usize,
    pub queries_per_case: u64,
    pub margin: f64,
    pub failure_score: Option<f64>,
    /// All of this and any warnings, as sentences for the terminal.
    pub lines: Vec<String>,
    /// A few development cases as they were read, each as its labelled parts.
    #[serde(skip)]
    pub examples: Vec<Vec<(&'static str, String)>>,
}

pub fn init(
    dir: &Path,
    request: &dyn InitRequest,
    starter: &dyn Fn(StartingCode) -> Starter,
) -> Result<Initialised, Error> {
    folder::refuse_existing(dir)?;
    let NewSource { mut source, section, data_file, mut copies, origin, is_one_family } = request.read()?;
    let merged = if is_one_family { Vec::new() } else { leakage::duplicate_families(&source.dataset) };
    let same_family = if is_one_family { vec![source.families().into_iter().collect()] } else { merged.clone() };
    source.merge(&same_family);
    let split = Split::draw(&source);
    let development = source.side(&split.development.iter().cloned().collect());
    let proposal = request.propose(&development)?;
    let starter = &starter(request.starting_code(&development));

    let mut lines = source.summary.clone();
    lines.extend(duplicate_lines(&merged));
    lines.push(load::split_sentence(split.development.len(), split.held_out.len()));
    lines.extend(split.limit(&source));
    lines.push(split.workspace_sentence());
    lines.extend(proposal.lines.iter().chain(&source.warnings).cloned());
    let initialised = Initialised {
        scenario: dir.join(FILE_NAME).display().to_string(),
        judge: source.dataset.kind_name(),
        groups: source.dataset.cases().len(),
        families: split.development.len() + split.held_out.len(),
        development: split.development.clone(),
        held_out: split.held_out.clone(),
        merged,
        workspaces: split.query.len(),
        queries_per_case: proposal.queries_per_case,
        margin: proposal.margin,
        failure_score: proposal.failure_score,
        lines,
        examples: proposal.examples,
    };

    let problem = Problem {
        description: Some(proposal.description),
        outcome: proposal.outcome,
        unit: proposal.unit,
        direction: proposal.direction,
        failure_score: proposal.failure_score,
        settings: FreeForm::new(),
    };
    let manifest = SourceManifest { same_family, origin, ..SourceManifest::new(&source.dataset, section) };
    let mut scenario = template::scenario(dir, problem, manifest, &source.dataset, split, starter);
    scenario.feedback_contract.queries_per_case = Some(proposal.queries_per_case);
    scenario.analysis_plan.smallest_meaningful_effect = Some(proposal.margin);
    if let Some(path) = data_file {
        copies.insert(name_of_copy(&path), File::new(files::read(&path, bounds::TABLE_BYTES)?));
    }
    folder::write(dir, &scenario, starter, copies)?;
    Ok(initialised)
}

fn duplicate_lines(merged: &[Vec<String>]) -> Vec<String> {
    let mut lines = Vec::new();
    for names in merged.iter().take(MAX_LISTED_DUPLICATES) {
        lines.push(format!("{} hold duplicate or near-duplicate records, so they are one family.", some_of(names, 8)));
    }
    if merged.len() > MAX_LISTED_DUPLICATES {
        let rest = count(merged.len() - MAX_LISTED_DUPLICATES, "more set");
        lines.push(format!("{rest} of duplicates are listed under `same_family`."));
    }
    lines
}
