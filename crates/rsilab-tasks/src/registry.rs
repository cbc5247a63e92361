//! A task kind as a value, so that kinds of different types fit in one list.

use std::any::Any;

use rsilab_input::Error;
use schemars::{Schema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::{RawValue, to_raw_value};

use crate::leakage::{Duplicate, Listed, Match};
use crate::{Dataset, Declaration, KINDS, ReferenceMethod, Source, TaskKind};

/// The functions of [`TaskKind`] that a trait object cannot have.
pub struct Kind {
    pub name: fn() -> &'static str,
    /// Of its section of `source_manifest`.
    pub schema: fn(&mut SchemaGenerator) -> Schema,
    pub load: fn(&Declaration<'_>) -> Result<Source, Error>,
    pub reference_method: fn() -> Option<Box<dyn ReferenceMethod>>,
    pub(crate) same_data: fn(&Listed<'_>, &Listed<'_>) -> Vec<Match>,
    pub(crate) duplicates: for<'a> fn(&[&'a Dataset]) -> Vec<Duplicate<'a>>,
    pub(crate) from_json: fn(&RawValue) -> serde_json::Result<Dataset>,
    pub(crate) to_json: fn(&dyn Any) -> serde_json::Result<Box<RawValue>>,
}

impl Kind {
    pub const fn of<T: TaskKind + Serialize + DeserializeOwned>() -> Self {
        Self {
            name: T::name,
            schema: SchemaGenerator::subschema_for::<T::Section>,
            load: |declaration| T::load(declaration.section()?, declaration),
            reference_method: T::reference_method,
            same_data: T::same_data,
            duplicates: duplicates::<T>,
            from_json: |json| serde_json::from_str::<T>(json.get()).map(Dataset::new),
            to_json: |data| to_raw_value(&data.downcast_ref::<T>()),
        }
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        KINDS.iter().find(|kind| (kind.name)() == name)
    }

    /// All the names, as in "a, b and c".
    pub fn all_names() -> String {
        let mut names: Vec<&str> = KINDS.iter().map(|kind| (kind.name)()).collect();
        let last = names.pop().unwrap_or_default();
        format!("{} and {last}", names.join(", "))
    }
}

fn duplicates<'a, T: TaskKind>(sides: &[&'a Dataset]) -> Vec<Duplicate<'a>> {
    T::duplicates(&sides.iter().filter_map(|side| side.downcast()).collect::<Vec<_>>())
}
