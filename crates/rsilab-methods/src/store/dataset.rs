//! Proofwild's paged data set. A page costs a few index look-ups for each object on it, however large the node is.

use std::fmt;
use std::str::FromStr;

use rusqlite::{Connection, OptionalExtension, params};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Store, object_from_row};
use crate::wire::literal;
use crate::{Error, Id, Kind, Result};

pub(crate) const DEFAULT_LIMIT: usize = 32;
pub(crate) const MAX_LIMIT: usize = 64;

literal!(DatasetProtocol = "proofwild-labs-method-dataset/1");

/// A place in the order by kind and then by id. It need not be a stored object's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cursor {
    rank: usize,
    id: Id,
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parsed = match (text.as_bytes(), text.get(2..).map(str::parse)) {
            ([rank @ b'0'..=b'4', b':', ..], Some(Ok(id))) => Some(Self { rank: usize::from(rank - b'0'), id }),
            _ => None,
        };
        parsed.ok_or_else(|| Error::Invalid("a cursor is a digit from 0 to 4, a colon and an id".into()))
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.rank, self.id)
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct DatasetPage {
    protocol: DatasetProtocol,
    authority: bool,
    cursor: Option<String>,
    pub next_cursor: Option<String>,
    tasks: Vec<Listed>,
    proposals: Vec<Listed>,
    critiques: Vec<Listed>,
    evaluations: Vec<Listed>,
    models: Vec<Listed>,
    preference_pairs: Vec<PreferencePair>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Listed {
    pub id: Id,
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub value: Box<RawValue>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PreferencePair {
    pub task_id: Id,
    pub preferred_proposal_id: Id,
    pub rejected_proposal_id: Id,
    pub preferred_evaluation_id: Id,
    pub rejected_evaluation_id: Id,
}

impl DatasetPage {
    /// In the order of [`Kind::DATASET`].
    pub fn lists(&mut self) -> [&mut Vec<Listed>; 5] {
        [&mut self.tasks, &mut self.proposals, &mut self.critiques, &mut self.evaluations, &mut self.models]
    }
}

impl Store {
    pub fn dataset_page(&self, cursor: Option<Cursor>, limit: usize) -> Result<DatasetPage> {
        check_limit(limit)?;
        self.read(|reader| read_page(&*reader.transaction()?, cursor, limit))
    }
}

pub(crate) fn check_limit(limit: usize) -> Result<()> {
    match limit {
        1..=MAX_LIMIT => Ok(()),
        _ => Err(Error::Limit(format!("`limit` is an integer from 1 to {MAX_LIMIT}"))),
    }
}

fn read_page(reader: &Connection, cursor: Option<Cursor>, limit: usize) -> rusqlite::Result<DatasetPage> {
    const SQL: &str =
        "SELECT id, kind, value, task, subject, energy FROM objects WHERE kind = ? AND id > ? ORDER BY id";
    let mut statement = reader.prepare_cached(SQL)?;
    let mut page = DatasetPage { cursor: cursor.map(|cursor| cursor.to_string()), ..DatasetPage::default() };
    let mut count = 0;
    let mut last = None;
    'kinds: for (rank, kind) in Kind::DATASET.into_iter().enumerate().skip(cursor.map_or(0, |cursor| cursor.rank)) {
        let after = cursor.as_ref().filter(|cursor| cursor.rank == rank).map_or(&[][..], |cursor| cursor.id.digest());
        let mut rows = statement.query(params![kind, after])?;
        while let Some(row) = rows.next()? {
            if count == limit {
                page.next_cursor = last.map(|last: Cursor| last.to_string());
                break 'kinds;
            }
            let object = object_from_row(row)?;
            if kind == Kind::MethodEvaluation {
                page.preference_pairs.extend(pair_with_better_neighbour(
                    reader,
                    object.id,
                    row.get(3)?,
                    row.get(4)?,
                    row.get(5)?,
                )?);
            }
            count += 1;
            last = Some(Cursor { rank, id: object.id });
            page.lists()[rank].push(Listed { id: object.id, value: object.value });
        }
    }
    page.preference_pairs.sort_by_key(|pair| (pair.task_id, pair.preferred_evaluation_id));
    Ok(page)
}

/// Pairs an evaluation with the one before it in the order by energy and id. `None` if it is first, or they tie.
fn pair_with_better_neighbour(
    reader: &Connection,
    id: Id,
    task_id: Id,
    proposal_id: Id,
    energy: i64,
) -> rusqlite::Result<Option<PreferencePair>> {
    const SQL: &str = "SELECT id, subject, energy FROM objects INDEXED BY by_energy
                       WHERE kind = 'method_evaluation' AND task = ? AND (energy, id) < (?, ?)
                       ORDER BY energy DESC, id DESC LIMIT 1";
    let neighbour = reader.prepare_cached(SQL)?.query_row(params![task_id, energy, id], |row| {
        let pair = PreferencePair {
            task_id,
            preferred_evaluation_id: row.get(0)?,
            preferred_proposal_id: row.get(1)?,
            rejected_evaluation_id: id,
            rejected_proposal_id: proposal_id,
        };
        Ok((row.get::<_, i64>(2)? < energy).then_some(pair))
    });
    Ok(neighbour.optional()?.flatten())
}
