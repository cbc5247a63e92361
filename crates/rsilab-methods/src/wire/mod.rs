//! The JSON that nodes exchange. Invariant: every parser reads a value the same way, so it has one id.

mod scalars;
mod strict;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use scalars::{AgentId, Bits, Dec, Id, Ids, Int, Text};
pub(crate) use scalars::{checked_string, literal};
pub use strict::parse;

use crate::error::require;
use crate::{Error, Result};

/// The limit on a request's body, and on the canonical `{kind, value}` of an object.
pub const MAX_OBJECT_BYTES: usize = 131_072;

pub fn canonical(value: &impl Serialize) -> Result<Vec<u8>> {
    Ok(rsilab_record::canonical_json(value)?)
}

pub fn id_of(value: &impl Serialize) -> Result<Id> {
    Ok(Id::of(&canonical(value)?))
}

/// Reads a value that must have exactly the shape of `T`.
pub fn from_exact_json<T: Serialize + DeserializeOwned>(value: &Value) -> Result<T> {
    let typed: T = serde_path_to_error::deserialize(value).map_err(|error| Error::Invalid(error.to_string()))?;
    // Serde also takes an array for a struct and null for an absent member; either would give one object two ids.
    require_same(value, &typed, "has the wrong shape")?;
    Ok(typed)
}

pub(crate) fn require_recomputed(posted: &Value, recomputed: &impl Serialize) -> Result<()> {
    require_same(posted, recomputed, "differs from the recomputed one")
}

fn require_same(posted: &Value, expected: &impl Serialize, fault: &str) -> Result<()> {
    let expected = serde_json::to_value(expected)?;
    require!(*posted == expected, "`value{}` {fault}", first_difference(posted, &expected));
    Ok(())
}

fn first_difference(posted: &Value, expected: &Value) -> String {
    let (Value::Object(posted), Value::Object(expected)) = (posted, expected) else { return String::new() };
    let differing = posted.keys().chain(expected.keys()).find(|&key| posted.get(key) != expected.get(key));
    differing.map_or_else(String::new, |key| {
        let inner = posted.get(key).zip(expected.get(key)).map(|(a, b)| first_difference(a, b));
        format!(".{key}{}", inner.unwrap_or_default())
    })
}
