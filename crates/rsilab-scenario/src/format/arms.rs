//! The items of `controls_and_total_resources.arms`.

use rsilab_input::key;
use rsilab_record::{ArmRole, Part};
use rsilab_systems::Preset;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::FreeForm;

pub const PARTS: [Part; 3] = [Part::Program, Part::Improver, Part::History];

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum ArmItem {
    /// A preset, a built-in rival, or a folder with a system.yaml.
    Word(String),
    Own(Box<ArmSource>),
}

/// With nothing but a preset's name, it is that preset.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ArmSource {
    /// What reports and --arms call it: a letter, then letters, digits, - and _.
    #[schemars(transform = key::required)]
    pub name: String,
    /// The preset that it starts from. Without it, the preset of its role, or else frozen.
    #[schemars(schema_with = "preset")]
    pub like: Option<String>,
    /// What claims take it for. Without it, the preset's if only the name differs, or else other.
    #[schemars(with = "String", extend("enum" = roles()))]
    pub role: Option<ArmRole>,
    /// A few words for the report.
    #[schemars(transform = key::prose)]
    pub description: Option<String>,
    /// Files or folders, in place of the scenario's program.
    pub program: Option<Vec<String>>,
    /// Files or folders, in place of the scenario's improver.
    pub improver: Option<Vec<String>>,
    /// A JSON file with an array of entries, in place of the scenario's history.
    pub history: Option<String>,
    /// What its improver may edit, out of program, improver and history.
    #[schemars(schema_with = "parts")]
    pub editable: Option<Vec<Part>>,
    /// Which of those edits take effect. With editable alone, all of them.
    #[schemars(schema_with = "parts")]
    pub installs: Option<Vec<Part>>,
    /// They replace the problem's settings of the same names.
    pub settings: FreeForm,
}

impl ArmItem {
    pub fn presets(names: impl IntoIterator<Item = impl ToString>) -> Vec<Self> {
        names.into_iter().map(|name| Self::Word(name.to_string())).collect()
    }

    pub fn word(&self) -> &str {
        match self {
            Self::Word(word) => word,
            Self::Own(source) => &source.name,
        }
    }

    /// `None` for a system.
    pub fn source(&self) -> Option<ArmSource> {
        match self {
            Self::Word(word) => ArmSource::preset(word),
            Self::Own(source) => Some(ArmSource::clone(source)),
        }
    }
}

impl ArmSource {
    /// The preset of this name, in any letter case.
    pub fn preset(word: &str) -> Option<Self> {
        let name = word.to_lowercase();
        Preset::named(&name).map(|_| Self::named(&name))
    }

    pub fn named(name: impl ToString) -> Self {
        Self { name: name.to_string(), ..Self::default() }
    }

    pub fn is_only_a_name(&self) -> bool {
        *self == Self::named(&self.name)
    }
}

fn preset(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "enum": Preset::names() })
}

fn roles() -> Vec<&'static ArmRole> {
    ArmRole::VARIANTS.iter().filter(|role| **role != ArmRole::System).collect()
}

fn parts(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "type": "array", "items": { "enum": PARTS } })
}
