//! What a judge knows about one side of the split.
//!
//! Invariant: material is in a normal form (everything sorted, nothing unused), so its id depends on the records and
//! not on how a file spelled or ordered them. Development material holds nothing that only final groups contain.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Column name to a string, a number or null.
pub type Features = BTreeMap<String, Value>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Dataset {
    Pool(Pool),
    Labs(Vec<LabsLength>),
    Answers(Vec<AnswerItem>),
    Command(Vec<crate::CommandCase>),
}

/// One problem instance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub id: String,
    pub family: String,
    pub features: Features,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pool {
    /// Every candidate that some group offers.
    pub candidates: Vec<Features>,
    pub groups: Vec<PoolGroup>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PoolGroup {
    pub case: Case,
    pub cells: Vec<Cell>,
}

/// An index into [`Pool::candidates`] and its recorded outcomes, ascending: none if missing, several if repeated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cell(pub u32, pub Vec<f64>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LabsLength {
    /// Its features hold `length` too.
    pub case: Case,
    pub length: u32,
}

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

impl Dataset {
    pub fn cases(&self) -> Vec<&Case> {
        match self {
            Self::Pool(pool) => pool.groups.iter().map(|group| &group.case).collect(),
            Self::Labs(lengths) => lengths.iter().map(|length| &length.case).collect(),
            Self::Answers(items) => items.iter().map(|item| &item.case).collect(),
            Self::Command(tasks) => tasks.iter().map(|task| &task.case).collect(),
        }
    }

    pub fn case(&self, position: usize) -> Option<&Case> {
        match self {
            Self::Pool(pool) => pool.groups.get(position).map(|group| &group.case),
            Self::Labs(lengths) => lengths.get(position).map(|length| &length.case),
            Self::Answers(items) => items.get(position).map(|item| &item.case),
            Self::Command(tasks) => tasks.get(position).map(|task| &task.case),
        }
    }

    /// The same material with the outcomes of other cases gone.
    pub fn only(&self, keep: impl Fn(&Case) -> bool) -> Self {
        match self {
            Self::Pool(pool) => Self::Pool(Pool {
                candidates: pool.candidates.clone(),
                groups: pool.groups.iter().filter(|group| keep(&group.case)).cloned().collect(),
            }),
            Self::Labs(lengths) => Self::Labs(lengths.iter().filter(|length| keep(&length.case)).cloned().collect()),
            Self::Answers(items) => Self::Answers(items.iter().filter(|item| keep(&item.case)).cloned().collect()),
            Self::Command(tasks) => Self::Command(tasks.iter().filter(|task| keep(&task.case)).cloned().collect()),
        }
    }
}
