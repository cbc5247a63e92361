//! The system under study: program, improver and history.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::{Artifact, ContentId};

/// A program or an improver: text by relative path.
pub type Files = BTreeMap<String, String>;

/// Files with the id of their artifact.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Code {
    pub id: ContentId,
    pub files: Arc<Files>,
}

impl Code {
    pub fn new(files: Files) -> serde_json::Result<Self> {
        Ok(Self { id: Artifact::json(&files)?.id, files: Arc::new(files) })
    }
}

/// What a program puts to its judge, as a query or as its recommendation.
#[derive(Clone, Debug, PartialEq)]
pub enum Choice {
    Integer(i64),
    Number(f64),
    /// Each is 1 or -1.
    Signs(Vec<i8>),
    Text(String),
    /// Any other list, dict or truth value, or a whole number with too many digits for the above.
    Other(Value),
}

impl Choice {
    /// `None` for null, which is what a program that forgot to answer returns.
    pub fn from_json(value: Value) -> Option<Self> {
        let sign = |item: &Value| item.as_i64().filter(|sign| matches!(sign, 1 | -1)).map(|sign| sign as i8);
        Some(match value {
            Value::Null => return None,
            Value::String(text) => Self::Text(text),
            Value::Number(number) => match number.as_i64() {
                Some(integer) => Self::Integer(integer),
                None if number.as_str().contains(['.', 'e', 'E']) => Self::Number(number.as_f64()?),
                None => Self::Other(number.into()),
            },
            Value::Array(items) => {
                items.iter().map(sign).collect::<Option<_>>().map_or(Self::Other(items.into()), Self::Signs)
            }
            other => Self::Other(other),
        })
    }

    pub fn to_json(&self) -> Value {
        match self {
            Self::Integer(number) => (*number).into(),
            Self::Number(number) => (*number).into(),
            Self::Signs(signs) => signs.as_slice().into(),
            Self::Text(text) => text.as_str().into(),
            Self::Other(value) => value.clone(),
        }
    }
}

/// One entry of a history, as the exact JSON text that was remembered.
pub type Entry = Arc<RawValue>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Program,
    Improver,
    History,
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Program => "program",
            Self::Improver => "improver",
            Self::History => "history",
        })
    }
}

/// One snapshot. `program` and `improver` name artifacts; `history` is the chained id of the entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct System {
    pub program: ContentId,
    pub improver: ContentId,
    pub history: ContentId,
}

impl System {
    /// The contract's `system_version`.
    pub fn version(&self) -> ContentId {
        self.program.then(self.improver).then(self.history)
    }
}
