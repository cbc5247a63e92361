//! What a task kind gives `rsilab init`. A kind that lacks it still runs, from a scenario written by hand.

use std::path::{Path, PathBuf};

use rsilab_input::{Error, files};
use rsilab_record::{Direction, Tree};
use serde_json::Value;

use crate::{Dataset, Source};

/// The flags of `init` for one kind.
pub trait InitRequest {
    fn read(&self) -> Result<NewSource, Error>;

    /// It sees only development cases, so that nothing in a scenario is chosen from final outcomes.
    fn propose(&self, development: &Dataset) -> Result<Proposal, Error>;

    fn starting_code(&self, development: &Dataset) -> StartingCode;
}

/// The data of a new scenario, and what its `source_manifest` says of it.
pub struct NewSource {
    pub source: Source,
    /// The kind's section.
    pub section: Value,
    /// A file to copy into the scenario, under [`name_of_copy`].
    pub data_file: Option<PathBuf>,
    /// Further files of the scenario, by their names there.
    pub copies: Tree,
    pub origin: Option<String>,
    /// All cases are related, though the data does not say so.
    pub is_one_family: bool,
}

pub struct Proposal {
    pub description: String,
    pub outcome: String,
    pub unit: Option<String>,
    pub direction: Direction,
    /// `None` is `auto`.
    pub failure_score: Option<f64>,
    pub queries_per_case: u64,
    pub margin: f64,
    /// The reasons, as sentences for the terminal.
    pub lines: Vec<String>,
    /// A few development cases as they were read, each as its labelled parts.
    pub examples: Vec<Vec<(&'static str, String)>>,
}

/// The parts of a starting system that differ from kind to kind.
#[derive(Clone, Copy)]
pub struct StartingCode {
    pub starlark_program: &'static str,
    pub starlark_improver: StarlarkImprover,
    pub python_program: &'static str,
    /// The instructions that it sends a model, if it asks one.
    pub python_prompt: Option<&'static str>,
}

#[derive(Clone, Copy)]
pub enum StarlarkImprover {
    /// The one that most kinds share, with the part of it that learns from the development cases.
    Common {
        study: &'static str,
    },
    Own {
        improver: &'static str,
        rival: Option<FrozenRival>,
    },
}

/// Another improver, which runs frozen in an arm of its own.
#[derive(Clone, Copy, Debug)]
pub struct FrozenRival {
    pub name: &'static str,
    pub description: &'static str,
    pub improver: &'static str,
}

impl FrozenRival {
    pub fn file_name(&self) -> String {
        format!("{}.star", self.name)
    }
}

impl NewSource {
    pub(crate) fn new(source: Source, section: Value) -> Self {
        Self { source, section, data_file: None, copies: Tree::new(), origin: None, is_one_family: false }
    }
}

impl Proposal {
    /// For an outcome that is better when higher, and never negative.
    pub(crate) fn maximising(description: &str, outcome: &str, queries_per_case: u64, margin: f64) -> Self {
        Self {
            description: description.into(),
            outcome: outcome.into(),
            unit: None,
            direction: Direction::Maximize,
            failure_score: Some(0.0),
            queries_per_case,
            margin,
            lines: vec![format!("Proposed margin: {margin} in {outcome}. A failed case scores 0.")],
            examples: Vec::new(),
        }
    }
}

pub fn name_of_copy(data_file: &Path) -> String {
    let extension = files::extension(data_file);
    let is_usable = !extension.is_empty() && extension.chars().all(|letter| letter.is_ascii_alphanumeric());
    format!("data.{}", if is_usable { &extension } else { "csv" })
}
