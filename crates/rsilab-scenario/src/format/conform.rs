//! Holds a document against the format, and finds all of its faults in one pass.

use rsilab_record::{Arm, Unknown};
use serde_json::{Map, Value};

use super::{Field, Kind, VERSION, fields};
use crate::Error;
use crate::document::{Content, Node};
use crate::words::{self, is_placeholder, is_unknown, quoted};

#[derive(Default)]
pub struct Conformed {
    /// The sound values, typed. Those that are faulty, `auto` or `unknown` are left out.
    pub value: Value,
    pub unknowns: Vec<Unknown>,
    pub faults: Error,
}

pub fn conform(root: &Node, fields: &'static [Field]) -> Conformed {
    let mut conformed = Conformed::default();
    // Another version's keys would only bury the one fault that matters.
    if root.get("schema_version").is_none_or(|node| conformed.value(node, Kind::Version, "schema_version").is_some()) {
        conformed.value = conformed.value(root, Kind::Section(fields), "").unwrap_or_default();
    }
    conformed
}

impl Conformed {
    fn value(&mut self, node: &Node, kind: Kind, path: &str) -> Option<Value> {
        let name = if path.is_empty() { "a scenario".into() } else { format!("`{path}`") };
        let text = node.text();
        if text.is_some_and(is_placeholder) && !matches!(kind, Kind::Name) {
            self.faults.add(&node.place, format!("{name} holds a placeholder. Write {}.", expectation(kind)));
            return None;
        }
        let word = text.map(|text| text.trim().to_lowercase()).unwrap_or_default();
        let value = match kind {
            Kind::Version => (node.number() == Some(VERSION as f64)).then(|| VERSION.into()),
            Kind::Text | Kind::Name => text.map(crate::table::tidy).filter(|text| !text.is_empty()).map(Value::from),
            Kind::Flag => node.flag().map(Value::from),
            Kind::Whole(least, most) => node
                .number()
                .filter(|number| number.fract() == 0.0 && (least as f64..=most as f64).contains(number))
                .map(|number| (number as u64).into()),
            Kind::Number(least, most) => {
                node.number().filter(|number| (least..=most).contains(number)).map(|number| (number + 0.0).into())
            }
            Kind::Choice(choices) => choices.contains(&word.as_str()).then(|| word.as_str().into()),
            Kind::Arm => word.parse::<Arm>().ok().map(|arm| arm.name().into()),
            Kind::FreeForm => node.is_map().then(|| node.free_form()),
            Kind::List(_) if node.is_map() => None,
            Kind::List(item) => Some(node.items().iter().filter_map(|node| self.value(node, *item, path)).collect()),
            Kind::Section(fields) => node.is_map().then(|| self.section(node, fields, path)),
        };
        if value.is_none() {
            let found = match &node.content {
                Content::Null => "empty".into(),
                Content::Scalar(text) => quoted(text),
                Content::List(_) => "a list".into(),
                Content::Map(_) => "a mapping".into(),
            };
            self.faults.add(&node.place, format!("{name} is {found}. Write {}.", expectation(kind)));
        }
        value
    }

    fn section(&mut self, node: &Node, fields: &'static [Field], path: &str) -> Value {
        let absent = || fields.iter().map(|field| field.key).filter(|key| node.get(key).is_none());
        let mut misspelt = Vec::new();
        for entry in node.entries().iter().filter(|entry| fields.iter().all(|field| field.key != entry.key)) {
            let keys = || fields.iter().map(|field| field.key);
            let meant = words::nearest(&entry.key, absent()).or_else(|| words::nearest(&entry.key, keys()));
            let hint = match (home(&entry.key, fields::SCENARIO, ""), meant) {
                (Some(home), None) => format!("It belongs at `{home}`."),
                (_, Some(key)) => format!("Did you mean `{key}`?"),
                (None, None) => format!("The keys here are {}.", keys().collect::<Vec<_>>().join(", ")),
            };
            self.faults.add(&entry.place, format!("unknown key {}. {hint}", quoted(&entry.key)));
            misspelt.extend(meant);
        }
        let mut values = Map::new();
        for field in fields {
            let path = joined(path, field.key);
            match node.get(field.key) {
                Some(child) => values.extend(self.field(child, field, path).map(|value| (field.key.into(), value))),
                None if field.required && !misspelt.contains(&field.key) => {
                    self.faults.add(&node.place, format!("the key `{path}` is missing. Add it. {}", field.about));
                }
                None => {}
            }
        }
        values.into()
    }

    fn field(&mut self, node: &Node, field: &Field, path: String) -> Option<Value> {
        let text = node.text().unwrap_or("");
        if let Some(blocks) = field.blocks.filter(|_| is_unknown(text)) {
            self.unknowns.push(Unknown { field: path, blocks: blocks.to_vec() });
            return None;
        }
        let left_out = !field.required && matches!(node.content, Content::Null);
        if left_out || field.auto && text.eq_ignore_ascii_case("auto") {
            return None;
        }
        self.value(node, field.kind, &path)
    }
}

fn joined(path: &str, key: &str) -> String {
    if path.is_empty() { key.into() } else { format!("{path}.{key}") }
}

/// Where a key that was written at the wrong depth belongs.
fn home(key: &str, fields: &[Field], path: &str) -> Option<String> {
    fields.iter().find_map(|field| match field.kind {
        _ if field.key == key => Some(joined(path, key)),
        Kind::Section(inner) => home(key, inner, &joined(path, field.key)),
        _ => None,
    })
}

fn expectation(kind: Kind) -> String {
    match kind {
        Kind::Version => {
            format!("{VERSION}, the only version that this rsilab reads; a newer file needs a newer rsilab")
        }
        Kind::Text => "a line of text".into(),
        Kind::Name => "one name, in quotes if need be".into(),
        Kind::Flag => "true or false".into(),
        Kind::Whole(least, most) => format!("a whole number from {least} to {most}"),
        Kind::Number(least, _) if least == f64::MIN_POSITIVE => "a number above 0".into(),
        Kind::Number(least, most) => format!("a number from {least:?} to {most:?}"),
        Kind::Choice(choices) => choices.join(" or "),
        Kind::Arm => format!("one of {}", Arm::ALL.map(Arm::name).join(", ")),
        Kind::FreeForm => "a mapping, such as {name: value}".into(),
        Kind::List(Kind::Section(fields)) => format!("a list, with `- {}:` before each item", fields[0].key),
        Kind::List(_) => "a list, such as [a, b]".into(),
        Kind::Section(fields) => {
            format!("a mapping with the keys {}", fields.iter().map(|field| field.key).collect::<Vec<_>>().join(", "))
        }
    }
}
