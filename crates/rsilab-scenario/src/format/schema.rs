//! The format as a JSON Schema, for editors and other tools.

use rsilab_record::Arm;
use serde_json::{Map, Value, json};

use super::{Field, Kind, VERSION, fields};

/// The text of `scenario.schema.json`.
pub fn schema() -> String {
    let mut root = of_kind(Kind::Section(fields::SCENARIO));
    root["$schema"] = "https://json-schema.org/draft/2020-12/schema".into();
    root["title"] = "rsilab scenario".into();
    root.sort_all_objects();
    format!("{root:#}\n")
}

fn of_kind(kind: Kind) -> Value {
    match kind {
        Kind::Version => json!({ "const": VERSION }),
        Kind::Text | Kind::Name => json!({ "type": ["string", "number"] }),
        Kind::Flag => json!({ "type": "boolean" }),
        Kind::Whole(least, most) => json!({ "type": "integer", "minimum": least, "maximum": most }),
        Kind::Number(least, most) => json!({ "type": "number", "minimum": least, "maximum": most }),
        Kind::Choice(choices) => json!({ "enum": choices }),
        Kind::Arm => json!({ "enum": Arm::ALL }),
        Kind::FreeForm => json!({ "type": "object" }),
        Kind::List(item) => json!({ "type": "array", "items": of_kind(*item) }),
        Kind::Section(fields) => {
            let properties: Map<_, _> = fields.iter().map(|field| (field.key.into(), of_field(field))).collect();
            let required: Vec<_> = fields.iter().filter(|field| field.required).map(|field| field.key).collect();
            json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
        }
    }
}

fn of_field(field: &Field) -> Value {
    let others =
        [(field.auto, "auto".into()), (field.blocks.is_some(), "unknown".into()), (!field.required, Value::Null)];
    let others: Vec<Value> = others.into_iter().filter_map(|(allowed, value)| allowed.then_some(value)).collect();
    let mut schema = of_kind(field.kind);
    if !others.is_empty() {
        schema = json!({ "anyOf": [schema, { "enum": others }] });
    }
    schema["description"] = field.about.into();
    schema
}
