//! What a researcher needs from a node, be it a folder or a URL.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::{Error, Id, Kind, Result};

pub const MAX_LOG_PAGE: usize = 256;

pub trait Node {
    fn get(&self, id: Id) -> Result<Option<Stored>>;
    fn get_all(&self, ids: &[Id]) -> Result<Vec<Option<Stored>>> {
        ids.iter().map(|&id| self.get(id)).collect()
    }
    /// Checks an object and stores it durably. Storing it again changes nothing.
    fn put(&self, kind: Kind, value: &Value) -> Result<Id>;
    /// Objects in the order of their arrival, so that each follows those it names.
    fn log(&self, query: &LogQuery) -> Result<LogPage>;
}

/// A type that a node stores under one of `KINDS`.
pub trait Object: Serialize + DeserializeOwned {
    const NOUN: &'static str;
    const KINDS: &'static [Kind];

    fn kind(&self) -> Kind {
        Self::KINDS[0]
    }
}

macro_rules! object {
    ($name:ty, $noun:literal, $kind:ident) => {
        impl $crate::node::Object for $name {
            const NOUN: &'static str = $noun;
            const KINDS: &'static [$crate::Kind] = &[$crate::Kind::$kind];
        }
    };
}
pub(crate) use object;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Stored {
    pub id: Id,
    pub kind: Kind,
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub value: Box<RawValue>,
}

impl Stored {
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_str(self.value.get())?)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    pub position: u64,
    /// Absent for what belongs to no one task, such as a model.
    pub task_id: Option<Id>,
    pub object: Stored,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct LogQuery {
    pub after: u64,
    /// Lists nothing stored after this position, so that pages stay consistent.
    pub state: Option<u64>,
    pub task: Option<Id>,
    pub kind: Option<Kind>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct LogPage {
    /// The state asked for, or else the position of the newest object.
    pub state: u64,
    /// Empty at the end of the log.
    pub entries: Vec<Entry>,
}

pub fn load<T: Object>(node: &dyn Node, id: Id) -> Result<T> {
    parse_stored(id, node.get(id)?)
}

pub fn load_all<T: Object>(node: &dyn Node, ids: &[Id]) -> Result<Vec<T>> {
    ids.iter().zip(node.get_all(ids)?).map(|(&id, stored)| parse_stored(id, stored)).collect()
}

fn parse_stored<T: Object>(id: Id, stored: Option<Stored>) -> Result<T> {
    stored.filter(|stored| T::KINDS.contains(&stored.kind)).ok_or(Error::Missing { what: T::NOUN, id })?.parse()
}

pub fn save<T: Object>(node: &dyn Node, object: &T) -> Result<Id> {
    node.put(object.kind(), &serde_json::to_value(object)?)
}

/// Visits every matching entry, and returns the state that it read. Objects stored during the scan are left out.
pub fn scan(node: &dyn Node, mut query: LogQuery, mut visit: impl FnMut(Entry) -> Result<()>) -> Result<u64> {
    loop {
        let page = node.log(&query)?;
        let state = *query.state.get_or_insert(page.state);
        if page.entries.is_empty() {
            return Ok(state);
        }
        for entry in page.entries {
            if entry.position <= query.after || entry.position > state {
                return Err(Error::Connection("the node's log is out of order".into()));
            }
            query.after = entry.position;
            visit(entry)?;
        }
    }
}
