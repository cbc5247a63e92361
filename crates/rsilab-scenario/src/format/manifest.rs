//! `source_manifest`: where the truth comes from.

use std::borrow::Cow;
use std::collections::BTreeMap;

use rsilab_input::key;
use rsilab_tasks::{Dataset, KINDS};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{NO_CLAIMS, UNSEEN};

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SourceManifest {
    #[serde(flatten)]
    pub task: TaskSections,
    /// Lists of families that count as one, under the first name in each list.
    pub same_family: Vec<Vec<String>>,
    /// Pairs [derived, source] of groups or families. A chain across the split is a leak.
    #[schemars(transform = key::or_unknown(UNSEEN))]
    pub derivations: Vec<Vec<String>>,
    /// Measured, computed or simulated, and how.
    #[schemars(transform = key::prose, transform = key::or_unknown(NO_CLAIMS))]
    pub origin: Option<String>,
    /// Who made the data, and what to cite.
    #[schemars(transform = key::prose, transform = key::or_unknown(NO_CLAIMS))]
    pub credit: Option<String>,
    /// The licence or terms of use.
    #[schemars(transform = key::prose, transform = key::or_unknown(NO_CLAIMS))]
    pub rights: Option<String>,
    /// Censoring, known errors and other things that a reader should know.
    #[schemars(transform = key::prose, transform = key::or_unknown(NO_CLAIMS))]
    pub limitations: Vec<String>,
    /// true makes a bundle withhold the outcomes.
    pub restricted: bool,
}

/// By the name of its task kind, each section that is written. A valid scenario has one.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct TaskSections(pub BTreeMap<String, Value>);

impl SourceManifest {
    /// With the section that `dataset` is read from.
    pub fn new(dataset: &Dataset, section: impl Serialize) -> Self {
        let task = TaskSections([(dataset.kind_name().to_owned(), json!(section))].into());
        Self { task, ..Self::default() }
    }
}

impl JsonSchema for TaskSections {
    fn schema_name() -> Cow<'static, str> {
        "TaskSections".into()
    }

    /// What `schemars` would derive for a struct with an optional field for each kind.
    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut properties = Map::new();
        let mut order = Vec::new();
        for kind in KINDS {
            let mut section = (kind.schema)(generator);
            section.insert("default".into(), Value::Null);
            properties.insert((kind.name)().into(), section.into());
            order.push((kind.name)());
        }
        json_schema!({ "type": "object", "properties": properties, "required": order })
    }
}
