//! The stored form of questions and their answers.

use rsilab_record::Case;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answers(pub Vec<AnswerItem>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AnswerItem {
    /// Its features hold the question.
    pub case: Case,
    pub checker: Checker,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Checker {
    Exact { answer: String },
    Numeric { value: f64, absolute_tolerance: f64, relative_tolerance: f64, unit: Option<String> },
}

impl AnswerItem {
    pub(super) fn question(&self) -> &str {
        self.case.features.get("question").and_then(|question| question.as_str()).unwrap_or("")
    }
}
