//! `source_manifest.answers`.

use rsilab_input::key;
use rsilab_input::table::TableSource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{EnumString, VariantNames};

/// Questions with known answers.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AnswersSource {
    #[serde(flatten)]
    pub table: TableSource,
    /// A published test split in the same shape, which is then the final side.
    #[serde(rename = "final")]
    pub final_file: Option<String>,
    /// The column of questions.
    #[schemars(transform = key::or_auto)]
    pub question: Option<String>,
    /// Columns that the program sees beside the question, such as a passage.
    #[schemars(transform = key::or_auto)]
    pub context: Option<Vec<String>>,
    /// The columns of the options, or the one that lists them.
    #[schemars(transform = key::or_auto)]
    pub choices: Option<Vec<String>>,
    /// The column of right answers. Where there are several, each is accepted.
    #[schemars(transform = key::or_auto)]
    pub answer: Option<Vec<String>>,
    /// How an answer names its option: letter, text, from-0 or from-1.
    #[schemars(transform = key::or_auto)]
    pub key: Option<KeyKind>,
    /// What stands between several accepted answers in one cell, or none.
    #[schemars(transform = key::or_auto)]
    pub separator: Option<String>,
    /// The column that names the items. Without one, they are named by a hash of their text.
    #[schemars(transform = key::or_auto)]
    pub id: Option<String>,
    /// The column that ties related items together, so that they stay on one side.
    #[schemars(transform = key::or_auto)]
    pub family: Option<String>,
    /// For items that name none: lenient forgives an answer's form, and exact and numeric do not.
    #[schemars(transform = key::or_auto)]
    pub checker: Option<CheckerName>,
    /// Uses only this many items of each file, drawn by a hash of their text.
    #[schemars(range(min = 1))]
    pub sample: Option<u32>,
    /// Your own code, which scores every answer in the checker's place.
    pub scorer: Option<ScorerSource>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, EnumString, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum KeyKind {
    Letter,
    Text,
    #[serde(rename = "from-0")]
    #[strum(serialize = "from-0")]
    FromZero,
    #[serde(rename = "from-1")]
    #[strum(serialize = "from-1")]
    FromOne,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, EnumString, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum CheckerName {
    Lenient,
    Exact,
    Numeric,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ScorerSource {
    /// Its code and data, as files or folders. No program or improver sees them.
    #[schemars(transform = key::required)]
    pub files: Vec<String>,
    /// A Python function of (item, answer), as FILE:NAME.
    pub function: Option<String>,
    /// In its place, a shell command that reads {item, answer} and prints {score, feedback}, as JSON.
    pub run: Option<String>,
}
