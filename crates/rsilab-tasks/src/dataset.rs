//! The cases of any task kind, with their true outcomes.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::de::{DeserializeOwned, Error as _};
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::{Kind, TaskKind};

/// Cheap to clone, and has the methods of [`TaskKind`]. In JSON it is an object whose one key is the kind's name.
#[derive(Clone)]
pub struct Dataset {
    kind: &'static Kind,
    data: Arc<dyn TaskKind>,
}

impl Dataset {
    pub fn new<T: TaskKind + Serialize + DeserializeOwned>(data: T) -> Self {
        Self { kind: const { &Kind::of::<T>() }, data: Arc::new(data) }
    }

    pub fn kind(&self) -> &'static Kind {
        self.kind
    }

    pub fn kind_name(&self) -> &'static str {
        (self.kind.name)()
    }

    /// `None` if it is of another kind.
    pub fn downcast<T: TaskKind>(&self) -> Option<&T> {
        (&*self.data as &dyn Any).downcast_ref()
    }

    /// The same cases, with some families under other names.
    pub(crate) fn with_families_renamed(&self, new_names: &BTreeMap<String, String>) -> Self {
        let mut copy = self.only(&|_| true);
        let data = Arc::get_mut(&mut copy.data).expect("a new copy is not shared");
        for case in data.cases_mut() {
            if let Some(name) = new_names.get(&case.family) {
                case.family.clone_from(name);
            }
        }
        copy
    }
}

impl Deref for Dataset {
    type Target = dyn TaskKind;

    fn deref(&self) -> &Self::Target {
        &*self.data
    }
}

impl fmt::Debug for Dataset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.data.fmt(f)
    }
}

impl Serialize for Dataset {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let json = (self.kind.to_json)(&*self.data).map_err(S::Error::custom)?;
        serializer.collect_map([(self.kind_name(), json)])
    }
}

impl<'de> Deserialize<'de> for Dataset {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let entries = Vec::from_iter(BTreeMap::<String, Box<RawValue>>::deserialize(deserializer)?);
        let [(name, json)] = &entries[..] else {
            return Err(D::Error::custom("a dataset has one key, the name of its task kind"));
        };
        let Some(kind) = Kind::named(name) else {
            let known = Kind::all_names();
            return Err(D::Error::custom(format!("this rsilab has no task kind {name:?}, only {known}")));
        };
        (kind.from_json)(json).map_err(D::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_form_reads_back_byte_for_byte() {
        let case = r#""case":{"id":"a","family":"f","features":{"x":1.0}}"#;
        for json in [
            format!(r#"{{"pool":{{"candidates":[{{"c":0.5}}],"groups":[{{{case},"cells":[[0,[1.5,2.0]]]}}]}}}}"#),
            format!(r#"{{"labs":[{{{case},"length":13}}]}}"#),
            format!(r#"{{"answers":[{{{case},"checker":{{"exact":{{"answer":"B"}}}}}}]}}"#),
            format!(r#"{{"command":[{{{case},"files":{{"a.sh":"true"}},"driver":{{"command":"sh a.sh"}}}}]}}"#),
        ] {
            let dataset: Dataset = serde_json::from_str(&json).unwrap();
            assert_eq!(dataset.cases()[0].family, "f");
            assert_eq!(serde_json::to_string(&dataset).unwrap(), json);
        }
    }

    #[test]
    fn another_shape_or_kind_is_refused_by_name() {
        for (json, cause) in [
            ("{}", "one key"),
            (r#"{"labs":[],"answers":[]}"#, "one key"),
            (r#"{"chess":[]}"#, "no task kind \"chess\""),
            (r#"{"labs":[{"length":3}]}"#, "missing field `case`"),
        ] {
            let message = serde_json::from_str::<Dataset>(json).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
